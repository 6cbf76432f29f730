"""What the loop needs of a model registry. Production has MLflow's; a replay has one in memory."""

from typing import Protocol

from tkcast.forecaster import Forecaster
from tkcast.upkeep.decision import Decision


class Registry(Protocol):
    @property
    def champion(self) -> int | None: ...

    @property
    def shadow(self) -> int | None: ...

    @property
    def decisions(self) -> list[Decision]:
        """The oldest first."""

    def load(self, version: int) -> Forecaster: ...

    def add(self, forecaster: Forecaster, parent: int | None) -> int:
        """Register a model that was adapted from version `parent`, and return its own."""

    def apply(self, decision: Decision) -> None:
        """Record the decision, and make its champion and its shadow so."""


class MemoryRegistry:
    def __init__(self) -> None:
        self.decisions: list[Decision] = []
        self.champion: int | None = None
        self.shadow: int | None = None
        self._versions: list[Forecaster] = []

    def load(self, version: int) -> Forecaster:
        return self._versions[version - 1]

    def add(self, forecaster: Forecaster, parent: int | None) -> int:
        self._versions.append(forecaster)
        return len(self._versions)

    def apply(self, decision: Decision) -> None:
        self.decisions.append(decision)
        self.champion, self.shadow = decision.champion, decision.shadow
