"""The columns that place a row, in time and in a series, where the user has not named them."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data import numbers
from tkcast.data.formats.header import plain_name
from tkcast.data.names import find_column, has_column
from tkcast.data.stamps.columns import CALENDAR_PARTS, periods_a_day, time_of_day
from tkcast.data.stamps.parse import looks_like_times
from tkcast.errors import InputError, listing

TIME_NAMES = ("time", "timestamp", "datetime", "date_time", "ds", "date", "period", "month")
HOUR_NAMES = r"hour|\bhr\b|^he$|time|stunde|zeit|heure|\bh?ora\b|\buur\b|час|время|時|时|시"
TIME_PARTS = HOUR_NAMES + r"|period|interval|block|slot|^sp$|minute|week|quarter|month|day"
BOOKKEEPING = r"updated|created|modified|issued|loaded|insert|export|publish"
AS_FINE, MOSTLY, HARDLY = 0.95, 0.5, 0.05
SAMPLED_TIMES = 2000


def infer_time_columns(frame: pd.DataFrame, columns: DataParams) -> list[str]:
    free = _free_columns(frame, columns)
    candidates = [name for name, column in free.items() if looks_like_times(column)]
    # A long id can pass for an epoch time, and the time at which a row was written is not the row's own.
    likely = [name for name in candidates if not re.search(BOOKKEEPING, plain_name(name))] or candidates
    candidates = [name for name in likely if plain_name(name) in TIME_NAMES or not _is_count(free[name])] or likely
    if len(candidates) > 1:
        # A date beside a finer time has fewer distinct values. Of an interval's two ends, the start stands first.
        distinct = free[candidates].nunique()
        candidates = distinct.index[distinct >= AS_FINE * distinct.max()].tolist()
        candidates.sort(key=lambda name: plain_name(name) not in TIME_NAMES)
    layouts = [CALENDAR_PARTS, ("year", "week"), ("year", "quarter")]
    parts = max((list(takewhile(lambda part: has_column(free, part), layout)) for layout in layouts), key=len)
    named = [name for name in free if plain_name(name) in TIME_NAMES]
    found = candidates[:1] or [str(find_column(free, part).name) for part in parts] or named[:1]
    if not found:
        raise InputError(f"found no column of times among {listing(frame.columns, 20)}. Name it with --time.")
    return found


def with_missing_key(
    frame: pd.DataFrame, times: pd.Series, columns: DataParams, issued: pd.Series | None
) -> DataParams:
    """Where times repeat with other values, add the column that tells the rows apart: an hour or a series.

    Averaging them instead would quietly turn hours into days, or many meters into one.
    """
    if columns.aggregate:
        return columns
    sampled = times.isin(times.iloc[:: max(len(times) // SAMPLED_TIMES, 1)]) & times.notna()
    rows, times = frame[sampled], times[sampled]
    keys = [times, *([find_column(rows, columns.series)] if columns.series else [])]
    keys += [] if issued is None else [issued[sampled]]
    values = pd.util.hash_pandas_object(pd.concat([find_column(rows, n) for n in columns.target], axis=1), index=False)
    if (conflicts := _conflicts(values, keys)) <= HARDLY:
        return columns
    free = _free_columns(rows, columns).astype("str")
    helpful = [name for name in free if free[name].nunique() > 1]
    if within_day := _finer_time(free[helpful], times, columns):
        return columns.model_copy(update={"time": [*columns.time, within_day]})
    # An id recurs from time to time, where a row's number or a measurement does not.
    ids = [name for name in helpful if 2 * free[name].nunique() <= len(rows)]
    ids = [name for name in ids if _conflicts(values, [*keys, free[name]]) < conflicts * HARDLY]
    ids.sort(key=lambda name: (free[name].nunique(), numbers.looks_numeric(free[name])))
    if ids and not columns.issued and looks_like_times(free[ids[0]]):
        raise InputError(
            f"times repeat, with another {ids[0]!r} each. If that is when they were issued, add --issued {ids[0]}."
        )
    if ids and not columns.series:
        counts = numbers.looks_numeric(free[ids[0]])
        if counts and (re.search(TIME_PARTS, plain_name(ids[0])) or free[ids[0]].nunique() in (24, 25, 48, 96)):
            raise InputError(
                f"each time has a row for each value of {ids[0]!r}. If that is a part of the time, give "
                f"--time {','.join([*columns.time, ids[0]])}; if it tells series apart, --series {ids[0]}."
            )
        return columns.model_copy(update={"series": ids[0]})
    if conflicts <= MOSTLY:
        return columns
    within = f" within a series of {columns.series!r}" if columns.series else ""
    remedy = f"Join {ids[0]!r} to that id in one column" if ids else "Name each row's series with --series"
    raise InputError(
        f"most times, such as {times[values.groupby(keys).transform('nunique') > 1].iloc[0]}, have several rows with "
        f"different values{within}. {remedy}, or combine the rows with --aggregate mean or --aggregate sum."
    )


def _finer_time(free: pd.DataFrame, times: pd.Series, columns: DataParams) -> str | None:
    """The column of hours or periods that goes with a column of dates, or of minutes with one of hours."""
    if len(columns.time) == 2:
        return next((name for name in free if plain_name(name) in ("minute", "min")), None)
    if len(columns.time) > 2 or (times - times.dt.normalize()).nunique() > 1:
        return None
    for name, column in free.items():
        named = re.search(HOUR_NAMES, plain_name(name))
        if (named or column.str.contains(":").all()) and time_of_day(column).notna().all():
            return str(name)
        if re.search(TIME_PARTS, plain_name(name)) and periods_a_day(column):
            return str(name)
    return None


def _is_count(column: pd.Series) -> bool:
    return not pd.api.types.is_datetime64_any_dtype(column) and numbers.looks_numeric(column[:200])


def _conflicts(values: pd.Series, keys: list[pd.Series]) -> float:
    """The share of keys that have more than one value."""
    return float(np.mean(values.groupby(keys, dropna=False).nunique() > 1))


def _free_columns(frame: pd.DataFrame, columns: DataParams) -> pd.DataFrame:
    taken = set(map(plain_name, [*columns.names, *columns.optional]))
    return frame.loc[:, [plain_name(name) not in taken for name in frame] & ~frame.columns.duplicated(keep=False)]
