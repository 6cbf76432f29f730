"""The columns that place a row, in time and in a series, where the user has not named them."""

import contextlib
import re
from collections.abc import Sequence
from itertools import combinations, takewhile

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading import numbers
from tkcast.data.reading.formats.header import plain_name
from tkcast.data.reading.names import find_column
from tkcast.data.reading.times.columns import CALENDAR_PARTS, periods_a_day, time_of_day
from tkcast.data.reading.times.parse import looks_like_times, parse_stamps
from tkcast.data.time_grid.grid import DAY, nominal_step
from tkcast.data.time_grid.inference import parse_freq
from tkcast.errors import InputError, listing

TIME_NAMES = ("time", "timestamp", "datetime", "date_time", "ds", "date", "period", "month")
HOUR_NAMES = r"hour|\bhr\b|^he$|time|stunde|zeit|heure|\bh?ora\b|\buur\b|час|время|時|时|시"
TIME_PARTS = HOUR_NAMES + r"|period|interval|block|slot|^sp$|minute|week|quarter|month|day"
LABEL_NAMES = (
    r"(?:fiscal|iso|year|yr)?[ _-]?(?:year|week|wk|month|quarter|period)|fy|yyyy(?:ww|mm)|t|day|(?:time.?)?(?:step|idx)"
)
LAYOUTS = [CALENDAR_PARTS, *(("year", part) for part in ("week", "quarter", "period"))]
PART_NAMES = {
    "year": "year|fy|yr|jahr|jaar|ann[ée]e|a[ñn]o|anno|år",
    "month": "month|monat|maand|mois|m[eê]s|mese",
    "week": "week|wk|kw",
    "quarter": "quarter|qtr",
    "day": "day|tag|dag|jour|d[ií]a|giorno",
}
BOOKKEEPING = r"updated|modified|issued|loaded|insert|export|publish"
# A column with this share of another's distinct times is as fine as that one.
AS_FINE = 0.95
# Shares of times that conflict or overlap: above the first a table is refused; up to the second they are strays.
MOSTLY, HARDLY = 0.5, 0.05
# Keys are inferred from a sample, for speed.
SAMPLED_TIMES, FEWEST_TIMES, MOST_SAMPLED_ROWS, MOST_IDS_TRIED = 2000, 8, 200_000, 6


def infer_time_columns(frame: pd.DataFrame, columns: DataParams) -> list[str]:
    """Choose the column of times, or the columns of calendar parts, among those without a role."""
    free = _columns_without_role(frame, columns)
    candidates = [name for name, column in free.items() if looks_like_times(column)]
    named = [name for name in free if plain_name(name) in TIME_NAMES]
    # A long id can pass for an epoch time, and the time at which a row was written is not the row's own.
    written = BOOKKEEPING + "|created" * bool(set(named) & set(candidates))
    likely = [name for name in candidates if not re.search(written, plain_name(name))] or candidates
    candidates = [name for name in likely if name in named or not _is_count(free[name])] or likely
    labels = [name for name in free if re.fullmatch(LABEL_NAMES, plain_name(name))]
    layouts = [_columns_named(free, layout) for layout in LAYOUTS]
    # Of a year's months and weeks, the weeks are the step, unless they are counted within the month.
    parts = max(layouts, key=lambda names: (len(names), free[names[-1]].nunique() if names else 0))
    if candidates and not (len(parts) > 1 and candidates[0] in parts):
        return [_first_time(free[candidates], columns)]
    found = parts if len(parts) > 1 else [name for name in labels if "year" in name.lower()][-1:] or named[:1]
    found = found or parts or labels[:1]
    if not found:
        raise InputError(f"found no column of times among {listing(frame.columns, 20)}. Name it with --time.")
    return found


def _columns_named(frame: pd.DataFrame, parts: Sequence[str]) -> list[str]:
    """Find the columns named after the first few `parts`, as far as the table has them."""
    patterns = [rf"(?:fiscal|iso|calendar)?[ _]?(?:{PART_NAMES.get(p, p)})(?:[ _]?(?:no|num|number))?" for p in parts]
    found = (next((name for name in frame if re.fullmatch(pattern, plain_name(name))), "") for pattern in patterns)
    return list(takewhile(bool, found))


