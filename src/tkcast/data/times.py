"""Time stamps as people write them, and their zones."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from tkcast.data.numbers import MISSING, located
from tkcast.errors import InputError

ZONE_SUFFIX = r"\d:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"
ISO_START = r"\d{4}(?:-\d\d?(?:-|$)|\d{4}(?:T|$)|$)"
TWO_DIGIT_YEAR = r"^(\d\d?[./-](?:\d\d?|[A-Za-z]{3})[./-])(\d\d)(\s|$)"
EARLIEST_YEAR, LATEST_YEAR = 1700, 2250
OVERRULING_SHARE = 0.2
# Layouts that pandas does not guess, or would guess otherwise.
LAYOUTS = {
    r"[A-Za-z]{3}-\d\d": "%b-%y",
    r"\d\d?/\d{4}": "%m/%Y",
    r"(?:19|20)\d\d[01]\d": "%Y%m",
    r"(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d": "%Y%m%d%H",
    r"\d{4}-\d\d-\d\d \d\d?:\d\d [AP]M": "%Y-%m-%d %I:%M %p",
    r"\d{4}-\d\d-\d\d \d\d?:\d\d:\d\d [AP]M": "%Y-%m-%d %I:%M:%S %p",
}


def parse_times(column: pd.Series, day_first: bool | None) -> tuple[pd.Series, bool | None]:
    """Parse a column, NaT where it is empty. Also return `day_first` as the column itself settles it."""
    if pd.api.types.is_datetime64_any_dtype(column):
        times = column
    else:
        text = column.astype("str").str.strip()
        text = text.mask(text.str.lower().isin(MISSING))
        times, day_first = _parse_text(text, day_first)
        if (unreadable := times.isna() & text.notna()).any():
            raise InputError(
                f"{located(column, unreadable)}, which cannot be read as a time. Write times as "
                "2024-01-31 23:00, remove the row, or name the right column with --time."
            )
    if times.min().year < EARLIEST_YEAR or times.max().year > LATEST_YEAR:
        far = (times.dt.year < EARLIEST_YEAR) | (times.dt.year > LATEST_YEAR)
        raise InputError(
            f"{located(column, far)}, outside the years {EARLIEST_YEAR} to {LATEST_YEAR}. Correct that row."
        )
    return times.dt.as_unit("us"), day_first


def looks_like_times(column: pd.Series) -> bool:
    if pd.api.types.is_datetime64_any_dtype(column):
        return True
    text = column.head(200).dropna().astype("str").str.strip()
    text = text[text != ""]
    if text.empty or text.str.fullmatch(r"[\d.,+-]{1,7}|[+-]?\d+[.,]\d+").all():
        return False
    return bool(_parse_text(text, day_first=False)[0].notna().mean() > 0.5)


def localise(times: pd.Series, zone: str, series: pd.Series) -> pd.Series:
    """Put times in `zone`. The order of the rows tells the two halves of a repeated hour apart."""
    if times.dt.tz is not None:
        return times.dt.tz_convert(zone)
    newest_first = (times.diff() < pd.Timedelta(0)).mean() > 0.5
    repeats = pd.DataFrame({"series": series, "time": times}).duplicated(keep="last" if newest_first else "first")
    return times.dt.tz_localize(zone, ambiguous=~repeats.to_numpy(), nonexistent="shift_forward")


def _parse_text(text: pd.Series, day_first: bool | None) -> tuple[pd.Series, bool | None]:
    codes, distinct = pd.factorize(text)
    stamps = pd.Series(distinct, dtype="str")
    zoned = stamps.str.contains(ZONE_SUFFIX)
    if zoned.any() and not zoned.all():
        rarer = zoned if zoned.mean() < 0.5 else ~zoned
        raise InputError(
            f"{located(text, text.isin(stamps[rarer]))}: some times have a UTC offset and some do not. "
            "Write them all one way."
        )
    if layout := next((layout for shape, layout in LAYOUTS.items() if stamps.str.fullmatch(shape).all()), None):
        parsed = _with_format(stamps, layout)
    elif stamps.str.fullmatch(r"1\d{9}(?:\d{3})?|[3-9]\d{8}").all():
        seconds = stamps.astype("float64").where(stamps.str.len() <= 10, stamps.astype("float64") / 1000)
        parsed = pd.to_datetime(seconds, unit="s", utc=True)
    elif stamps.str.match(ISO_START).mean() > 0.5:
        parsed = _with_format(stamps, "ISO8601")
    else:
        parsed, day_first = _parse_spelled(stamps, day_first, text.name)
    return parsed.reindex(codes).set_axis(text.index), day_first


def _parse_spelled(stamps: pd.Series, day_first: bool | None, name: str) -> tuple[pd.Series, bool | None]:
    year_last = stamps.str.replace(TWO_DIGIT_YEAR, lambda m: f"{m[1]}{_century(m[2])}{m[2]}{m[3]}", regex=True)
    by_day, by_month = (_parse_in_order(year_last, order) for order in (True, False))
    if stamps.str.match(TWO_DIGIT_YEAR).all() and not (_in_sequence(by_day) or _in_sequence(by_month)):
        # 23-01-31 is a date either way round; only one reading puts the rows in order.
        by_year = _parse_in_order(stamps.map(lambda stamp: f"{_century(stamp[:2].strip('./-'))}{stamp}"), False)
        if _in_sequence(by_year):
            return by_year, day_first
    if by_day.equals(by_month):
        return by_day, day_first
    # One mistyped date settles nothing, and it takes many to overrule the order that was given.
    needed = 2 if day_first is None else max(OVERRULING_SHARE * len(stamps), 1)
    if abs(by_day.count() - by_month.count()) >= min(needed, len(stamps)):
        day_first = bool(by_day.count() > by_month.count())
    elif day_first is None:
        raise InputError(
            f"column {name!r} holds dates such as {stamps[(by_day != by_month).idxmax()]!r} that could be day "
            "first or month first. Add --set data.day_first=true or --set data.day_first=false."
        )
    return by_day if day_first else by_month, day_first


def _century(year: str) -> int:
    return 19 if int(year) > 68 else 20


def _in_sequence(times: pd.Series) -> bool:
    return bool(times.is_monotonic_increasing or times.is_monotonic_decreasing)


def _parse_in_order(stamps: pd.Series, day_first: bool) -> pd.Series:
    """Try each layout that a sample suggests: spreadsheets often drop the time of day at midnight."""
    sample = stamps.iloc[np.linspace(0, len(stamps) - 1, min(len(stamps), 97), dtype=int)]
    with warnings.catch_warnings(action="ignore"):
        layouts = {guess_datetime_format(stamp, dayfirst=day_first) for stamp in sample}
    parsed = _with_format(stamps.iloc[:0], "ISO8601").reindex(stamps.index)
    for layout in sorted({_in_order(layout, day_first) for layout in layouts if layout}):
        attempt = _with_format(stamps, layout)
        parsed = attempt.fillna(parsed) if parsed.notna().any() else attempt
    return parsed


def _in_order(layout: str, day_first: bool) -> str:
    """Force day and month into one order. A layout that starts with the year always has the month next."""
    if "%d" not in layout or "%m" not in layout:
        return layout
    wanted = ("%d", "%m") if day_first and not layout.startswith("%Y") else ("%m", "%d")
    return layout.replace("%d", "{}").replace("%m", "{}").format(*wanted)


def _with_format(stamps: pd.Series, layout: str) -> pd.Series:
    # Offsets that change with summer time have no single zone; UTC holds them all.
    offsets = stamps[stamps.str.contains(ZONE_SUFFIX)].str.extract(r"(Z|UTC|[+-][\d:]+)$")[0]
    if offsets.nunique() > 1:
        wall = pd.to_datetime(stamps.str.replace(r"\s*(Z|UTC|[+-][\d:]+)$", "", regex=True), "coerce", format="ISO8601")
        # Days and months are local ones: in UTC, midnight would fall on the day before.
        if wall.notna().all() and (wall - wall.dt.normalize()).nunique() == 1:
            return wall
    return pd.to_datetime(stamps, format=layout, errors="coerce", utc=offsets.nunique() > 1)
