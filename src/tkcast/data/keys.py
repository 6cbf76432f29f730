"""The columns that place a row, in time and in a series, where the user has not named them."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data import numbers
from tkcast.data.formats.header import plain_name
from tkcast.data.names import find_column, has_column
from tkcast.data.stamps.columns import CALENDAR_PARTS, time_of_day
from tkcast.data.stamps.parse import looks_like_times
from tkcast.errors import InputError, listing

TIME_NAMES = ("time", "timestamp", "datetime", "date_time", "ds", "date", "period", "month")
HOUR_NAMES = r"hour|\bhr\b|^he$|time|stunde|zeit|heure|\bh?ora\b|\buur\b|час|время|時|时|시"
AS_FINE, MOSTLY, HARDLY = 0.95, 0.5, 0.05
SAMPLED_TIMES = 2000


def infer_time_columns(frame: pd.DataFrame, columns: DataParams) -> list[str]:
    free = _free_columns(frame, columns)
    candidates = [name for name, column in free.items() if looks_like_times(column)]
    if len(candidates) > 1:
        # A date beside a finer time has fewer distinct values. Of an interval's two ends, the start stands first.
        distinct = free[candidates].nunique()
        candidates = distinct.index[distinct >= AS_FINE * distinct.max()].tolist()
        candidates.sort(key=lambda name: (plain_name(name) not in TIME_NAMES, numbers.looks_numeric(free[name])))
    parts = [str(find_column(free, part).name) for part in takewhile(lambda p: has_column(free, p), CALENDAR_PARTS)]
    found = candidates[:1] or parts or [name for name in free if plain_name(name) in TIME_NAMES][:1]
    if not found:
        raise InputError(f"found no column of times among {listing(frame.columns, 20)}. Name it with --time.")
    return found


def with_missing_key(frame: pd.DataFrame, times: pd.Series, columns: DataParams) -> DataParams:
    """Where most times repeat with other values, add the column that tells the rows apart: an hour or a series.

    Averaging them instead would quietly turn hours into days, or many meters into one.
    """
    if columns.aggregate:
        return columns
    sampled = times.isin(times.iloc[:: max(len(times) // SAMPLED_TIMES, 1)]) & times.notna()
    rows, times = frame[sampled], times[sampled]
    keys = [times, *([find_column(rows, columns.series)] if columns.series else [])]
    values = pd.util.hash_pandas_object(pd.concat([find_column(rows, n) for n in columns.target], axis=1), index=False)
    if _conflicts(values, keys) <= MOSTLY:
        return columns
    free = _free_columns(rows, columns)
    helpful = [name for name in free if free[name].nunique() > 1]
    if len(columns.time) == 1 and (times - times.dt.normalize()).nunique() == 1:
        for name in (name for name in helpful if time_of_day(free[name]).notna().all()):
            if re.search(HOUR_NAMES, plain_name(name)) or free[name].astype("str").str.contains(":").all():
                return columns.model_copy(update={"time": [*columns.time, name]})
            if free[name].nunique() in (24, 25) and _conflicts(values, [*keys, free[name]]) < HARDLY:
                raise InputError(
                    f"each date has a row for each value of {name!r}. If those are hours, give "
                    f"--time {columns.time[0]},{name}; if they are series, --series {name}."
                )
    # An id recurs from time to time, where a row's number or a measurement does not.
    ids = [name for name in helpful if 2 * free[name].nunique() <= len(rows)]
    ids = [name for name in ids if _conflicts(values, [*keys, free[name]]) < HARDLY]
    if ids and not columns.series:
        best = min(ids, key=lambda name: (free[name].nunique(), numbers.looks_numeric(free[name])))
        return columns.model_copy(update={"series": best})
    within = f" within a series of {columns.series!r}" if columns.series else ""
    remedy = f"Join {ids[0]!r} to that id in one column" if ids else "Name each row's series with --series"
    raise InputError(
        f"most times, such as {times[values.groupby(keys).transform('nunique') > 1].iloc[0]}, have several rows with "
        f"different values{within}. {remedy}, or combine the rows with --aggregate mean or --aggregate sum."
    )


def _conflicts(values: pd.Series, keys: list[pd.Series]) -> float:
    """The share of keys that have more than one value."""
    return float(np.mean(values.groupby(keys, dropna=False).nunique() > 1))


def _free_columns(frame: pd.DataFrame, columns: DataParams) -> pd.DataFrame:
    taken = set(map(plain_name, columns.names))
    return frame.loc[:, [plain_name(name) not in taken for name in frame] & ~frame.columns.duplicated(keep=False)]
