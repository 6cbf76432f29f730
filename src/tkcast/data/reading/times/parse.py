"""One column of stamps."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tkcast.config.params import TimeLabels
from tkcast.data.reading.numbers import SNIFFED_ROWS, located, plain_digits
from tkcast.data.reading.packing import cells_of, codes_of
from tkcast.data.reading.times.clock import CLOCK, DAY_SECONDS, as_duration, marks_ends, seconds_of_day
from tkcast.data.reading.times.counted import parse_counted
from tkcast.data.reading.times.dates import parse_dates
from tkcast.data.reading.times.labels import FIRST_YEAR, LAST_YEAR, parse_labels
from tkcast.data.time_grid.zones import OFFSET, offset_seconds, with_offsets
from tkcast.errors import InputError

# The year may follow the time, and so may the end of a range, or ERCOT's mark on a repeated hour.
STAMP = (
    rf"(?i)^(?:(?P<before>.*?)[\sT_,]+)?(?P<clock>{CLOCK})(?:\s*(?:uhr|dst|\*))?\s*(?P<offset>{OFFSET})??"
    r"(?:\s+[-–]\s.*|\s*\(.*\)|\[.*\]|\s(?:UTC|[A-Z]+/\S+))?(?P<after>[\s,]+\d.{3,})?$"
)
RESPELLINGS = {
    r"^(\d{1,4}[./-]\d\d?[./-]\d{1,4})[ T](\d\d?)$": r"\1 \2:00",
    r"^(\d{1,4}[./-]\d\d?[./-]\d{1,4}) (\d\d?)\.(\d\d)(?:\.00)?$": r"\1 \2:\3",
    r"^(\d{8})[T _](\d\d)(\d\d)(\d\d)(Z?)$": r"\1 \2:\3:\4\5",
    r"^(\d{8})[T _:](\d\d)(\d\d)(Z?)$": r"\1 \2:\3\4",
    r"^(\d\d[A-Za-z]{3}\d{2,4}):": r"\1 ",
    r"(\d)[時时]$": r"\1:00",
}
RANGE = r"(\d:\d\d)[-–](\d\d?:\d\d)$"
# The stamps that are sampled for their spelling, and the most UTC offsets that one column plausibly has.
SAMPLE, MOST_OFFSETS = 997, 6


@dataclass(frozen=True)
class Stamps:
    times: pd.Series
    """NaT where a cell holds no time."""
    day_first: bool | None
    ending: bool = False
    """Whether they show that each marks the end of its interval."""
    periods_a_day: int | None = None
    labels: TimeLabels | None = None


def parse_stamps(
    column: pd.Series, day_first: bool | None, near: pd.Timestamp | None = None, labels: TimeLabels | None = None
) -> Stamps:
    """Parse one column of stamps. `near` is a wall-clock time that these rows should adjoin, if one is known."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_timestamp(column.dtype.pyarrow_dtype):
        column = pa.array(column).to_pandas().set_axis(column.index).rename(column.name)
    if pd.api.types.is_datetime64_any_dtype(column) and not isinstance(column.dtype, pd.ArrowDtype):
        found = Stamps(column, day_first, labels=labels)
    else:
        found = _parse_text(column.astype("str").str.strip(), day_first, near, labels)
    times = found.times
    if found.labels != "steps" and (times.min().year < FIRST_YEAR or times.max().year > LAST_YEAR):
        far = (times.dt.year < FIRST_YEAR) | (times.dt.year > LAST_YEAR)
        raise InputError(f"{located(column, far)}, outside the years {FIRST_YEAR} to {LAST_YEAR}. Correct that row.")
    return replace(found, times=times.dt.as_unit("us"))


