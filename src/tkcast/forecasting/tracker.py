"""Adaptive conformal tracking: a band widens after a day of too many misses, and narrows after one of too few.

Each series and target has a state for either edge, and each step has one that all series share. A value counts only
once its time has passed, so far steps learn later than near ones.
"""

from collections import defaultdict

import numpy as np

from tkcast.config.params import WindowParams
from tkcast.data.time_grid.grid import TimeGrid
from tkcast.models.intervals import TAIL

# The change in a width's logarithm, for a day on which everything was missed.
BAND_RATE, EDGE_RATE, STEP_RATE = 0.2, 0.15, 0.03
# A day of fewer steps is less evidence, and moves the bands more slowly, down to this share of the pace.
FULL_DAY, SLOWEST = 24, 0.3
# The logarithms of the least and the most by which tracking may multiply a width.
NARROWEST, WIDEST = -1.5, 3.0
# The steps of a long horizon are tracked in groups, so that each has values enough.
MOST_STEP_GROUPS = 48
MEMORY_DAYS = 90
"""After this long, the state no longer depends on where it started."""
# Bands are updated at least every this many horizons, or days of hours if that is longer.
SPANS_PER_UPDATE = 4


def tracking_day(grid: TimeGrid, window: WindowParams) -> int:
    """Return the steps between updates: a day, or fewer where that would be many horizons."""
    return min(grid.steps_a_day, SPANS_PER_UPDATE * max(window.horizon, FULL_DAY))


class Tracker:
    def __init__(self, pairs: int, window: WindowParams, day: int, reference: int) -> None:
        """Start tracking, with days of `day` steps that end at the grid position `reference`."""
        self.window, self.day, self.reference = window, day, reference
        # A day of one value says less than a day of many.
        self._pace = float(np.clip(np.sqrt(day / FULL_DAY), SLOWEST, 1))
        self._edges, self._steps = np.zeros((pairs, 2)), np.zeros(min(window.horizon, MOST_STEP_GROUPS))
        # By the day on which they become known: misses below, misses above and values, by pair and then by step.
        self._tallies: dict[int, np.ndarray] = defaultdict(lambda: np.zeros((pairs + len(self._steps), 3)))

    def tracked(
        self, origins: np.ndarray, pairs: np.ndarray, steps: np.ndarray, errors: np.ndarray, widths: np.ndarray
    ) -> np.ndarray:
        """Return the widths [row, 2] as of each row's origin. Rows come in order of origin, from call to call too.

        `errors` are actual less forecast, NaN where there is none.
        """
        days, tracked = (origins - self.reference) // self.day, np.empty_like(widths)
        groups = (
            np.minimum(steps - self.window.gap - 1, self.window.horizon - 1) * len(self._steps) // self.window.horizon
        )
        starts = np.flatnonzero(np.diff(days, prepend=days[:1] - 1))
        for rows in map(slice, starts, [*starts[1:], len(days)]):
            self._learn(until=days[rows.start])
            state = self._edges[pairs[rows]] + self._steps[groups[rows], None]
            tracked[rows] = widths[rows] * np.exp(state.clip(NARROWEST, WIDEST))
            known_on = -((self.reference - origins[rows] - steps[rows]) // self.day)
            self._tally(known_on, pairs[rows], groups[rows], errors[rows], tracked[rows])
        return tracked

    def _tally(
        self, known_on: np.ndarray, pairs: np.ndarray, groups: np.ndarray, errors: np.ndarray, widths: np.ndarray
    ) -> None:
        # An exact forecast is inside any band, and one without a band is of a target that has never moved.
        counted = np.isfinite(errors) & (errors != 0) & (widths[:, 1] > 0)
        outcomes = np.column_stack([-errors > widths[:, 0], errors > widths[:, 1], counted])[counted]
        size, first = len(self._edges) + len(self._steps), known_on.min()
        cells = ((known_on - first) * size + np.stack([pairs, len(self._edges) + groups]))[:, counted].ravel()
        length = (known_on.max() - first + 1) * size
        totals = np.stack([np.bincount(cells, np.tile(outcome, 2), length) for outcome in outcomes.T], -1)
        for day, tally in enumerate(totals.reshape(-1, size, 3), first):
            self._tallies[day] += tally

    def _learn(self, until: int) -> None:
        for day in sorted(day for day in self._tallies if day <= until):
            tally = self._tallies.pop(day)
            excess = self._pace * (tally[:, :2] - TAIL * tally[:, 2:]) / np.maximum(tally[:, 2:], 1)
            edges, steps = np.split(excess, [len(self._edges)])
            self._edges += BAND_RATE * edges.sum(axis=1, keepdims=True) + EDGE_RATE * edges
            self._steps += STEP_RATE * steps.sum(axis=1)
            self._edges, self._steps = self._edges.clip(NARROWEST, WIDEST), self._steps.clip(NARROWEST, WIDEST)
