"""Clear steps to a new level. Once one has lasted, the values before it are moved to that level in each look-back.

A network that has seen no such step in training would take the mean of both levels for the one to return to.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY

# How long a new level must have lasted: longer than a long weekend, a week of days, and a month of weeks.
SUBDAILY_DAYS, DAILY_DAYS, LONGER_STEPS = 3, 7, 4
# The step, in standard deviations of the values before it and after it.
OVER_BEFORE, OVER_AFTER = 4, 3
# A known covariate that moves by this many of its own standard deviations at the same time is taken to be the cause.
COVARIATE_MOVE = 3
# The share of the step that is made within the ramp. A trend makes far less.
ABRUPT, LONGEST_RAMP = 0.75, 3
# A shift ends once the values have been back for one of this many parts of the time that it took to show.
RETURN_PARTS = 6
# In scaled units: rounding in the running totals is no step. The second keeps a zero spread out of a ratio or a test.
SMALLEST_STEP, EPSILON = 1e-3, 1e-9


@dataclass(frozen=True)
class LevelShifts:
    active: np.ndarray
    """[row, target]: the number of the shift that holds at that origin, or 0."""
    row: np.ndarray
    """The first row at the new level. This and the next three are indexed by the shift's number."""
    level: np.ndarray
    size: np.ndarray
    gain: np.ndarray
    """By how much the seasonal profile has grown with the level."""
    ramp: int
    """The most rows that the way from one level to the other may take."""

    @staticmethod
    def is_at_the_old_level(values: Any, level: Any, size: Any) -> Any:
        """Tell that from the new one, at which the series may have stood before it left it for a while."""
        return (level - values) * size > size**2 / 4


def find_level_shifts(
    panel: Panel, values: np.ndarray, seasonal: np.ndarray, centre: np.ndarray, reach: int
) -> LevelShifts | None:
    """Find the shifts in `values` [row, target], which are without their `seasonal` profile and series' `centre`.

    A shift holds for `reach` rows, unless the values go back. None if there is no shift.
    """
    grid = panel.grid
    length = SUBDAILY_DAYS * grid.steps_a_day if grid.step < DAY else DAILY_DAYS if grid.step == DAY else LONGER_STEPS
    if length >= reach:
        return None
    # Within a day, what builds over many hours is more likely weather.
    ramp = min((length - 1) // 2, LONGEST_RAMP)
    active, shifts = np.zeros(values.shape, np.int32), [(0, 0.0, 0.0, 0.0)]
    for target in range(values.shape[1]):
        column, profile = values[:, target], seasonal[:, target]
        steps = _find_steps(panel, column, profile, centre[:, target], length, ramp)
        for row, old, new, gain in zip(*steps, strict=True):
            series = panel.series_of_row[row]
            if _is_explained(panel, row, length, ramp):
                continue
            ahead = slice(row + length - 1, min(row + reach, panel.first_rows[series] + panel.lengths[series]))
            is_back = (column[ahead] - gain * profile[ahead] - (old + new) / 2) * (new - old) < 0
            run = max(length // RETURN_PARTS, 2)
            returns = np.convolve(is_back, np.ones(run))[: len(is_back)] >= run
            active[ahead, target] = np.where(np.maximum.accumulate(returns), 0, len(shifts))
            shifts.append((row, new, new - old, gain))
    row, level, size, gain = map(np.array, zip(*shifts, strict=True))
    return LevelShifts(active, row, level, size, gain, ramp) if len(shifts) > 1 else None


def _find_steps(
    panel: Panel, column: np.ndarray, profile: np.ndarray, centre: np.ndarray, length: int, ramp: int
) -> tuple[np.ndarray, ...]:
    """Find each first row of a level that stays for `length` rows, with the level before and after, and the gain."""
    present = ~np.isnan(column)
    room = (panel.age >= 2 * length + ramp) & (panel.age + length <= panel.lengths[panel.series_of_row])
    values, shape = np.where(present, column, 0), profile * present

    def running(term: np.ndarray) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(term)])

    def means(
        totals: list[np.ndarray], start: np.ndarray | slice, stop: np.ndarray | slice, span: int
    ) -> list[np.ndarray]:
        """Average each term from `start` up to `stop`; NaN where under half of those `span` rows have a value."""
        count = counts[stop] - counts[start]
        count = np.where(2 * count > span, count, np.nan)
        return [(own[stop] - own[start]) / count for own in totals]

    def from_each(offset: int) -> slice:
        return slice(behind + offset, len(column) - length + 1 + offset)

    if len(column) < (behind := 2 * length + ramp) + length:
        return (np.zeros(0, int),) * 4
    counts, sums, squared = running(present), running(values), running(values**2)
    old, squares = means([sums, squared], from_each(-behind), from_each(-ramp), 2 * length)
    spread_before, (new,) = (
        np.sqrt(np.maximum(squares - old**2, 0)),
        means([sums], from_each(0), from_each(length), length),
    )
    large = (np.abs(new - old) > np.maximum(OVER_BEFORE * spread_before, SMALLEST_STEP)) & (room & present)[
        from_each(0)
    ]
    rows, old, new = np.flatnonzero(large) + behind, old[large], new[large]
    if not len(rows):
        return rows, old, new, new
    squares, usual, power, shared = means(
        [squared, *map(running, (shape, shape**2, values * shape))], rows, rows + length, length
    )
    variance, power, shared = squares - new**2, power - usual**2, shared - new * usual
    # The profile has grown, at most in proportion to the level, if that explains most of what the new values do.
    most = (new - old) / np.where((whole := old + usual + centre[panel.series_of_row[rows]]) > 0, whole, np.inf)
    gain = (shared / np.maximum(power, EPSILON)).clip(np.minimum(most, 0), np.maximum(most, 0))
    explained = 2 * gain * shared - gain**2 * power
    gain = np.where(2 * explained > variance, gain, 0)
    new, spread_after = new - gain * usual, np.sqrt(np.maximum(variance - explained * (gain != 0), 0))
    latest = np.maximum.accumulate(np.where(present, np.arange(len(column)), 0))

    def progress(at: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """Return how far the values have moved, from 0 at the old level to 1 at the new one."""
        return (column[latest[at]] - gain * profile[latest[at]] - old) / (new - old)

    arrived = (progress(rows, gain) > ABRUPT) & ~(
        (progress(rows - 1, gain) > ABRUPT) & (progress(rows - 1, 0 * gain) > 1 - ABRUPT)
    )
    found = (
        arrived & (progress(rows - ramp - 1, 0 * gain) < 1 - ABRUPT) & (np.abs(new - old) > OVER_AFTER * spread_after)
    )
    return rows[found], old[found], new[found], gain[found]


def _is_explained(panel: Panel, row: int, length: int, ramp: int) -> bool:
    """Tell whether a known covariate changes along with the level, and so is taken to be the cause."""
    for name in panel.columns.known:
        before, after = (
            panel.values[name].iloc[row - ramp - 2 * length : row - ramp],
            panel.values[name].iloc[row : row + length],
        )
        if before.dtype != "float64":
            if not after.isin(before).any():
                return True
        elif abs(after.mean() - before.mean()) > COVARIATE_MOVE * before.std() + EPSILON:
            return True
    return False