def _first_time(candidates: pd.DataFrame, columns: DataParams) -> str:
    """Pick the first time column that varies, or a later one that refines it, as a stamp does beside its date."""
    if len(candidates.columns) == 1:
        return str(candidates.columns[0])
    distinct = candidates.nunique()
    first, *others = distinct.index[distinct > 1] if distinct.max() > 1 else distinct.index
    for other in (other for other in others if distinct[first] < AS_FINE * distinct[other]):
        sample = candidates.iloc[:: max(len(candidates) // SAMPLED_TIMES, 1)]
        with contextlib.suppress(InputError):
            coarse, fine = (
                parse_stamps(sample[name], columns.day_first).times.dt.tz_localize(None) for name in (first, other)
            )
            # Its own zone may put a stamp a few hours off its date, but orders ship on several days.
            spans = fine.groupby(coarse).agg(["min", "max"])
            apart = (spans["min"] - spans.index).abs().median() >= pd.Timedelta(days=1)
            mixed = (spans["min"][1:].to_numpy() <= spans["max"][:-1].to_numpy()).sum() > HARDLY * len(spans)
            # A date that has far fewer days, such as a store's opening, is a fact about the series.
            if (apart or mixed) and 2 * coarse.dt.normalize().nunique() > fine.dt.normalize().nunique():
                continue
        first = other
    return str(first)


def with_missing_key(
    frame: pd.DataFrame, times: pd.Series, columns: DataParams, issued: pd.Series | None
) -> DataParams:
    """Add the column that tells rows apart, an hour or a series, where times repeat with other values.

    Averaging them instead would quietly turn hours into days, or many meters into one.
    """
    if columns.aggregate:
        # Rows are meant to share a step. A time of day matters only if steps are shorter than a day.
        is_fine = columns.freq and nominal_step(parse_freq(columns.freq)) < DAY
        finer = _finer_time(_columns_without_role(frame, columns).astype("str"), times, columns) if is_fine else None
        return columns.model_copy(update={"time": [*columns.time, finer]}) if finer else columns
    chosen = times.iloc[:: max(len(times) // SAMPLED_TIMES, 1)].dropna().unique()
    sampled = times.isin(chosen)
    if (excess := int(sampled.sum()) // MOST_SAMPLED_ROWS) > 1:
        sampled = times.isin(chosen[:: max(min(excess, len(chosen) // FEWEST_TIMES), 1)])
    rows, valued, times = frame[sampled], times.notna(), times[sampled]
    keys = [times, *(find_column(rows, name) for name in columns.ids)]
    keys += [] if issued is None else [issued[sampled]]
    values = pd.util.hash_pandas_object(pd.concat([find_column(rows, n) for n in columns.target], axis=1), index=False)
    if (conflicts := _conflict_share(values, keys)) <= HARDLY:
        return columns
    free = _columns_without_role(rows, columns).astype("str")
    helpful = [name for name in free if free[name].nunique() > 1]
    if within_day := _finer_time(free[helpful], times, columns):
        return columns.model_copy(update={"time": [*columns.time, within_day]})
    # An id recurs from time to time, where a row's number or a measurement does not.
    labels = [
        name for name in helpful if 2 * free[name].nunique() <= len(rows) and not _has_blanks(frame[name], valued)
    ]
    ids = [name for name in labels if _conflict_share(values, [*keys, free[name]]) < conflicts * HARDLY]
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
    within = f" within a series of {listing(columns.ids)}" if columns.series else ""
    pairs = combinations(sorted(labels, key=lambda name: free[name].nunique())[:MOST_IDS_TRIED], 2)
    parting = (own for own in pairs if _conflict_share(values, [*keys, *map(free.get, own)]) < conflicts * HARDLY)
    more = ids[:1] or list(next(parting, ()))
    remedy = "Name each row's series with --series" + f" {','.join([*columns.ids, *more])}" * bool(more)
    raise InputError(
        f"most times, such as {times[values.groupby(keys).transform('nunique') > 1].iloc[0]}, have several rows with "
        f"different values{within}. {remedy}, or combine the rows with --aggregate mean or --aggregate sum. "
        "--aggregate count counts them."
    )


def _finer_time(free: pd.DataFrame, times: pd.Series, columns: DataParams) -> str | None:
    """Find the column of hours or periods that goes with a column of dates, or of minutes with one of hours."""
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


def _has_blanks(column: pd.Series, rows: pd.Series) -> bool:
    return bool(((column.isna() | column.isin([""])) & rows).any())


def _is_count(column: pd.Series) -> bool:
    return not pd.api.types.is_datetime64_any_dtype(column) and numbers.looks_numeric(column[: numbers.SNIFFED_ROWS])


def _conflict_share(values: pd.Series, keys: list[pd.Series]) -> float:
    """Return the share of keys that have more than one value."""
    return float(np.mean(values.groupby(keys, dropna=False).nunique() > 1))


def _columns_without_role(frame: pd.DataFrame, columns: DataParams) -> pd.DataFrame:
    taken = set(map(plain_name, [*columns.names, *columns.optional]))
    return frame.loc[:, [plain_name(name) not in taken for name in frame] & ~frame.columns.duplicated(keep=False)]
