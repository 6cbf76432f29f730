"""What the calendar says of each row, in local time."""

import numpy as np
import pandas as pd

from tkcast.data.panel import Panel
from tkcast.errors import InputError


def local_times(panel: Panel) -> pd.DatetimeIndex:
    return panel.grid.times(panel.positions).tz_localize(None)


def time_of_year(times: pd.DatetimeIndex) -> np.ndarray:
    """[row, 2]: a point on a circle, so that December meets January."""
    angle = 2 * np.pi * times.day_of_year.to_numpy() / 365.25
    return np.stack([np.sin(angle), np.cos(angle)], axis=1)


def public_holidays(times: pd.DatetimeIndex, place: str) -> np.ndarray:
    import holidays

    country, _, region = place.strip().upper().partition("-")
    try:
        days = holidays.country_holidays(country, subdiv=region or None, years=times.year.unique().tolist())
    except NotImplementedError:
        raise InputError(
            f"data.holidays cannot be {place!r}. Give an ISO country code and perhaps a region, such as AU-VIC."
        ) from None
    return np.asarray(times.normalize().isin(pd.DatetimeIndex(list(days))))


def special_days(panel: Panel) -> np.ndarray:
    """Public holidays, and rows that a known yes/no or text column sets apart from the row before."""
    special = np.zeros(len(panel.values), bool)
    if panel.columns.holidays:
        special |= public_holidays(local_times(panel), panel.columns.holidays)
    for name in panel.columns.known:
        column = panel.values[name]
        previous = column.groupby(panel.series_of_row).shift()
        if column.dtype == "float64":
            special |= (((column == 0) & (previous == 1)) | ((column != 0) & (previous == 0))).to_numpy()
        else:
            special |= (column.fillna("") != previous.fillna("")).to_numpy()
    return special
