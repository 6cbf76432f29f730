"""Stamps in one column or spread over several: a date and a time of day, or a year, a month and so on."""

import re
from dataclasses import replace

import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading.formats.header import plain_name
from tkcast.data.reading.numbers import SNIFFED_ROWS, located, plain_digits
from tkcast.data.reading.times.clock import DAY_SECONDS, HOUR_SECONDS, as_duration, marks_ends, seconds_of_day
from tkcast.data.reading.times.parse import Stamps, for_each_distinct, parse_stamps
from tkcast.errors import InputError

ENDING_NAME = r"(?:hour|interval|period)[ _-]?end(?:ing)?\b.*|he"
PERIODS = (48, 96, 288)
YEAR = r"(?i)\d{4}|fy ?\d+|\d{4}[/–-](?:\d\d|\d{4})"
PART_MARKS = {r"quarter|qtr": "Q", r"week|\bwk\b|\bkw\b": "W", r"period": "P", r"half": "H"}
CALENDAR_PARTS = ("year", "month", "day", "hour", "minute")


def read_stamps(parts: list[pd.Series], columns: DataParams, near: pd.Timestamp | None = None) -> Stamps:
    """Parse times from one column, from a date and a time of day, or from calendar parts."""
    named_ending = any(re.fullmatch(ENDING_NAME, plain_name(part.name)) for part in parts)
    if len(parts) > 1 and pd.api.types.is_datetime64_any_dtype(parts[0]) and all((p == 0).all() for p in parts[1:]):
        parts = parts[:1]  # as `merge.as_raw` leaves them
    if len(parts) > 1 and _are_years(_as_text(parts[0][:SNIFFED_ROWS]), parts[1]):
        parts = _from_calendar_parts(parts)
    if len(parts) == 3:
        parts = [parts[0], (_as_text(parts[1]) + ":" + _as_text(parts[2]).str.zfill(2)).rename(parts[1].name)]
    if len(parts) > 2:
        raise InputError("--time takes one column, a date and a time of day, or a year, a month, a day and so on.")
    found = parse_stamps(parts[0], columns.day_first, near, columns.time_labels)
    if len(parts) == 1:
        return replace(found, times=in_named_zone(found.times, parts[0], columns), ending=found.ending or named_ending)
    if count := columns.periods_a_day or periods_a_day(parts[1]):
        return Stamps(_with_period(found.times, parts[1], count, columns.timezone), found.day_first, False, count)
    seconds = time_of_day(parts[1])
    if found.times.hasnans:
        # A sheet may give each date once, beside its first hour.
        undated = seconds.notna() & (_as_text(parts[0]).fillna("") == "")
        found = Stamps(found.times.mask(undated, found.times.ffill()), found.day_first)
    if (unreadable := found.times.notna() & seconds.isna()).any():
        raise InputError(f"{located(parts[1], unreadable)}. Write an hour from 0 to 24, or a time such as 23:30.")
    times = _with_time_of_day(found.times, seconds, parts[1], columns.timezone)
    return Stamps(times, found.day_first, marks_ends(seconds) or named_ending)


def in_named_zone(times: pd.Series, column: pd.Series, columns: DataParams) -> pd.Series:
    """Read naive times as UTC, rather than in the user's zone, if their column's name says UTC or GMT."""
    named = re.search(r"(?<![a-z])(utc|gmt)(?![a-z+-])", plain_name(column.name))
    return times.dt.tz_localize("UTC") if named and columns.timezone and times.dt.tz is None else times


def time_of_day(column: pd.Series) -> pd.Series:
    """Parse a column of times of day as seconds, with NaN where a cell holds none."""
    if pd.api.types.is_timedelta64_dtype(column):
        return column.dt.total_seconds()

    def parse(text: pd.Series) -> pd.Series:
        if text.str.fullmatch(r"\d{3,4}").mean() > 0.5:
            text = text.str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", r"\1:\2", regex=True)
        # A spreadsheet's times of day may come with the first day of its calendar.
        text = text.str.replace(r"^1899-12-3[01][ T]", "", regex=True)
        return seconds_of_day(text.str.replace(r"^1900-01-01[ T]00:00(:00(\.0+)?)?$", "24:00", regex=True))

    return for_each_distinct(_as_text(column), parse)


