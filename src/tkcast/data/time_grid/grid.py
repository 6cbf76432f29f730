"""The regular time grid: each time's position under a rule, and each position's time."""

from datetime import date, datetime
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from tkcast.stored import Stored

SECOND = 1_000_000  # times are counted in microseconds
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
MONTH = round(30.4375 * DAY)
MONTHS_IN = {
    offsets.MonthBegin: 1,
    offsets.MonthEnd: 1,
    offsets.QuarterBegin: 3,
    offsets.QuarterEnd: 3,
    offsets.YearBegin: 12,
    offsets.YearEnd: 12,
}
MONDAY_TO_FRIDAY = "1111100"
# Rows closer than the first share of a step are finer than the grid, and beyond the second coarser. Between is jitter.
FINER_RATIO, COARSER_RATIO = 0.75, 1.5
# Clocks change at night, by this hour.
LAST_CLOCK_CHANGE_HOUR = 3
# For speed, this many stamps show at what point of a step or a day the rest lie.
FIRST_STAMPS = 1000
STEP_ZERO = pd.Timestamp("1970-01-01")
"""Where times are numbered steps, step n stands as the n-th day after this one."""


class TimeGrid(Stored):
    """A regular grid of times. Steps under a day run in absolute time; longer ones follow the local calendar."""

    freq: str
    anchor: datetime
    """Position 0: in UTC where the grid runs in absolute time, else on the wall clock."""
    zone: str | None
    """The zone that times are written in."""
    recorded_step: int
    """The usual distance between rows as they were recorded; less than `step` when resampling."""
    follows: str | None = None
    """The zone whose days these are, if times are written in another, or in UTC without saying so."""
    weekmask: str = MONDAY_TO_FRIDAY
    closed: list[date] = []
    closed_by: str | None = None
    """Where only working days count: their weekdays from Monday, their holidays, and the name of that calendar."""
    ending: bool = False
    """Whether a stamp marks the end of its interval."""
    events: bool = False
    """Whether rows are events to be added up, such as sales, rather than readings at a rate."""
    open_steps: list[int] = []
    """Where only opening hours count: which steps of a week, from the anchor, are on the grid."""
    numbered: bool = False
    """Whether times are numbered steps, which stand as days and have no calendar."""

    @cached_property
    def step(self) -> int:
        return nominal_step(to_offset(self.freq))

    @property
    def months(self) -> int:
        """The step in months, or 0 if it is not counted in months."""
        return 0 if self.step % MONTH else self.step // MONTH

    @property
    def absolute(self) -> bool:
        return self.step < DAY and self.zone is not None and not self.open_steps

    @property
    def steps_a_day(self) -> int:
        """The number of grid steps in a usual day; 1 where steps are longer."""
        return self._busiest_day if self.open_steps else max(DAY // self.step, 1)

    @property
    def working_days(self) -> bool:
        return self.freq in ("B", "C")

    @property
    def resamples(self) -> bool:
        return self.recorded_step < FINER_RATIO * self.step

    def positions(self, times: pd.DatetimeIndex) -> np.ndarray:
        """Return the grid step that each time belongs to, allowing for jitter."""
        return self._among_open(self._steps(times))

    def _steps(self, times: pd.DatetimeIndex) -> np.ndarray:
        """Return the step that each time belongs to, counting closed hours too."""
        stamps, anchor = self._plain(times), np.datetime64(self.anchor, "us")
        if self.months:
            months = (stamps.astype("M8[M]") - anchor.astype("M8[M]")).astype(np.int64)
            return -(-months // self.months) if self._at_month_end else months // self.months
        if self.working_days:
            days = np.busday_offset(stamps.astype("M8[D]"), 0, "backward", self.weekmask, self.closed)
            return np.busday_count(anchor.astype("M8[D]"), days, self.weekmask, self.closed)
        return ((stamps - anchor).astype(np.int64) + min(self.step, self.recorded_step) // 2) // self.step

    def place(self, times: pd.DatetimeIndex) -> np.ndarray:
        """Return the positions of rows as recorded. A reading stamped 24:00 belongs to the day that it ends."""
        return self._among_open(self._recorded_steps(times))

    def _recorded_steps(self, times: pd.DatetimeIndex) -> np.ndarray:
        if not (self.resamples and 1 < self.recorded_step <= DAY and len(times)):
            return self._steps(times)
        if self.ending and self.recorded_step < DAY:
            return self._steps(times - pd.Timedelta(microseconds=self.recorded_step)) + (self.step < DAY)
        # Readings stamped at half past must not be rounded into the next step, as jitter would be.
        sample = plain_times(in_followed_zone(times[:FIRST_STAMPS], self.follows), absolute=False).view(np.int64)
        phases, counts = np.unique(sample % self.recorded_step, return_counts=True)
        phase = int(phases[counts.argmax()]) if 2 * counts.max() > len(sample) else 0
        return self._steps(times - pd.Timedelta(microseconds=phase))

    def is_open(self, times: pd.DatetimeIndex) -> np.ndarray:
        """Mark the times that are on the grid, and not in a day or an hour that it skips."""
        if self.open_steps:
            return np.isin(self._recorded_steps(times) % self._week, self.open_steps)
        if not self.working_days:
            return np.ones(len(times), bool)
        stamps = self._plain(times) - np.timedelta64(int(self.ending and self.resamples), "us")
        return np.is_busday(stamps.astype("M8[D]"), self.weekmask, self.closed)

    def times(self, positions: np.ndarray) -> pd.DatetimeIndex:
        index = pd.DatetimeIndex(self._stamps(positions))
        if self.absolute:
            return index.tz_localize("UTC").tz_convert(self.zone)
        local = index.tz_localize(self.follows or self.zone, np.ones(len(index), bool), "shift_forward")
        return local.tz_convert(self.zone) if self.follows else local

    def time(self, position: int) -> pd.Timestamp:
        return self.times(np.array([position]))[0]

    def label(self, position: int) -> str:
        """Format a position for a message."""
        return step_label(self.time(position)) if self.numbered else str(self.time(position))

    def format_time(self, time: pd.Timestamp, layout: str = "%Y-%m-%d %H:%M") -> str:
        """Format a time in `layout`, or as its number where times are numbered steps."""
        return step_label(time) if self.numbered else f"{time:{layout}}"

    def as_written(self, table: pd.DataFrame) -> pd.DataFrame:
        """Turn numbered steps back into numbers, in a table for the user."""
        names = table.columns.intersection(["origin", "time"]) if self.numbered else []
        return table.assign(**{name: (table[name] - STEP_ZERO).dt.days for name in names})

    def beginnings(self, positions: np.ndarray) -> pd.DatetimeIndex:
        """Return when each step begins, on the local wall clock."""
        stamps = self._stamps(positions) - np.timedelta64(self.step * (self.ending and self.step < DAY), "us")
        if self._at_month_end:
            stamps = (stamps.astype("M8[M]") + 1 - self.months).astype("M8[us]")
        index = pd.DatetimeIndex(stamps)
        return index.tz_localize("UTC").tz_convert(self.zone).tz_localize(None) if self.absolute else index

    def durations(self, positions: np.ndarray) -> np.ndarray:
        """Return each step's true length: months differ, and so do days when the clocks change."""
        if self.step < DAY:
            return np.full(len(positions), self.step)
        start = self.beginnings(positions)
        end = start + pd.Timedelta(days=1) if self.working_days else self.beginnings(positions + 1)
        summer = np.ones(len(positions), bool)
        start, end = (edge.tz_localize(self.follows or self.zone, summer, "shift_forward") for edge in (start, end))
        return (end - start).as_unit("us").asi8

    def first_position_from(self, time: pd.Timestamp) -> int:
        """Return the first grid step at or after `time`, which is read as local if it has no zone."""
        if time.tz is None:
            time = time.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        else:
            time = time.tz_convert(self.zone) if self.zone else time.tz_localize(None)
        position = int(self.positions(pd.DatetimeIndex([time]))[0])
        return position + int(self.time(position) < time)

    def clock(self, positions: np.ndarray) -> np.ndarray:
        """Count steps on the local calendar, so `clock % period` is the same hour or weekday whatever was skipped."""
        anchor = np.datetime64(self.anchor, "us")
        if self.closed:
            return np.busday_count(anchor.astype("M8[D]"), self._stamps(positions).astype("M8[D]"), self.weekmask)
        if not self.absolute:
            return positions
        return (plain_times(self.times(positions), absolute=False) - anchor).astype(np.int64) // self.step

    @property
    def periods(self) -> list[int]:
        """The cycles that data at this rate usually has, in steps, shortest first."""
        if self.numbered:
            return []
        if self.open_steps:
            day, week = self._busiest_day, len(self.open_steps)
            alike = week % day == 0 and len({step % (self._week // 7) for step in self.open_steps}) == day
            return sorted({day, week} - {1}) if alike else [week]
        if self.months:
            cycles = [12 * MONTH]
        elif self.working_days:
            return [self.weekmask.count("1")]
        elif self.step in (7 * DAY, 14 * DAY, 28 * DAY):
            cycles = [364 * DAY]
        else:
            cycles = [DAY, 7 * DAY] if self.step >= MINUTE else [MINUTE, HOUR]
        return [cycle // self.step for cycle in cycles if cycle > self.step and cycle % self.step == 0]

    @property
    def _week(self) -> int:
        return 7 * DAY // self.step

    @cached_property
    def _busiest_day(self) -> int:
        """The number of open steps in the day that has the most."""
        return int(np.unique(self.beginnings(np.arange(len(self.open_steps))).day_of_week, return_counts=True)[1].max())

    def _among_open(self, steps: np.ndarray) -> np.ndarray:
        """Renumber steps so that only open ones count. A closed step belongs to the last open one before it."""
        if not self.open_steps:
            return steps
        weeks, phases = np.divmod(steps, self._week)
        return weeks * len(self.open_steps) + np.searchsorted(self.open_steps, phases, "right") - 1

    @property
    def _at_month_end(self) -> bool:
        return bool(self.months) and "E" in self.freq.partition("-")[0]

    def _plain(self, times: pd.DatetimeIndex) -> np.ndarray:
        return plain_times(in_followed_zone(times, self.follows), self.absolute)

    def _stamps(self, positions: np.ndarray) -> np.ndarray:
        """Return the time of each position, on the anchor's clock."""
        anchor = np.datetime64(self.anchor, "us")
        time_of_day = anchor - anchor.astype("M8[D]")
        if self.months:
            month = anchor.astype("M8[M]") + positions * self.months
            day = month.astype("M8[D]") + (30 if self._at_month_end else self.anchor.day - 1)
            return np.minimum(day, (month + 1).astype("M8[D]") - 1) + time_of_day
        if self.working_days:
            return (
                np.busday_offset(anchor.astype("M8[D]"), positions, "raise", self.weekmask, self.closed) + time_of_day
            )
        if self.open_steps:
            weeks, places = np.divmod(positions, len(self.open_steps))
            positions = weeks * self._week + np.array(self.open_steps)[places]
        return anchor + (positions * self.step).astype("m8[us]")


def step_label(time: pd.Timestamp) -> str:
    return f"step {(time - STEP_ZERO).days}"


def age_of(time: pd.Timestamp) -> str:
    """Say how long ago a time was. One without a zone is on this machine's clock."""
    age = pd.Timestamp.now(time.tz) - time
    return f"{age.days:,} days ago" if age.days > 1 else f"{age / pd.Timedelta(hours=1):.0f} hours ago"


def nominal_step(offset: offsets.BaseOffset) -> int:
    """Return an offset's length in microseconds, with months at their mean length."""
    if type(offset) in MONTHS_IN:
        return int(offset.n * MONTHS_IN[type(offset)] * MONTH)
    if isinstance(offset, offsets.Week):
        return int(offset.n * 7 * DAY)
    return DAY if isinstance(offset, offsets.BusinessDay) and offset.n == 1 else int(offset.nanos // 1000)


def in_followed_zone(times: pd.DatetimeIndex, zone: str | None) -> pd.DatetimeIndex:
    """Convert times to `zone`, if there is one. Those without a zone are taken as UTC."""
    return (times if times.tz else times.tz_localize("UTC")).tz_convert(zone) if zone else times


def plain_times(times: pd.DatetimeIndex, absolute: bool) -> np.ndarray:
    """Strip the zone from times, leaving UTC if `absolute`, and else the wall clock."""
    if times.tz is not None:
        times = times.tz_convert(None) if absolute else times.tz_localize(None)
    return times.to_numpy().astype("M8[us]", copy=False)
