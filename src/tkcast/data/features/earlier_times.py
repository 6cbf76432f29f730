"""How many steps back the same time last year, or last month, lies."""

import functools

import numpy as np
import pandas as pd

from tkcast.data.series.calendar import moving_feasts
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY, MINUTE
from tkcast.data.time_grid.public_holidays import named_holidays

YEAR_OF_WEEKS = 364
# The days to either side that move with a holiday which keeps its weekday. Together they make a whole week.
AROUND = np.arange(-3, 4)
FRIDAY = 4


def steps_a_year(panel: Panel) -> int:
    """Count the steps in 52 weeks, or in twelve months. It is 0 where there is no such thing."""
    grid = panel.grid
    if grid.numbered or grid.months >= 12 or grid.step < MINUTE:
        return 0
    if grid.months:
        return 12 // grid.months
    # The longest cycle is a week, without whatever days or hours the grid leaves out.
    return 52 * grid.periods[-1] if grid.step <= DAY and grid.periods else YEAR_OF_WEEKS * DAY // grid.step


def earlier_times(panel: Panel, reach: int) -> dict[str, np.ndarray]:
    """Return each row's distance in steps to its counterparts, for those that lie within `reach`."""
    grid, year = panel.grid, steps_a_year(panel)
    if not year or grid.months or year >= reach:
        return {"last year": np.full(len(panel.positions), year)} if 0 < year < reach else {}
    # Earlier than the panel, so that a row's counterpart does not depend on where the panel begins.
    first = int(panel.positions.min()) - year - year // 4
    times = grid.beginnings(np.arange(first, panel.positions.max() + 1))
    # Holiday weeks are told by their Friday, which is Good Friday or Black Friday.
    days = times + pd.to_timedelta((FRIDAY - times.day_of_week) % 7 * (grid.step % (7 * DAY) == 0), "D")
    years, place = np.unique(days.year, return_inverse=True)
    apart = np.stack([_days_to_last_year(int(own), panel.columns.holidays) for own in years])
    wanted = {"last year": days - pd.to_timedelta(apart[place, days.day_of_year - 1], "D")}
    if grid.step <= DAY:
        wanted |= {"same date last year": days - pd.DateOffset(years=1), "last month": days - pd.DateOffset(months=1)}
    steps = np.arange(len(times))
    ordered = np.maximum.accumulate(times.to_numpy())  # the wall clock repeats an hour in autumn
    return {
        name: (steps + 1 - np.searchsorted(ordered, then.to_numpy(), "right"))[panel.positions - first]
        for name, then in wanted.items()
    }


@functools.cache
def _days_to_last_year(year: int, place: str | None) -> np.ndarray:
    """Return how far back each day's counterpart lies: 52 weeks, except that a holiday meets the same holiday."""
    now, before = (named_holidays(place, own) if place else {} for own in (year, year - 1))
    pairs = [(day, before[name]) for name, day in now.items() if name in before]
    pairs += zip(moving_feasts(year), moving_feasts(year - 1), strict=True)
    source = np.arange(366) - YEAR_OF_WEEKS
    for day, earlier in pairs:
        apart = (day - earlier).days
        for own in day.day_of_year - 1 + (AROUND if apart % 7 == 0 else AROUND[AROUND == 0]):
            if 0 <= own < len(source):
                # The ordinary day that would have met the holiday takes the one that is given up.
                source[source == own - apart] = source[own]
                source[own] = own - apart
    return np.arange(366) - source