def _are_years(text: pd.Series, within: pd.Series) -> bool:
    """Tell whether a column holds years. 2010-11 is one only beside a part of a year; beside a day it is November."""
    is_part = any(re.search(name, plain_name(within.name)) for name in [*PART_MARKS, "month"])
    return bool(text.str.fullmatch(YEAR if is_part else r"\d{4}").mean() > 0.5)


def _as_text(column: pd.Series) -> pd.Series:
    return plain_digits(column.astype("str").str.strip()).str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def _from_calendar_parts(parts: list[pd.Series]) -> list[pd.Series]:
    if len(parts) > len(CALENDAR_PARTS):
        raise InputError(f"--time takes at most these columns: {', '.join(CALENDAR_PARTS)}.")
    year, within, *rest = map(_as_text, parts)
    if mark := next((mark for name, mark in PART_MARKS.items() if re.search(name, plain_name(within.name))), None):
        # A period may name its own kind, as Q1 and Jan do.
        within = within.str.replace(r"(?i)^(?:week|wk|kw|period|quarter|qtr)? ?(\d+)$", rf"{mark}\1", regex=True)
    elif re.search("fiscal|fy", plain_name(year.name)) and "fiscal" not in plain_name(within.name):
        raise InputError(
            f"{year.name!r} is a fiscal year and {within.name!r} a calendar month, and nothing says when the year "
            "begins. Give the calendar year, or number the months from the year's start in a column `period`."
        )
    date = (year + "-" + within + "-" + rest[0] if rest else year + "-" + within).rename(year.name)
    return [date, *rest[1:]]


def periods_a_day(column: pd.Series) -> int | None:
    """Return the periods in a day, if a column numbers its half-hours, quarter-hours or five minutes from 1."""
    numbers = pd.to_numeric(_as_text(pd.Series(column.unique())), errors="coerce").dropna()
    if numbers.empty or numbers.min() != 1 or numbers.max() != numbers.nunique():
        return None
    return next((count for count in PERIODS if abs(numbers.max() - count) <= count // 24), None)


def _with_period(dates: pd.Series, column: pd.Series, count: int, zone: str | None) -> pd.Series:
    """Stamp each numbered period with its start. Periods count the time since midnight, whatever the clocks do."""
    number = pd.to_numeric(_as_text(column), errors="coerce")
    if (unreadable := dates.notna() & ~number.between(1, count + count // 24 * bool(zone))).any():
        remedy = "" if zone else " If that day has 25 hours, name the time zone with --timezone."
        raise InputError(f"{located(column, unreadable)}, which is not one of a day's {count} periods.{remedy}")
    if zone and dates.dt.tz is None:
        dates = dates.dt.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward")
    return dates + as_duration((number - 1) * DAY_SECONDS / count)


def _with_time_of_day(dates: pd.Series, seconds: pd.Series, column: pd.Series, zone: str | None) -> pd.Series:
    """Add times of day to dates. Markets number hours as they pass: to 25 when clocks go back, 23 when forward."""
    times, last = dates + as_duration(seconds), seconds.groupby(dates).transform("max")
    if zone is None or dates.dt.tz is not None:
        if dates.dt.tz is None and (extra := seconds > DAY_SECONDS).any():
            raise InputError(f"{located(column, extra)}: a day of 25 hours. Name the time zone with --timezone.")
        return times
    midnight, next_midnight = (
        (dates + pd.Timedelta(days=days)).dt.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward")
        for days in (0, 1)
    )
    length = (next_midnight - midnight).dt.total_seconds()
    numbered = (length != DAY_SECONDS) & (last == length) & (seconds.groupby(dates).transform("min") == HOUR_SECONDS)
    if (extra := (seconds > DAY_SECONDS) & (length <= DAY_SECONDS)).any():
        raise InputError(f"{located(column, extra)}, but that day has no 25th hour in {zone}. Check --timezone.")
    numbered |= last > DAY_SECONDS
    return times.mask(numbered, (midnight + as_duration(seconds)).dt.tz_convert(zone).dt.tz_localize(None))
