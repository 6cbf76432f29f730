"""The spans of time by which a model is watched and updated, in steps."""

from dataclasses import dataclass
from typing import Self

from tkcast.config.params import AdaptParams, WindowParams
from tkcast.data.time_grid.grid import TimeGrid

WEEK = 7
"""In days."""


@dataclass(frozen=True)
class Cadence:
    day: int
    """Errors are averaged over this many steps before they count as evidence: a day, or one step if that is longer."""
    holdout: int
    """The fewest steps on which a challenger is judged."""

    @classmethod
    def of(cls, grid: TimeGrid, window: WindowParams, params: AdaptParams) -> Self:
        """Derive the spans from the grid. The holdout is whole days, and covers at least two horizons."""
        day = params.day or grid.steps_a_day
        return cls(day, max(params.holdout, -(-2 * window.horizon // day)) * day)

    @property
    def week(self) -> int:
        return WEEK * self.day
