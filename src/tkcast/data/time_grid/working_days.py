"""Daily rows that skip some weekdays, and perhaps a calendar's holidays."""

import warnings
from datetime import datetime

import numpy as np
import pandas as pd

from tkcast.data.time_grid.grid import MONDAY_TO_FRIDAY, TimeGrid
from tkcast.data.time_grid.public_holidays import every_place, holidays_of

# Monday to Friday takes this many days to show. Any other week takes this many weekdays, each in this many weeks.
FEWEST_DAYS, FEWEST_WEEKDAYS, FEWEST_WEEKS = 11, 2, 4
# A calendar is guessed if it explains this many absent days and this share of them, and at most this share are absent.
FEWEST_HOLIDAYS, EXPLAINED_SHARE, MOST_CLOSED_SHARE = 6, 0.8, 0.15
# A weekday or hour with under this share of the busiest one's rows counts as closed.
STRAY_SHARE = 0.03
# The latest years that calendars are compared on, and the years ahead for which the grid stores holidays.
JUDGED_YEARS, YEARS_AHEAD = 3, 30


def on_working_days(grid: TimeGrid, times: pd.DatetimeIndex, place: str | None) -> TimeGrid:
    """Return the daily `grid` without the days on which hardly any of `times` falls."""
    every_day = grid.model_copy(update={"freq": "D"})
    days = every_day.beginnings(np.unique(every_day.place(times.unique()))).normalize()
    counts = np.bincount(days.day_of_week, minlength=7)
    counts[counts < STRAY_SHARE * counts.max()] = 0
    weekmask = "".join("1" if count else "0" for count in counts)
    if grid.working_days or (len(days) >= FEWEST_DAYS and not counts[5:].any() and counts[:5].all()):
        weekmask = MONDAY_TO_FRIDAY
    elif counts.all() or np.count_nonzero(counts) < FEWEST_WEEKDAYS or counts[counts > 0].min() < FEWEST_WEEKS:
        return grid
    calendar = _closing_calendar(days, weekmask, place) if len(days) else None
    closed = holidays_of(calendar, range(days[0].year, days[-1].year + YEARS_AHEAD)) if calendar else days[:0]
    closed = closed.difference(days).to_numpy().astype("M8[D]")
    first = np.busday_offset(np.datetime64(grid.anchor, "D"), 0, "forward", weekmask, closed)
    rule = {"freq": "B" if weekmask == MONDAY_TO_FRIDAY else "C", "weekmask": weekmask, "closed_by": calendar}
    anchor = datetime.combine(pd.Timestamp(first), grid.anchor.time())
    return grid.model_copy(update=rule | {"closed": closed.tolist(), "anchor": anchor})


def _closing_calendar(days: pd.DatetimeIndex, weekmask: str, place: str | None) -> str | None:
    """Find the calendar whose holidays have no rows: `place`, or else any that explains nearly all absent days."""
    span = pd.date_range(max(days[0], days[-1] - pd.DateOffset(years=JUDGED_YEARS)), days[-1])
    span = span[np.is_busday(span.to_numpy().astype("M8[D]"), weekmask)]
    absent = span.difference(days)

    def explained(name: str) -> int:
        with warnings.catch_warnings(action="ignore"):
            closed = holidays_of(name, span.year.unique().tolist()).intersection(span)
        return len(closed) if closed.isin(absent).all() else 0

    if place and len(absent) and explained(place) > 1:
        return place
    if not FEWEST_HOLIDAYS <= len(absent) <= MOST_CLOSED_SHARE * len(span):
        return None
    best = max(every_place(), key=explained)
    return best if explained(best) >= max(EXPLAINED_SHARE * len(absent), FEWEST_HOLIDAYS) else None
