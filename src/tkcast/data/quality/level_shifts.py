"""Clear steps to a new level. Once one has lasted, the values before it are moved to that level in each look-back.

A network that has seen no such step in training would take the mean of both levels for the one to return to.
"""

from dataclasses import dataclass

import numpy as np

from tkcast.data.grid import DAY
from tkcast.data.panel import Panel

# How long a new level must have lasted: longer than a long weekend, a week of days, and a month of weeks.
DAYS_WITHIN_A_DAY, DAYS, LONGER_STEPS = 3, 7, 4
# The step, in standard deviations of the values before it and after it.
OVER_BEFORE, OVER_AFTER = 4, 3
# A known covariate that moves by this many of its own at the same time is taken to be the cause.
EXPLAINING = 3


@dataclass(frozen=True)
class LevelShifts:
    active: np.ndarray
    """[row, target]: the number of the shift that holds at that origin, or 0."""
    row: np.ndarray
    """By that number: the first row at the new level,"""
    level: np.ndarray
    size: np.ndarray
    gain: np.ndarray
    """and by how much the seasonal profile has grown with it."""


def find_level_shifts(panel: Panel, values: np.ndarray, seasonal: np.ndarray, reach: int) -> LevelShifts | None:
    """`values` [row, target] are without their `seasonal` profile.

    A shift holds for `reach` rows, unless the values go back. None if there is no shift.
    """
    grid = panel.grid
    length = DAYS_WITHIN_A_DAY * grid.steps_a_day if grid.step < DAY else DAYS if grid.step == DAY else LONGER_STEPS
    length = min(length, max(reach // 3, LONGER_STEPS))
    active, shifts = np.zeros(values.shape, np.int32), [(0, 0.0, 0.0, 0.0)]
    for target in range(values.shape[1]):
        column, profile = values[:, target], seasonal[:, target]
        for row, old, new in zip(*_steps(panel, column, length), strict=True):
            series, after = panel.series_of_row[row], slice(row, row + length)
            if _is_explained(panel, row, length):
                continue
            gain = _gain(column[after], profile[after])
            ahead = slice(row + length - 1, min(row + reach, panel.starts[series] + panel.lengths[series]))
            is_back = (column[ahead] - gain * profile[ahead] - (old + new) / 2) * (new - old) < 0
            run = max(length // 6, 2)
            returns = np.convolve(is_back, np.ones(run))[: len(is_back)] >= run
            active[ahead, target] = np.where(np.maximum.accumulate(returns), 0, len(shifts))
            shifts.append((row, new, new - old, gain))
    return LevelShifts(active, *map(np.array, zip(*shifts, strict=True))) if len(shifts) > 1 else None


def _steps(panel: Panel, column: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row at which the level leaps and stays for `length` rows, with the level before and after."""
    present, leap = ~np.isnan(column), np.diff(column, prepend=np.nan)
    room = (panel.age >= 2 * length) & (panel.age + length <= panel.lengths[panel.series_of_row])
    rows = np.flatnonzero(room & (leap != 0) & ~np.isnan(leap))
    totals = [np.concatenate([[0], np.cumsum(np.where(present, column, 0) ** n * present)]) for n in range(3)]

    def moments(start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, total, squares = (own[stop] - own[start] for own in totals)
        count = np.where(4 * count >= 3 * (stop - start), count, np.nan)
        return total / count, np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))

    (old, spread_before), (new, spread_after) = moments(rows - 2 * length, rows), moments(rows, rows + length)
    size = np.abs(new - old)
    found = (size > OVER_BEFORE * spread_before) & (size > OVER_AFTER * spread_after) & present[rows + length - 1]
    # Rounding in the running totals is no step.
    found &= (leap[rows] * np.sign(new - old) > size / 2) & (size > 1e-3)
    return rows[found], old[found], new[found]


def _gain(values: np.ndarray, profile: np.ndarray) -> float:
    """The slope of the values on the profile, if that explains most of what they do."""
    present = ~np.isnan(values)
    values, profile = (own[present] - own[present].mean() for own in (values, profile))
    shared = values @ profile
    return float(shared / (profile @ profile)) if 2 * shared**2 > (values @ values) * (profile @ profile) else 0.0


def _is_explained(panel: Panel, row: int, length: int) -> bool:
    for name in panel.columns.known:
        before, after = panel.values[name].iloc[row - 2 * length : row], panel.values[name].iloc[row : row + length]
        if before.dtype != "float64":
            if not after.isin(before).any():
                return True
        elif abs(after.mean() - before.mean()) > EXPLAINING * before.std() + 1e-9:
            return True
    return False
