"""A weighted mean of contenders. It is a contender itself, so it is one model everywhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tkcast.config.params import Params
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel
from tkcast.errors import InputError
from tkcast.models.attempts import attempt_each
from tkcast.models.contender import UNLIMITED, Contender, Internals, Prediction, State, tensors_under
from tkcast.models.contenders import contender_class
from tkcast.models.examples import Examples
from tkcast.models.history import History
from tkcast.models.trials import Trials, left_out, require_any
from tkcast.models.weights import choose_weights


@dataclass(frozen=True)
class Blend(Contender):
    name = "blend"

    contenders: Mapping[str, Contender]
    weights: Mapping[str, float]
    """They add up to 1. A contender with none is kept, since adapting may give it some."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """Why each of the other contenders was left out of this fit."""

    @classmethod
    def of(cls, contenders: Mapping[str, Contender], weights: Mapping[str, float]) -> Self:
        """Blend those contenders in proportion to their `weights`, or equally if they have none."""
        total = sum(weights[name] for name in contenders)
        return cls(contenders, {name: weights[name] / total if total else 1 / len(contenders) for name in contenders})

    @property
    def adapts(self) -> bool:  # type: ignore[override]
        return any(own.adapts for own in self.contenders.values())

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        made: dict[str, Prediction] = {}
        failures: dict[str, str] = {}
        for name, own in self._used.items():
            with left_out(name, failures, essential=own.adapts):
                made[name] = own.predict(windows, origins, targets)
        require_any(made, failures)
        each = np.stack([prediction.forecast for prediction in made.values()])
        # Where one has no answer, the others share its weight.
        weights = np.array([self.weights[name] for name in made])[:, None, None] * np.isfinite(each)
        weights /= np.where(weights.any(0), weights.sum(0), np.nan)
        each = np.where(np.isfinite(each), each, 0)
        forecast = (weights * each).sum(0)
        unit = windows.scaler.unit[windows.panel.series_of_row[origins], targets, None]
        within = sum(self.weights[name] * np.square(prediction.disagreement) for name, prediction in made.items())
        disagreement = np.sqrt(np.nan_to_num((weights * ((each - forecast) / unit) ** 2).sum(0)) + within)
        return Prediction(windows.bounded(forecast, origins, targets), disagreement)

    def refit(self, examples: Examples, params: Params) -> Self:
        attempts = attempt_each(
            {name: (own.refit, own.adapts) for name, own in self.contenders.items()}, examples, params
        )
        refitted = {name: own.contender for name, own in attempts.items() if own.contender}
        failures = {name: own.failure for name, own in attempts.items() if own.failure}
        require_any(refitted, failures)
        return replace(self.of(refitted, self.weights), failures=failures)

    def state(self) -> State:
        states = {name: own.state() for name, own in self.contenders.items()}
        facts = [{"name": name, "weight": self.weights[name], "facts": own.facts} for name, own in states.items()]
        tensors = {f"{n}.{key}": tensor for n, own in enumerate(states.values()) for key, tensor in own.tensors.items()}
        return State({"parts": facts}, tensors)

    @classmethod
    def from_state(cls, state: State, params: Params) -> Self:
        parts = state.facts["parts"]
        states = (State(part["facts"], tensors_under(f"{n}.", state.tensors)) for n, part in enumerate(parts))
        contenders = {p["name"]: restored(p["name"], own, params) for p, own in zip(parts, states, strict=True)}
        return cls(contenders, {part["name"]: part["weight"] for part in parts})

    def affords(self, panel: Panel, params: Params) -> int:
        limits = [UNLIMITED]
        for name, own in self._used.items():
            with left_out(name, {}):
                limits.append(own.affords(panel, params))
        return min(limits)

    @property
    def histories(self) -> Sequence[History]:
        return [history for own in self.contenders.values() for history in own.histories]

    @property
    def members(self) -> int:
        return max(own.members for own in self.contenders.values())

    def first_members(self, count: int) -> Self:
        return replace(self, contenders={name: own.first_members(count) for name, own in self.contenders.items()})

    @property
    def adapted_until(self) -> int | None:
        found = [own.adapted_until for own in self.contenders.values()]
        return max((until for until in found if until is not None), default=None)

    def adapt(self, windows: Windows, until: int, params: Params, *, refit: bool) -> Self:
        """Move the weights towards the contenders that suit the latest rows, and adapt those that can be."""
        if not self.adapts:
            raise InputError("this blend has no Time-TK, so it cannot be adapted. Train it again instead.")
        adapted = {
            name: own.adapt(windows, until, params, refit=refit) if own.adapts else own
            for name, own in self.contenders.items()
        }
        trials = Trials.of_recent_rows(windows, until, params, self.contenders)
        # One that cannot be reached just now keeps its place.
        return self.of(adapted, dict(self.weights) | choose_weights(trials, self.weights))

    def internals(self, windows: Windows, origins: np.ndarray, target: int) -> Internals:
        found = (own.internals(windows, origins, target) for own in self.contenders.values())
        return next((own for own in found if own != Internals()), Internals())

    @property
    def _used(self) -> dict[str, Contender]:
        return {name: own for name, own in self.contenders.items() if self.weights[name]}


def restored(name: str, state: State, params: Params) -> Contender:
    return (Blend if name == Blend.name else contender_class(name)).from_state(state, params)


def as_blend(contender: Contender) -> Blend:
    """View a single contender as a blend of one."""
    return contender if isinstance(contender, Blend) else Blend({contender.name: contender}, {contender.name: 1.0})


def without_slow_parts(contender: Contender, panel: Panel, params: Params) -> Contender:
    """Leave out the contenders that limit how many forecasts a job may make, if there are others."""
    blend = as_blend(contender)
    quick = {name: own for name, own in blend.contenders.items() if own.affords(panel, params) == UNLIMITED}
    return Blend.of(quick, blend.weights) if 0 < len(quick) < len(blend.contenders) else contender
