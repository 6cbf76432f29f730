"""Dates without their time of day, and whether the day or the month comes first."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from tkcast.data.reading.times.counted import with_trailing_zeros
from tkcast.data.reading.times.words import in_english
from tkcast.errors import InputError

TWO_DIGIT_YEAR = r"^(\d\d?[./-]\d\d?[./-]|(?:\d\d? )?[A-Za-z]{3} (?:\d\d? )?)(\d\d)$"
YEAR_FIRST = r"\d{4}(?:-\d\d?(?:-|$)|\d{4}(?:T|$)|$)"
# The share of the dates that must contradict a given `day_first` to overrule it.
OVERRULING_SHARE = 0.2
# Guessing a layout is slow, so only this many shapes of date are tried, each on this many dates.
MOST_SHAPES, TRIES_FOR_A_SHAPE = 30, 5
# Two-digit years that would run past this one start in the 1900s.
LAST_SHORT_YEAR = 2048
# New dates adjoin the earlier rows if they come this close to their end.
NEAR = pd.Timedelta(days=3)
# The widest gap between dates over the narrowest: even below the first, and bunched above the second.
EVEN_GAPS, LUMPY_GAPS = 3.5, 100
# Spellings that pandas does not guess, as year-month-day.
RESPELLINGS = {
    r"^(\d\d?)[./-](\d{4})$": r"\2-\1-01",
    r"^(\d{4})(?:[./]|[ -]?M)(\d\d?)$": r"\1-\2-01",
    r"^((?:19|20)\d\d)([01]\d)$": r"\1-\2-01",
    r"^(\d{4})[./ ] ?(\d\d?)[./ ] ?(\d\d?)\.?$": r"\1-\2-\3",
    r"^(\d\d?)\. (\d\d?)\. (\d{4})$": r"\1.\2.\3",
    r"^(\d{4}) ([A-Za-z]{3})$": r"\2 \1",
    r"^([A-Za-z]{3} \d{4})$": r"1 \1",
}
DOTTED = r"\d\d?\.\d\d?\.\d{4}"


def parse_dates(
    dates: pd.Series, day_first: bool | None, near: pd.Timestamp | None = None
) -> tuple[pd.Series, bool | None]:
    """Parse distinct texts as dates, else NaT. Also return `day_first` as the dates themselves settle it."""
    spelled = in_english(with_trailing_zeros(dates.str.replace(r"^(\d+)\.0$", r"\1", regex=True)))
    # A year or a quarter among months is their total, not January.
    coarser = spelled.str.fullmatch(r"\d{4}(?:[ /-]?Q\d)?")
    spelled = spelled.mask(coarser & (coarser.mean() < 0.5), "")
    plain = _respelled(_with_centuries(spelled, TWO_DIGIT_YEAR))
    by_day, by_month = (_parse_in_order(plain, order) for order in (True, False))
    if spelled.str.fullmatch(r"\d\d[./-]\d\d[./-]\d\d").mean() > 0.5 and not (_sorted(by_day) or _sorted(by_month)):
        # 23-01-31 is a date either way round; only one reading puts the rows in order.
        by_year = _parse_in_order(_respelled(_with_centuries(spelled, r"^()(\d\d)")), False)
        if by_year.count() >= by_day.count() and _sorted(by_year):
            return by_year, day_first
    if by_day.equals(by_month):
        return by_day, day_first
    # One mistyped date settles nothing, and it takes many to overrule the order that was given.
    readable = max(by_day.count(), by_month.count())
    needed = 2 if day_first is None else max(OVERRULING_SHARE * readable, 1)
    if abs(by_day.count() - by_month.count()) >= min(needed, readable):
        day_first = bool(by_day.count() > by_month.count())
    elif day_first is None:
        day_first = _only_sensible_order(by_day.dropna(), by_month.dropna(), near)
    if day_first is None and plain.str.fullmatch(DOTTED).mean() > 0.5:
        day_first = True  # wherever dates are written with dots
    if day_first is None:
        example = dates[((by_day != by_month) & by_day.notna() & by_month.notna()).idxmax()]
        raise InputError(
            f"column {dates.name!r} holds dates such as {example!r} that could be day first or month first. "
            "Add --set data.day_first=true or --set data.day_first=false; in a workspace, set it in params.yaml."
        )
    return by_day if day_first else by_month, day_first


def _only_sensible_order(by_day: pd.Series, by_month: pd.Series, near: pd.Timestamp | None) -> bool | None:
    """Tell whether the day comes first, by which order spaces the dates evenly or adjoins the time `near`.

    Month starts, read the other way, are twelve days of each January.
    """
    if len(by_day) != len(by_month):
        return None
    gaps = [np.diff(np.unique(dates)) for dates in (by_day, by_month)]
    even = [len(gap) > 1 and gap.max() < EVEN_GAPS * gap.min() for gap in gaps]
    lumpy = [len(gap) > 1 and gap.max() > LUMPY_GAPS * gap.min() for gap in gaps]
    if (even[0] and lumpy[1]) or (even[1] and lumpy[0]):
        return bool(even[0])
    if near is not None:
        adjoins = [dates.min() - NEAR <= near <= dates.max() + NEAR for dates in (by_day, by_month)]
        return adjoins[0] if adjoins[0] != adjoins[1] else None
    return None


def _respelled(dates: pd.Series) -> pd.Series:
    for pattern, replacement in RESPELLINGS.items():
        dates = dates.str.replace(pattern, replacement, regex=True)
    return dates


def _with_centuries(dates: pd.Series, pattern: str) -> pd.Series:
    """Expand two-digit years, the pattern's second group, so that they run on from the widest gap among them."""
    years = np.unique(dates.str.extract(pattern)[1].dropna().astype(int))
    if not len(years):
        return dates
    first = int(years[np.diff(years, prepend=years[-1] - 100).argmax()])
    start = 2000 + first if 2000 + first + ((years - first) % 100).max() <= LAST_SHORT_YEAR else 1900 + first
    return dates.str.replace(pattern, lambda found: f"{found[1]}{start + (int(found[2]) - first) % 100}", regex=True)


