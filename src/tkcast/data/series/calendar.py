"""What the calendar says of each row, in local time."""

import numpy as np
import pandas as pd

from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY
from tkcast.data.time_grid.public_holidays import note_empty_years, note_regions, observed_in


def local_times(panel: Panel) -> pd.DatetimeIndex:
    """Return when each row's step begins, on the local wall clock."""
    return panel.grid.beginnings(panel.positions)


def time_of_year(times: pd.DatetimeIndex) -> np.ndarray:
    """Encode the time of year [row, 2] as a point on a circle, so that December meets January."""
    angle = 2 * np.pi * times.day_of_year.to_numpy() / 365.25
    return np.stack([np.sin(angle), np.cos(angle)], axis=1)


def public_holidays(panel: Panel) -> np.ndarray:
    """Count the holidays in each row's day, week or month. If skipped, they count for the next working day."""
    positions, place = panel.distinct_positions
    return holidays_at(panel, positions)[place]


def holidays_at(panel: Panel, positions: np.ndarray) -> np.ndarray:
    grid, days = panel.grid, panel.grid.beginnings(positions).normalize()
    if not panel.columns.holidays or days.empty:
        return np.zeros(len(days))
    years = range(days.min().year - 1, days.max().year + 2)
    holidays = pd.DatetimeIndex([day for year in years for day in observed_in(panel.columns.holidays, year)]).as_unit(
        "us"
    )
    day = pd.Timedelta(days=1)
    start = grid.beginnings(positions - 1).normalize() + day if grid.closed else days
    end = grid.beginnings(positions + 1).normalize() if grid.step > DAY else days + day
    return (holidays.searchsorted(end) - holidays.searchsorted(start)).astype(np.float64)


def moving_feasts(year: int) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return a year's Black Friday and Easter."""
    return pd.Timestamp(year, 11, 22) + pd.offsets.Week(weekday=4), pd.Timestamp(year, 1, 1) + pd.offsets.Easter()


def check_holidays(panel: Panel) -> None:
    """Refuse an unknown calendar, and warn of one that is incomplete for these rows."""
    if panel.columns.holidays:
        first, last = panel.grid.beginnings(np.array([panel.first.min(), (panel.first + panel.lengths).max() - 1]))
        note_empty_years(panel.columns.holidays, range(first.year, last.year + 1))
        note_regions(panel.columns.holidays, last.year)


def check_holidays_ahead(panel: Panel, start: np.ndarray, stop: np.ndarray) -> None:
    """Warn if the calendar has no holidays for a year that is forecast."""
    if panel.columns.holidays:
        first, last = panel.grid.beginnings(np.array([start.min(), stop.max() - 1]))
        note_empty_years(panel.columns.holidays, range(first.year, last.year + 1))


def special_days(panel: Panel) -> np.ndarray:
    """Mark public holidays, and rows that a known yes/no or text column sets apart from the row before."""
    special = np.zeros(len(panel.values), bool)
    if panel.columns.holidays:
        special |= public_holidays(panel) > 0
    for name in panel.columns.known:
        column = panel.values[name]
        if column.dtype == "float64":
            values, previous = column.to_numpy(), panel.shifted(column.to_numpy(), 1)
            special |= ((values == 0) & (previous == 1)) | ((values != 0) & (previous == 0))
        else:
            codes = pd.factorize(column)[0]
            special |= codes != np.nan_to_num(panel.shifted(codes, 1), nan=-1)
    return special
