"""Who is champion: the rules by which challengers are made, judged, promoted and rolled back."""

from dataclasses import dataclass

import pandas as pd

from tkcast.errors import InputError
from tkcast.models.fitted import FittedModel
from tkcast.significance import FEWEST_DAYS
from tkcast.upkeep.adapters import adapt_on_all, adapt_on_trial, refit_shadow, refit_trial
from tkcast.upkeep.champion_history import ChampionHistory, end_at
from tkcast.upkeep.decision import Action, Decision
from tkcast.upkeep.drift import Drift, Expect, expected_errors, find_drift
from tkcast.upkeep.gate import Contest, contest, held_back_contest, validation_contest, why_unfit
from tkcast.upkeep.live_data import LiveData
from tkcast.upkeep.registry import Registry

# In holdouts: how long a retrained model may shadow, and how long a new champion is compared with the last.
LONGEST_SHADOW, PROBATION = 3, 4
# A model is refused or rolled back only if it is this share worse, beyond noise.
LEAST_LOSS = 0.05
# Where a holdout is longer than a month, each retrain would otherwise end the last one's shadow unjudged.
SHADOW_KEPT_AFTER = pd.Timedelta(days=14)


@dataclass(frozen=True)
class LoopResult:
    drift: Drift
    decisions: list[Decision]
    idle: str | None
    """Why there was no adaptation, if there was none."""

    def describe(self) -> str:
        lines = [f"Drift: {self.drift.describe()}.", *(decision.describe() for decision in self.decisions)]
        return "\n".join([*lines, f"No new adapter: {self.idle}."] if self.idle else lines)