def _sorted(dates: pd.Series) -> bool:
    return bool(dates.dropna().is_monotonic_increasing or dates.dropna().is_monotonic_decreasing)


def _parse_in_order(dates: pd.Series, day_first: bool) -> pd.Series:
    """Parse dates day first or month first. A column may mix spellings, so each shape gets its own layout."""
    parsed = _with_format(dates.where(dates.str.match(YEAR_FIRST) & ~dates.str.contains("Z|[+]|T.*-")), "ISO8601")
    parsed = parsed.fillna(_with_format(dates.where(dates.str.contains("-W")), "%G-W%V-%u"))
    rest = dates[parsed.isna()]
    shapes = rest.str.replace(r"\d", "9", regex=True).str.replace(r"[A-Za-z]", "a", regex=True)
    for shape in shapes.value_counts().index[:MOST_SHAPES]:
        alike = rest[shapes == shape]
        with warnings.catch_warnings(action="ignore"):
            guesses = [guess_datetime_format(date, dayfirst=day_first) for date in alike[:TRIES_FOR_A_SHAPE]]
        if layout := next((guess for guess in guesses if guess and "%Y" in guess and "%z" not in guess.lower()), None):
            parsed = parsed.fillna(_with_format(alike, _in_order(layout.replace("%B", "%b"), day_first)))
    return parsed


def _in_order(layout: str, day_first: bool) -> str:
    """Force day and month into one order. A layout that starts with the year always has the month next."""
    if "%d" not in layout or "%m" not in layout:
        return layout
    wanted = ("%d", "%m") if day_first and not layout.startswith("%Y") else ("%m", "%d")
    return layout.replace("%d", "{}").replace("%m", "{}").format(*wanted)


def _with_format(dates: pd.Series, layout: str) -> pd.Series:
    return pd.to_datetime(dates, format=layout, errors="coerce").dt.as_unit("us")
