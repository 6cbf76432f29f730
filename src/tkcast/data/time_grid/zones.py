"""Time zones: putting wall-clock times in one, and finding the one that stamps follow."""

from collections.abc import Iterator
from datetime import timedelta, timezone, tzinfo
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from tkcast.data.time_grid.grid import FIRST_STAMPS

HOUR, TICK = pd.Timedelta(hours=1), pd.Timedelta(microseconds=1)
ABBREVIATIONS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2}
ABBREVIATIONS |= {"EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
ABBREVIATIONS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
OFFSET = rf"(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|{'|'.join(ABBREVIATIONS)}"
# Many zones keep the same clock. These lend it their name.
BEST_KNOWN = [
    *(f"Europe/{city}" for city in ("Berlin", "London", "Athens")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles")),
    *("Australia/Sydney", "Pacific/Auckland"),
]
# Every zone is tried, so each on only this many stamps.
MOST_PROBES = 400


def offset_seconds(offset: str) -> float:
    """Convert a text that matches OFFSET to seconds ahead of UTC."""
    if offset.upper() in ABBREVIATIONS:
        return 3600 * ABBREVIATIONS[offset.upper()]
    sign, digits = (-1 if "-" in offset else 1), offset.upper().lstrip("UTCGM+-").replace(":", "")
    hours, minutes = (digits, "0") if len(digits) <= 2 else (digits[:-2], digits[-2:])
    return sign * (3600 * int(hours) + 60 * int(minutes)) if int(hours) < 24 else np.nan


def with_offsets(wall: pd.Series, offsets: pd.Series) -> pd.Series:
    """Join wall times and offsets. Offsets that change with summer time give a zone that changes then, or UTC."""
    instants = (wall - offsets).dt.tz_localize("UTC")
    if (distinct := offsets[wall.notna()].dropna().unique()).size == 1:
        return instants.dt.tz_convert(timezone(timedelta(seconds=distinct[0].total_seconds())))
    probes = _around_changes(instants, offsets)
    expected = pd.DatetimeIndex(wall[probes])
    fitting = (zone for zone, local in _in_each_zone(instants[probes]) if local.equals(expected))
    return instants.dt.tz_convert(next(fitting, "UTC"))


def followed_zone(times: pd.Series) -> str | None:
    """Find the zone in which days stamped in UTC, now at 23:00 and now at 22:00, keep to one time."""
    if not _alternates(times):
        return None
    instants = _as_instants(times)
    probes = instants[_around_changes(instants, _time_of_day(times))]
    steady = {zone: local[0] for zone, local in _in_each_zone(probes) if (local - local.normalize()).nunique() == 1}
    return min(steady, key=lambda zone: steady[zone] != steady[zone].normalize(), default=None)


def localise(times: pd.Series, zone: str, series: pd.Series) -> pd.Series:
    """Put times in `zone`. The order of the rows tells the two halves of a repeated hour apart."""
    if times.dt.tz is not None:
        return times.dt.tz_convert(zone)
    if _alternates(times) and _time_of_day(from_utc := _as_instants(times).dt.tz_convert(zone)).nunique() == 1:
        return from_utc
    local = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward")
    # Stamps at the ends of their intervals repeat 02:00, which by the clock comes only once.
    doubtful = local.isna() | (times - TICK).dt.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    if not doubtful.any():
        return local
    newest_first = (times.diff() < pd.Timedelta(0)).mean() > 0.5
    rows = pd.DataFrame({"series": series[doubtful], "time": times[doubtful]})
    repeats = rows.duplicated(keep="last" if newest_first else "first")
    placed = rows["time"].dt.tz_localize(zone, ambiguous=~repeats.to_numpy(), nonexistent="shift_forward")
    taken = pd.MultiIndex.from_arrays([rows["series"], placed])
    free = ~pd.MultiIndex.from_arrays([rows["series"], placed - HOUR]).isin(taken)
    first_end = local[doubtful].notna() & rows.duplicated(keep=False) & ~repeats & free
    local[doubtful] = placed.mask(first_end, placed - HOUR)
    return local


def issued_in(issued: pd.Series, zone: str | tzinfo) -> pd.Series:
    """Put issue times in `zone`. In a repeated hour they take the second pass, so that nothing is known too soon."""
    return issued.dt.tz_convert(zone) if issued.dt.tz else issued.dt.tz_localize(zone, False, "shift_forward")


def _alternates(times: pd.Series) -> bool:
    """Tell whether the stamps have just two times of day, an hour apart."""
    if _time_of_day(times.iloc[:FIRST_STAMPS]).nunique() > 2:
        return False
    found = _time_of_day(times).dropna().unique()
    return len(found) == 2 and abs(found[0] - found[1]) in (HOUR, 23 * HOUR)


def _time_of_day(times: pd.Series) -> pd.Series:
    wall = times.dt.tz_localize(None)
    return wall - wall.dt.normalize()


def _as_instants(times: pd.Series) -> pd.Series:
    return times if times.dt.tz else times.dt.tz_localize("UTC")


def _around_changes(instants: pd.Series, marks: pd.Series) -> pd.Index:
    """Return the first and last row of each run of one mark, in time order."""
    marks = marks[instants.dropna().drop_duplicates().sort_values().index]
    return marks.index[(marks != marks.shift()) | (marks != marks.shift(-1))][-MOST_PROBES:]


def _in_each_zone(instants: pd.Series) -> Iterator[tuple[str, pd.DatetimeIndex]]:
    others = sorted(name for name in available_timezones() if "/" in name and name not in BEST_KNOWN)
    index = pd.DatetimeIndex(instants)
    return ((zone, index.tz_convert(zone).tz_localize(None)) for zone in [*BEST_KNOWN, *others])