class Loop:
    def __init__(self, registry: Registry, expect: Expect = expected_errors) -> None:
        self.registry, self.history, self._expect = registry, ChampionHistory(registry), expect
        self._expected: tuple[FittedModel, pd.Series] | None = None

    def run(self, live: LiveData, *, due: bool) -> LoopResult:
        """Judge the champion and its shadow on the new rows. Then adapt, if that is `due` or there is drift."""
        before, live = len(self.registry.decisions), live.settled(self.history.deployed(self.history.champion))
        self._watch_champion(live)
        self._judge_shadow(live)
        drift = self.drift(live)
        self.history.drift = drift.describe() if drift.found else ""
        idle = self._adapt(live, due=due) if due or drift.found else "there is no drift"
        self.history.drift = ""
        return LoopResult(drift, self.registry.decisions[before:], idle)

    def drift(self, live: LiveData) -> Drift:
        return find_drift(self.registry.load(self.history.champion), live, self._expected_errors)

    def _expected_errors(self, evaluated: FittedModel, live: LiveData) -> pd.Series:
        if not self._expected or self._expected[0] is not evaluated:
            self._expected = evaluated, self._expect(evaluated, live)
        return self._expected[1]

    def consider(self, version: int, live: LiveData) -> Decision | None:
        """Judge a newly trained model. One that was judged before is left alone, unless the job has changed."""
        if version == self.registry.champion:
            return None
        live = live.settled(self.history.deployed(version))
        if self.registry.champion is None:
            return self.history.decide("promoted", version, live, "there was no champion")
        challenger, champion = self.registry.load(version), self.registry.load(self.history.champion)
        if unfit := why_unfit(champion.deployed, challenger.deployed, live):
            return self.history.decide("promoted", version, live, f"the champion {unfit}")
        if any(decision.version == version for decision in self.registry.decisions):
            return None
        if _end_time(challenger.evaluated) <= _end_time(champion.evaluated):
            if result := validation_contest(challenger.evaluated, champion.evaluated, live):
                action: Action = "promoted" if result.won else "refused"
                return self.history.decide(action, version, live, f"validation {result.describe()}", result)
        elif result := held_back_contest(challenger.evaluated, champion.deployed, live):
            reason = f"on the last {result.days} days, held back, {result.describe()}"
            if result.won or result.lost(LEAST_LOSS):
                return self.history.decide("promoted" if result.gain > 0 else "refused", version, live, reason, result)
            return self._set_to_shadow(version, live, f"{reason}, which settles nothing", result)
        return self._set_to_shadow(version, live, "too few rows are new to both it and the champion", None)

    def rollback(self, live: LiveData | None) -> Decision:
        """Go back to the previous champion. `live` may be None, since unreadable rows must not stand in its way."""
        if self.history.predecessor is None:
            raise InputError(f"version {self.history.champion} replaced no champion, so there is none to go back to.")
        live = live and live.settled(self.history.deployed(self.history.champion))
        return self.history.decide("rolled back", self.history.champion, live, "asked for")

    def _set_to_shadow(self, version: int, live: LiveData, reason: str, result: Contest | None) -> Decision:
        if (current := self.registry.shadow) is not None:
            old, new = (self.history.deployed(number) for number in (current, version))
            waiting = not old.is_adapted and not why_unfit(old, new, live) and _is_young(old, live)
            if waiting and new.unseen_from - old.unseen_from >= SHADOW_KEPT_AFTER:
                return self.history.decide(
                    "refused", version, live, f"version {current} must finish its shadow first", result
                )
            self.history.decide("refused", current, live, f"version {version} takes its place in the shadow")
        return self.history.decide("shadowing", version, live, reason, result)

    def _watch_champion(self, live: LiveData) -> None:
        new, promotion = self.history.deployed(self.history.champion), self.history.promotion
        if promotion is None or promotion.previous is None:
            return
        start, holdout, time = end_at(promotion, new), live.cadence(new).holdout, new.preparation.grid.time
        stop = start + PROBATION * holdout
        if live.end(new) < start + holdout or end_at(self.registry.decisions[-1], new) >= stop + holdout:
            return
        try:
            old = self.history.deployed(promotion.previous)
        except InputError:  # it has been deleted
            return
        if why_unfit(old, new, live):
            return
        result = contest(new, old, live, time(start), time(min(live.end(new), stop)))
        if result and result.lost(LEAST_LOSS):
            reason = f"over {result.days} live days, " + result.describe("its predecessor's")
            self.history.decide("rolled back", self.history.champion, live, reason, result)

    def _judge_shadow(self, live: LiveData) -> None:
        if (version := self.registry.shadow) is None:
            return
        shadow, champion = self.registry.load(version), self.history.deployed(self.history.champion)
        model = shadow.deployed
        if unfit := why_unfit(model, champion, live):
            self.history.decide("refused", version, live, f"it {unfit}")
            return
        end, cadence = live.end(model), live.cadence(model)
        # It is judged once for each whole holdout. A look on every day would give chance many more tries.
        start, time = max(model.unseen_from, champion.unseen_from), model.preparation.grid.time
        passed = (end - model.preparation.grid.first_position_from(start)) % cadence.holdout
        looks = 1 if model.is_adapted else LONGEST_SHADOW
        result = contest(model, champion, live, start, time(end - passed), looks)
        if not result or result.days * cadence.day < cadence.holdout:
            return
        reason = f"over {result.days} days in the shadow, {result.describe()}"
        if result.won:
            if model.is_adapted:
                refitted = refit_shadow(model, live)
                version = self.registry.add(shadow.deploying(refitted), version)
            self.history.decide("promoted", version, live, reason, result)
        elif model.is_adapted or result.lost(0) or end - model.fitted_until >= LONGEST_SHADOW * cadence.holdout:
            self.history.decide("refused", version, live, reason, result)

    def _adapt(self, live: LiveData, *, due: bool) -> str | None:
        """Return the reason if there is nothing to try."""
        parent = self.history.champion
        champion = self.registry.load(parent)
        model = champion.deployed
        panel, cadence = live.trusted(model), live.cadence(model)
        if not model.contender.adapts:
            return f"the contender {model.contender.name!r} has none"
        end, time = int(panel.end.max()), panel.grid.time
        last = self.history.attempts()
        if end - max(model.fitted_until, last.tried) < (1 if due else FEWEST_DAYS) * cadence.day:
            fault = end < live.end(model)
            return "the latest readings look like a fault" if fault else "too few rows are new since the last update"
        if end - last.rolled_back < cadence.holdout:
            return "too few rows are new since the rollback"
        # A change of champion would start the shadow's days over.
        if self.registry.shadow and _is_young(self.history.deployed(self.registry.shadow), live):
            return f"version {self.registry.shadow} has only begun to shadow the champion"
        if (held_from := end - cadence.holdout) >= max(model.fitted_until, last.shadowed) + cadence.day:
            trial = adapt_on_trial(model, live)
            result = contest(trial, model, live, time(held_from), time(end))
            if result and result.days * cadence.day >= cadence.holdout - cadence.day:
                reason = f"on the last {result.days} days, held back, {result.describe()}"
                if not result.won:
                    self.history.decide("refused", None, live, reason, result)
                    return None
                refitted = champion.deploying(refit_trial(trial, model, live))
                self.history.decide("promoted", self.registry.add(refitted, parent), live, reason, result)
                return None
        if self.registry.shadow is not None:
            return f"version {self.registry.shadow} is still shadowing the champion"
        version = self.registry.add(champion.deploying(adapt_on_all(model, live)), parent)
        self.history.decide("shadowing", version, live, "too few new rows can be held back")
        return None


def _is_young(shadow: FittedModel, live: LiveData) -> bool:
    return live.end(shadow) - shadow.fitted_until < live.cadence(shadow).holdout


def _end_time(evaluated: FittedModel) -> pd.Timestamp:
    return evaluated.preparation.grid.time(evaluated.split.end)
