"""The rows that forecasts are made from: parsed once, on a model's grid, with their faults and versions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from tkcast.config.params import Params
from tkcast.data.features.preparation import Preparation
from tkcast.data.quality.faults import Faults
from tkcast.data.series.panel import Panel


@dataclass(frozen=True)
class Observations:
    recorded: Panel
    preparation: Preparation
    params: Params
    """The model's preparation and parameters, which decide which values are faults."""
    source: str | None = None
    """The file, for messages."""
    brought: bool = False
    """Whether the rows came with a request, and so need not be those that the forecast log is about."""

    @cached_property
    def faults(self) -> Faults:
        return self.preparation.faults(self.recorded, self.params)

    @cached_property
    def trusted(self) -> Panel:
        """The rows with their faults blank."""
        return self.recorded.without(self.faults.untrusted)

    @property
    def end(self) -> int:
        """The position after the last target value."""
        return int(self.recorded.end.max())

    def viewed(self, view: Callable[[Panel], Panel]) -> Self:
        """Return the observations with their rows passed through `view`, such as to hide the later ones."""
        return replace(self, recorded=view(self.recorded))
