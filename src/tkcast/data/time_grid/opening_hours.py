"""Rows within a day that keep to opening hours: the grid skips the other times of the week."""

import numpy as np
import pandas as pd

from tkcast.data.time_grid.grid import DAY, MINUTE, TimeGrid
from tkcast.data.time_grid.working_days import STRAY_SHARE

# The rows must reach into this many days or weeks to show their hours.
FEWEST_CYCLES = 3
# With fewer of the open steps recorded, the rows are sparse events and their absence shows no hours.
LEAST_FILLED = 0.5
# How unlikely it must be that any time of the cycle went without a row by chance.
CHANCE = 0.01
# A job that drops one reading a day is no closing time, and its gap is bridged like any other.
LEAST_CLOSED = 1 / 24


def in_opening_hours(grid: TimeGrid, times: pd.DatetimeIndex) -> TimeGrid:
    """Return `grid` without the times of the day or the week at which hardly any of `times` falls."""
    if not MINUTE <= grid.step < DAY or DAY % grid.step or not len(times):
        return grid
    day = DAY // grid.step
    anchor = grid.time(0).tz_localize(None).to_pydatetime()
    on_the_wall = grid.model_dump() | {"anchor": anchor, "open_steps": list(range(7 * day))}
    steps = pd.unique(TimeGrid(**on_the_wall).place(times))
    closed = np.tile(_closed(steps, day), 7) | _closed(steps, 7 * day)
    if closed.mean() <= LEAST_CLOSED:
        return grid
    return TimeGrid(**on_the_wall | {"open_steps": np.flatnonzero(~closed).tolist()})


def _closed(steps: np.ndarray, period: int) -> np.ndarray:
    """Mark the phases of the period that habitually have no rows."""
    counts, cycles = np.bincount(steps % period, minlength=period), len(pd.unique(steps // period))
    closed = counts <= STRAY_SHARE * counts.max()
    filled, seen = np.median(counts[~closed]) / cycles, min(cycles, np.ptp(steps) // period + 1)
    by_chance = period * (1 - filled) ** seen
    enough = np.ptp(steps) >= (FEWEST_CYCLES - 1) * period and filled >= LEAST_FILLED and by_chance < CHANCE
    return closed & enough
