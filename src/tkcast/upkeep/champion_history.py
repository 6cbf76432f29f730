"""Reads past champions from the decisions so far, and records the next decision."""

from dataclasses import dataclass

import pandas as pd

from tkcast.errors import InputError
from tkcast.models.fitted import FittedModel
from tkcast.upkeep.decision import Action, Decision
from tkcast.upkeep.gate import Contest, why_unfit
from tkcast.upkeep.live_data import LiveData
from tkcast.upkeep.registry import Registry


@dataclass(frozen=True)
class Attempts:
    """Where the rows ended when the champion last had an adapter tried, had one set to shadow, and came back."""

    tried: int
    shadowed: int
    rolled_back: int


class ChampionHistory:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.drift = ""
        """Recorded with each decision while it is set."""

    @property
    def champion(self) -> int:
        if self.registry.champion is None:
            raise InputError("there is no champion yet. Train one with `tkcast run`.")
        return self.registry.champion

    @property
    def promotion(self) -> Decision | None:
        """The one that made the champion; None if its alias was moved by hand."""
        promotions = (decision for decision in reversed(self.registry.decisions) if decision.action == "promoted")
        return next((decision for decision in promotions if decision.version == self.champion), None)

    @property
    def predecessor(self) -> int | None:
        return self.promotion.previous if self.promotion else None

    def deployed(self, version: int) -> FittedModel:
        return self.registry.load(version).deployed

    def attempts(self) -> Attempts:
        model = self.deployed(self.champion)
        tried = shadowed = rolled_back = model.split.start
        for decision in (decision for decision in self.registry.decisions if decision.champion == self.champion):
            if decision.action == "rolled back":
                rolled_back = end_at(decision, model)
            elif decision.kind == "adapted" and (decision.action == "shadowing" or decision.version is None):
                tried = end_at(decision, model)
                shadowed = tried if decision.action == "shadowing" else shadowed
        return Attempts(tried, shadowed, rolled_back)

    def decide(
        self, action: Action, version: int | None, live: LiveData | None, reason: str, result: Contest | None = None
    ) -> Decision:
        previous = self.registry.champion
        champion = version if action == "promoted" else self.predecessor if action == "rolled back" else previous
        assert champion is not None
        adapted = version is None or self.deployed(version).is_adapted
        decision = Decision(
            action=action,
            kind="adapted" if adapted else "trained",
            version=version,
            previous=previous,
            champion=champion,
            shadow=self._next_shadow(action, version, adapted=adapted),
            rows_until=self._latest_time(self.deployed(champion), live),
            reason=reason,
            figures=result.figures if result else {},
            drift=self.drift,
        )
        self.registry.apply(decision)
        return decision

    def _next_shadow(self, action: Action, version: int | None, *, adapted: bool) -> int | None:
        shadow = self.registry.shadow
        if action == "shadowing":
            return version
        if shadow is None or shadow == version:
            return None
        # A retrained model keeps shadowing while adapters come and go. Any other change of champion ends a shadow.
        return shadow if action == "refused" or (adapted and not self.deployed(shadow).is_adapted) else None

    def _latest_time(self, model: FittedModel, live: LiveData | None) -> str:
        if live is None or why_unfit(model, model, live):
            return self.registry.decisions[-1].rows_until
        return model.preparation.grid.time(live.end(model) - 1).isoformat()


def end_at(decision: Decision, model: FittedModel) -> int:
    """Return the position after the latest row that there was then."""
    return model.preparation.grid.first_position_from(pd.Timestamp(decision.rows_until)) + 1