def looks_like_times(column: pd.Series) -> bool:
    """Tell whether a column holds times. Short numbers do not count, though they could be years or serial days."""
    if pd.api.types.is_datetime64_any_dtype(column) or isinstance(column.dtype, pd.PeriodDtype):
        return True
    text = column.head(SNIFFED_ROWS).dropna().astype("str").str.strip()
    text = text[text != ""]
    if text.empty or text.str.fullmatch(r"[+-]?\d{1,7}(?:[.,]\d+)*").mean() > 0.5 > text.str.count(r"\.").eq(2).mean():
        return False
    try:
        found = _parse_text(text, False, None, None)
        return bool(found.labels != "steps" and found.times.notna().mean() > 0.5)
    except InputError:
        return True


def for_each_distinct(text: pd.Series, parse: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Apply `parse` once to each distinct text, and spread the results over the rows."""
    codes, distinct = codes_of(text)
    parsed = parse(pd.Series(distinct, name=text.name).astype("str"))
    return pd.Series(cells_of(parsed.array, codes), text.index, name=text.name, copy=False)


def _parse_text(
    text: pd.Series, day_first: bool | None, near: pd.Timestamp | None, labels: TimeLabels | None
) -> Stamps:
    if labelled := parse_labels(text, labels):
        return Stamps(labelled[0], day_first, labels=labelled[1])
    # Arrow reads a column of nothing but ISO 8601 many times faster than anything else can.
    with contextlib.suppress(pa.ArrowInvalid):
        kind = pa.timestamp("us", "UTC" if text.str.endswith("Z").all() else None)
        return Stamps(pa.array(text).cast(kind).to_pandas().set_axis(text.index), day_first)
    codes, distinct = pd.factorize(text)
    stamps = plain_digits(pd.Series(distinct, dtype="str", name=text.name))
    counted = parse_counted(stamps)
    found = _parse_in_parts(stamps, day_first, near, text) if counted is None else Stamps(counted, day_first)
    return replace(found, times=found.times.reindex(codes).set_axis(text.index))


def _parse_in_parts(stamps: pd.Series, day_first: bool | None, near: pd.Timestamp | None, cells: pd.Series) -> Stamps:
    parts = _split(stamps)
    codes, distinct = pd.factorize(parts["date"])
    dates, day_first = parse_dates(pd.Series(distinct, dtype="str", name=stamps.name), day_first, near)
    seconds = for_each_distinct(parts["clock"], seconds_of_day)
    wall = dates.reindex(codes).set_axis(stamps.index) + as_duration(seconds.where(seconds <= DAY_SECONDS))
    zoned = (parts["offset"] != "")[wall.notna()]
    if zoned.any() and not zoned.all():
        rarer = stamps[zoned.index[zoned if zoned.mean() < 0.5 else ~zoned]]
        raise InputError(
            f"{located(cells, plain_digits(cells).isin(rarer))}: some times have a UTC offset and some do not. "
            "Write them all one way."
        )
    if zoned.any():
        offsets = for_each_distinct(parts["offset"].where(wall.notna()), lambda texts: texts.map(offset_seconds))
        wall = with_offsets(wall, as_duration(offsets))
    return Stamps(wall, day_first, marks_ends(seconds[wall.notna()]))


def _split(stamps: pd.Series) -> pd.DataFrame:
    sample = stamps.iloc[:: max(len(stamps) // SAMPLE, 1)]
    # 13:00-14:00 is a range, where 13:00-05:00 has an offset: ranges end at ever other times.
    if sample.str.extract(RANGE)[1].nunique() > MOST_OFFSETS:
        stamps = stamps.str.replace(RANGE, r"\1", regex=True)
    for pattern, replacement in RESPELLINGS.items():
        if not sample.str.replace(pattern, replacement, regex=True).equals(sample):
            stamps = stamps.str.replace(pattern, replacement, regex=True)
    found = pc.extract_regex(pa.array(stamps), STAMP)
    parts = pd.DataFrame({field.name: pc.struct_field(found, field.name).to_pandas() for field in found.type})
    parts = parts.astype("str").set_axis(stamps.index)
    date = (parts["before"] + parts["after"]).str.strip(" ,").fillna(stamps)
    return pd.DataFrame({"date": date, "clock": parts["clock"].fillna("0"), "offset": parts["offset"].fillna("")})
