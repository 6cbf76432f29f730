"""Who is champion: the rules by which challengers are made, judged, promoted and rolled back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from tkcast.adaptation.decision import Action, Decision
from tkcast.adaptation.drift import Drift, check_drift, expected_errors
from tkcast.adaptation.evidence import Evidence
from tkcast.adaptation.gate import FEWEST_DAYS, Contest, contest, task_changes
from tkcast.adaptation.registry import Registry
from tkcast.errors import InputError
from tkcast.model.fitted import FittedModel
from tkcast.training.fit import fit_deployed
from tkcast.training.lora import adapt_model
from tkcast.training.results import History

# In holdouts: how long a retrained model may shadow, and how long a new champion is compared with the last.
LONGEST_SHADOW, PROBATION = 3, 4
LEAST_LOSS = 0.05
# A validation part is long enough for a small gain to be real, and holds no passing weather to chase.
LEAST_VALIDATION_GAIN = 0.0
TRIAL_MEMBERS = 2
# Where a holdout is longer than a month, each retrain would otherwise end the last one's shadow unjudged.
SHADOW_KEPT_AFTER = pd.Timedelta(days=14)


@dataclass(frozen=True)
class Pass:
    drift: Drift
    decisions: list[Decision]
    idle: str | None
    """Why there was no adaptation, if there was none."""

    def describe(self) -> str:
        lines = [f"Drift: {self.drift.describe()}.", *(decision.describe() for decision in self.decisions)]
        return "\n".join([*lines, f"No new adapter: {self.idle}."] if self.idle else lines)


class Loop:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self._expected: list[tuple[FittedModel, pd.Series]] = []

    def run(self, evidence: Evidence, *, due: bool) -> Pass:
        """Judge the champion and its shadow on the new rows. Then adapt, if that is `due` or there is drift."""
        before = len(self.registry.decisions)
        self._watch_champion(evidence)
        self._judge_shadow(evidence)
        drift = self.drift(evidence)
        idle = self._adapt(evidence, due=due) if due or drift.found else "there is no drift"
        return Pass(drift, self.registry.decisions[before:], idle)

    def drift(self, evidence: Evidence) -> Drift:
        champion = self.registry.load(self._champion)
        evaluated = champion.evaluated
        if not self._expected or self._expected[0][0] is not evaluated:
            self._expected = [(evaluated, expected_errors(evaluated, evidence))]
        return check_drift(champion.deployed, evaluated, self._expected[0][1], evidence)

    def consider(self, version: int, evidence: Evidence, histories: Sequence[History]) -> Decision | None:
        """Judge a newly trained model. One that was judged before is left alone, unless the job has changed."""
        if version == self.registry.champion:
            return None
        if self.registry.champion is None:
            return self._decide("promoted", version, evidence, "there was no champion")
        challenger, champion = self.registry.load(version), self.registry.load(self._champion)
        if unfit := _unfit(champion.deployed, challenger.deployed, evidence):
            return self._decide("promoted", version, evidence, f"the champion {unfit}")
        if any(decision.version == version for decision in self.registry.decisions):
            return None
        if _end_time(challenger.evaluated) <= _end_time(champion.evaluated):
            split, time = challenger.evaluated.split, challenger.evaluated.preparation.grid.time
            result = contest(
                challenger.evaluated, champion.evaluated, evidence, time(split.validation), time(split.test)
            )
            if result:
                action: Action = "promoted" if result.won(LEAST_VALIDATION_GAIN) else "refused"
                return self._decide(action, version, evidence, f"validation {result.describe()}", result)
        elif result := _held_back_contest(challenger.evaluated, histories, champion.deployed, evidence):
            reason = f"on the last {result.days} days, held back, {result.describe()}"
            if result.won(evidence.params.least_gain) or result.lost(LEAST_LOSS):
                return self._decide("promoted" if result.gain > 0 else "refused", version, evidence, reason, result)
            return self._set_to_shadow(version, evidence, f"{reason}, which settles nothing", result)
        return self._set_to_shadow(version, evidence, "too few rows are new to both it and the champion", None)

    def rollback(self, evidence: Evidence | None) -> Decision:
        """It works without `evidence` too, since unreadable data must not stand in its way."""
        if self._predecessor is None:
            raise InputError(
                f"version {self._champion} took no other champion's place, so there is none to go back to."
            )
        return self._decide("rolled back", self._champion, evidence, "asked for")

    @property
    def _champion(self) -> int:
        if self.registry.champion is None:
            raise InputError("there is no champion yet. Train one with `tkcast run`.")
        return self.registry.champion

    @property
    def _promotion(self) -> Decision | None:
        promotions = (d for d in reversed(self.registry.decisions) if d.action == "promoted")
        return next((decision for decision in promotions if decision.version == self._champion), None)

    @property
    def _predecessor(self) -> int | None:
        return self._promotion.previous if self._promotion else None

    def _set_to_shadow(self, version: int, evidence: Evidence, reason: str, result: Contest | None) -> Decision:
        if (current := self.registry.shadow) is not None:
            old, new = (self.registry.load(number).deployed for number in (current, version))
            waiting = old.adapter is None and not _unfit(old, new, evidence) and _is_young(old, evidence)
            if waiting and new.unseen_from - old.unseen_from >= SHADOW_KEPT_AFTER:
                return self._decide(
                    "refused", version, evidence, f"version {current} must finish its shadow first", result
                )
            self._decide("refused", current, evidence, f"version {version} takes its place in the shadow")
        return self._decide("shadowing", version, evidence, reason, result)

    def _watch_champion(self, evidence: Evidence) -> None:
        new, promotion = self.registry.load(self._champion).deployed, self._promotion
        if promotion is None or promotion.previous is None:
            return
        start, holdout, time = _end_at(promotion, new), evidence.cadence(new).holdout, new.preparation.grid.time
        stop = start + PROBATION * holdout
        if evidence.end(new) < start + holdout or _end_at(self.registry.decisions[-1], new) >= stop + holdout:
            return
        try:
            old = self.registry.load(promotion.previous).deployed
        except InputError:  # it has been deleted
            return
        if _unfit(old, new, evidence):
            return
        result = contest(new, old, evidence, time(start), time(min(evidence.end(new), stop)))
        if result and result.lost(LEAST_LOSS):
            reason = f"over {result.days} live days, " + result.describe("its predecessor's")
            self._decide("rolled back", self._champion, evidence, reason, result)

    def _judge_shadow(self, evidence: Evidence) -> None:
        if (version := self.registry.shadow) is None:
            return
        shadow, champion = self.registry.load(version), self.registry.load(self._champion).deployed
        model = shadow.deployed
        if unfit := _unfit(model, champion, evidence):
            self._decide("refused", version, evidence, f"it {unfit}")
            return
        end, cadence = evidence.end(model), evidence.cadence(model)
        result = contest(model, champion, evidence, model.unseen_from, model.preparation.grid.time(end))
        if not result or result.days * cadence.day < cadence.holdout:
            return
        reason = f"over {result.days} days in the shadow, {result.describe()}"
        if result.won(evidence.params.least_gain):
            if model.adapter:
                refitted = adapt_model(model, evidence.trusted(model), end, evidence.params, refit=True)
                version = self.registry.add(shadow.deploying(refitted), version)
            self._decide("promoted", version, evidence, reason, result, ends_shadow=True)
        elif model.adapter or result.lost(0) or end - model.fitted_until >= LONGEST_SHADOW * cadence.holdout:
            self._decide("refused", version, evidence, reason, result)

    def _adapt(self, evidence: Evidence, *, due: bool) -> str | None:
        """Return the reason if there is nothing to try."""
        parent = self._champion
        champion = self.registry.load(parent)
        model, params = champion.deployed, evidence.params
        panel, cadence = evidence.trusted(model), evidence.cadence(model)
        end, time = int(panel.observed_span[1].max()), panel.grid.time
        tried, shadowed, rolled_back = self._last_attempts(model)
        if end - max(model.fitted_until, tried) < (1 if due else FEWEST_DAYS) * cadence.day:
            fault = end < evidence.end(model)
            return "the latest readings look like a fault" if fault else "too few rows are new since the last update"
        if end - rolled_back < cadence.holdout:
            return "too few rows are new since the rollback"
        # A change of champion would start the shadow's days over.
        if self.registry.shadow and _is_young(self.registry.load(self.registry.shadow).deployed, evidence):
            return f"version {self.registry.shadow} has only begun to shadow the champion"
        if (held_from := end - cadence.holdout) >= max(model.fitted_until, shadowed) + cadence.day:
            trial = adapt_model(model, panel, held_from, params)
            result = contest(trial, model, evidence, time(held_from), time(end))
            if result and result.days * cadence.day >= cadence.holdout - cadence.day:
                reason = f"on the last {result.days} days, held back, {result.describe()}"
                if not result.won(params.least_gain):
                    self._decide("refused", None, evidence, reason, result)
                    return None
                refitted = champion.deploying(adapt_model(trial, panel, end, params, refit=True))
                self._decide("promoted", self.registry.add(refitted, parent), evidence, reason, result)
                return None
        if self.registry.shadow is not None:
            return f"version {self.registry.shadow} is still shadowing the champion"
        version = self.registry.add(champion.deploying(adapt_model(model, panel, end, params)), parent)
        self._decide("shadowing", version, evidence, "too few new rows can be held back")
        return None

    def _last_attempts(self, model: FittedModel) -> tuple[int, int, int]:
        """Where the rows ended when this champion last had an adapter tried, had one set to shadow, and came back."""
        tried = shadowed = rolled_back = model.split.start
        for decision in (decision for decision in self.registry.decisions if decision.champion == self._champion):
            if decision.action == "rolled back":
                rolled_back = _end_at(decision, model)
            elif decision.kind == "adapted" and (decision.action == "shadowing" or decision.version is None):
                tried = _end_at(decision, model)
                shadowed = tried if decision.action == "shadowing" else shadowed
        return tried, shadowed, rolled_back

    def _decide(
        self,
        action: Action,
        version: int | None,
        evidence: Evidence | None,
        reason: str,
        result: Contest | None = None,
        *,
        ends_shadow: bool = False,
    ) -> Decision:
        previous, shadow = self.registry.champion, self.registry.shadow
        model = self.registry.load(version or self._champion).deployed
        adapted = version is None or model.adapter is not None
        # A retrained model keeps shadowing while adapters come and go. Any other change of champion ends a shadow.
        outlasts = shadow is not None and adapted and self.registry.load(shadow).deployed.adapter is None
        if ends_shadow or version == shadow or (action in ("promoted", "rolled back") and not outlasts):
            shadow = None
        champion = {"promoted": version, "rolled back": previous and self._predecessor}.get(action, previous)
        assert champion is not None
        decision = Decision(
            action=action,
            kind="adapted" if adapted else "trained",
            version=version,
            previous=previous,
            champion=champion,
            shadow=version if action == "shadowing" else shadow,
            rows_until=self._latest_time(champion, evidence),
            reason=reason,
            figures=result.figures if result else {},
        )
        self.registry.apply(decision)
        return decision

    def _latest_time(self, champion: int, evidence: Evidence | None) -> str:
        model = self.registry.load(champion).deployed
        if evidence is None or _unfit(model, model, evidence):
            return self.registry.decisions[-1].rows_until
        return model.preparation.grid.time(evidence.end(model) - 1).isoformat()


def _end_at(decision: Decision, model: FittedModel) -> int:
    """The position after the latest row that there was then."""
    return model.preparation.grid.first_position_from(pd.Timestamp(decision.rows_until)) + 1


def _is_young(shadow: FittedModel, evidence: Evidence) -> bool:
    return evidence.end(shadow) - shadow.fitted_until < evidence.cadence(shadow).holdout


def _unfit(model: FittedModel, wanted: FittedModel, evidence: Evidence) -> str | None:
    """Why `model` cannot do the job that `wanted` does."""
    if changes := task_changes(wanted, model):
        return f"forecasts something else (it differs in {', '.join(changes)})"
    try:
        evidence.recorded(model)
    except InputError as error:
        return f"cannot read today's data ({str(error).split('. ')[0]})"
    return None


def _end_time(evaluated: FittedModel) -> pd.Timestamp:
    return evaluated.preparation.grid.time(evaluated.split.end)


def _held_back_contest(
    evaluated: FittedModel, histories: Sequence[History], champion: FittedModel, evidence: Evidence
) -> Contest | None:
    """The recipe refitted without the latest rows, against the champion. A few networks of each stand for the rest."""
    panel, end, cadence = evidence.recorded(evaluated), evaluated.split.end, evidence.cadence(evaluated)
    start, time = end - cadence.holdout, panel.grid.time
    latest = (panel.positions >= start)[:, None]
    # The deployed model learned from suspect rows there, and a trial without them would not stand for it.
    suspect = (pd.isna(evidence.trusted(evaluated).targets) & pd.notna(panel.targets) & latest).any(axis=1)
    if time(start) < champion.unseen_from or start < evaluated.split.test or suspect.any():
        return None
    count = min(TRIAL_MEMBERS, len(histories), len(champion.networks))
    few = replace(champion, networks=champion.merged_networks[:count], adapter=None)
    return contest(fit_deployed(panel, evaluated, histories[:count], start), few, evidence, time(start), time(end))
