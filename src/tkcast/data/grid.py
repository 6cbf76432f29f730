"""The regular time grid: which rule the stamps follow, and each stamp's position under it."""

from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from tkcast.errors import InputError
from tkcast.stored import Stored

SECOND = 1_000_000  # times are counted in microseconds
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
MONTH = round(30.4375 * DAY)
LONGEST_STEP = 1200 * MONTH
MONTHS_IN = {
    offsets.MonthBegin: 1,
    offsets.MonthEnd: 1,
    offsets.QuarterBegin: 3,
    offsets.QuarterEnd: 3,
    offsets.YearBegin: 12,
    offsets.YearEnd: 12,
}
USUAL_STEPS = np.array(
    [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
)
SPELLINGS = {"H": "h", "T": "min", "S": "s", "M": "MS", "Q": "QS", "Y": "YS", "d": "D", "w": "W", "b": "B"}


class TimeGrid(Stored):
    """Steps under a day run in absolute time; longer ones follow the local calendar."""

    freq: str
    anchor: datetime
    """Position 0: in UTC where the grid runs in absolute time, else on the wall clock."""
    zone: str | None
    recorded_step: int
    """The usual distance between rows as they were recorded; less than `step` when resampling."""

    @cached_property
    def step(self) -> int:
        return _nominal_step(to_offset(self.freq))

    @property
    def months(self) -> int:
        """The step in months, or 0 if it is not counted in months."""
        return 0 if self.step % MONTH else self.step // MONTH

    @property
    def absolute(self) -> bool:
        return self.step < DAY and self.zone is not None

    def positions(self, times: pd.DatetimeIndex) -> np.ndarray:
        """The grid step that each time belongs to, allowing for jitter."""
        stamps, anchor = _plain(times, self.absolute), np.datetime64(self.anchor, "us")
        if self.months:
            return (stamps.astype("M8[M]") - anchor.astype("M8[M]")).astype(np.int64) // self.months
        if self.freq == "B":
            days = np.busday_offset(stamps.astype("M8[D]"), 0, roll="backward")
            return np.busday_count(anchor.astype("M8[D]"), days)
        return ((stamps - anchor).astype(np.int64) + min(self.step, self.recorded_step) // 2) // self.step

    def times(self, positions: np.ndarray) -> pd.DatetimeIndex:
        anchor = np.datetime64(self.anchor, "us")
        time_of_day = anchor - anchor.astype("M8[D]")
        if self.months:
            month = anchor.astype("M8[M]") + positions * self.months
            last_day = (month + 1).astype("M8[D]") - 1
            day = month.astype("M8[D]") + (30 if "E" in self.freq.partition("-")[0] else self.anchor.day - 1)
            stamps = np.minimum(day, last_day) + time_of_day
        elif self.freq == "B":
            stamps = np.busday_offset(anchor.astype("M8[D]"), positions) + time_of_day
        else:
            stamps = anchor + (positions * self.step).astype("m8[us]")
        index = pd.DatetimeIndex(stamps)
        if self.absolute:
            return index.tz_localize("UTC").tz_convert(self.zone)
        return index.tz_localize(self.zone, ambiguous=np.ones(len(index), bool), nonexistent="shift_forward")

    def time(self, position: int) -> pd.Timestamp:
        return self.times(np.array([position]))[0]

    def first_position_from(self, time: pd.Timestamp) -> int:
        """The first grid step at or after `time`, which is read as local if it has no zone."""
        if time.tz is None:
            time = time.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        else:
            time = time.tz_convert(self.zone) if self.zone else time.tz_localize(None)
        position = int(self.positions(pd.DatetimeIndex([time]))[0])
        return position + int(self.time(position) < time)

    def clock(self, positions: np.ndarray) -> np.ndarray:
        """Steps on the local wall clock, so that `clock % period` is the same hour on both sides of summer time."""
        if not self.absolute:
            return positions
        wall = _plain(self.times(positions), absolute=False)
        return (wall - np.datetime64(self.anchor, "us")).astype(np.int64) // self.step

    @property
    def periods(self) -> list[int]:
        """The cycles that data at this rate usually has, in steps, shortest first."""
        if self.months:
            cycles = [12 * MONTH]
        elif self.freq == "B":
            return [5]
        elif self.step == 7 * DAY:
            return [52]
        else:
            cycles = [DAY, 7 * DAY] if self.step >= MINUTE else [MINUTE, HOUR]
        return [cycle // self.step for cycle in cycles if cycle > self.step and cycle % self.step == 0]


def infer_grid(times: pd.DatetimeIndex, series: np.ndarray, freq: str | None) -> TimeGrid:
    recorded = usual_step(times, series)
    if recorded is None and freq is None:
        raise InputError("too few rows: no series has two different times. Add rows, or check --time.")
    wall = times.tz_localize(None)
    offset = _parse_freq(freq) if freq else _offset_for(recorded or 0, wall)
    step = _nominal_step(offset)
    recorded = recorded or step
    zone = None if times.tz is None else _zone_name(times)
    if type(offset) in MONTHS_IN or isinstance(offset, offsets.BusinessDay):
        anchor = wall.min()
        if recorded < 0.9 * step or not offset.is_on_offset(anchor):
            anchor = offset.rollback(anchor.normalize()) if freq else anchor.replace(day=wall.day.min())
    elif recorded < 0.9 * step:
        midnight = times.min().normalize()
        first = offset.rollback(midnight) if isinstance(offset, offsets.Week) else midnight
        anchor = pd.Timestamp(_plain(pd.DatetimeIndex([first]), step < DAY)[0])
    else:
        anchor = _usual_phase(_plain(times, step < DAY), step)
    return TimeGrid(freq=offset.freqstr, anchor=anchor.to_pydatetime(), zone=zone, recorded_step=recorded)


def usual_step(times: pd.DatetimeIndex, series: np.ndarray) -> int | None:
    """The commonest distance between a series' rows; the nearest round one if the stamps are jittered."""
    stamps = _plain(times, absolute=True).astype(np.int64)
    order = np.lexsort((stamps, series))
    distances = np.diff(stamps[order])[np.diff(series[order]) == 0]
    distances = distances[distances > 0]
    if not len(distances):
        return None
    steps, counts = np.unique(distances, return_counts=True)
    commonest = int(steps[counts.argmax()])
    nearest = int(USUAL_STEPS[np.abs(np.log(USUAL_STEPS / np.median(distances))).argmin()])
    jittered = counts.max() < 0.4 * len(distances) and abs(np.median(distances) / nearest - 1) < 0.1
    return nearest if jittered else commonest


def _zone_name(times: pd.DatetimeIndex) -> str:
    try:
        times[:1].tz_convert(str(times.tz))
    except (KeyError, ValueError):
        raise InputError(
            "the times have a zone without a standard name. Set data.timezone, such as Europe/Berlin."
        ) from None
    return str(times.tz)


def _offset_for(step: int, wall: pd.DatetimeIndex) -> offsets.BaseOffset:
    months = round(step / MONTH)
    # Stamps on a month's first or last working day wander by a few days.
    if months and abs(step - months * MONTH) < 4 * DAY and np.ptp(wall.day) <= 6:
        at_end = wall.is_month_end.all() or (wall.day.min() >= 25 and wall.day.nunique() > 1)
        edge, month = "E" if at_end else "S", wall.min().month_name()[:3].upper()
        return to_offset({3: f"Q{edge}-{month}", 12: f"Y{edge}-{month}"}.get(months, f"{months}M{edge}"))
    if step == DAY and wall.nunique() > 10 and (wall.day_of_week < 5).all():
        return offsets.BusinessDay()
    if step % (7 * DAY) == 0:
        return offsets.Week(step // (7 * DAY), weekday=int(np.bincount(wall.day_of_week).argmax()))
    return offsets.Day(step // DAY) if step % DAY == 0 else to_offset(pd.Timedelta(microseconds=step))


def _parse_freq(freq: str) -> offsets.BaseOffset:
    unit = freq.strip().lstrip("0123456789")
    try:
        offset = to_offset(freq.strip().removesuffix(unit) + SPELLINGS.get(unit, unit))
        if 0 < _nominal_step(offset) <= LONGEST_STEP:
            return offset
    except (ValueError, OverflowError):
        pass
    raise InputError(f"data.freq cannot be {freq!r}. Give a step such as 15min, h, D, B, W-MON or MS.")


def _nominal_step(offset: offsets.BaseOffset) -> int:
    if type(offset) in MONTHS_IN:
        return int(offset.n * MONTHS_IN[type(offset)] * MONTH)
    if isinstance(offset, offsets.Week):
        return int(offset.n * 7 * DAY)
    return DAY if offset == offsets.BusinessDay() else int(offset.nanos // 1000)


def _usual_phase(stamps: np.ndarray, step: int) -> pd.Timestamp:
    """The grid time nearest the first stamp, at the place within a step where most stamps lie."""
    counted = stamps.astype(np.int64)
    phases, counts = np.unique(counted % step, return_counts=True)
    phase = int(phases[counts.argmax()]) if counts.max() >= 0.3 * len(stamps) else 0
    return pd.Timestamp((int(counted.min()) - phase + step // 2) // step * step + phase, unit="us")


def _plain(times: pd.DatetimeIndex, absolute: bool) -> np.ndarray:
    if times.tz is not None:
        times = times.tz_convert(None) if absolute else times.tz_localize(None)
    return times.to_numpy().astype("M8[us]")
