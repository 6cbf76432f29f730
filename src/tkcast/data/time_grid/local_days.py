"""Local days on the grid, and the window that an issue time and a delay call for."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from tkcast.config.fields import duration
from tkcast.config.loading import changed
from tkcast.config.params import Params, WindowParams
from tkcast.data.time_grid.grid import DAY, TimeGrid
from tkcast.errors import InputError

ONE_DAY = timedelta(days=1)


def with_lead(params: Params, grid: TimeGrid) -> Params:
    """Set the gap and horizon that reach tomorrow from the issue time, if any, whatever the clocks do on the way."""
    window = params.window
    if not window.issue_time:
        return params
    check_days(grid)
    if grid.zone is None:
        raise InputError("an issue time needs a time zone. Name it with --timezone, or data.timezone in params.yaml.")
    if grid.open_steps:
        # Closed hours are no steps, so the distance differs from day to day.
        days = days_within(grid, range(2 * len(grid.open_steps)))
        origins = {day: usual_origin(grid, day, window.model_copy(update={"gap": 0})) for day in days}
        gap = min(own.start - origins[day] - 1 for day, own in days.items())
        lead = max(own.stop - origins[day] - 1 for day, own in days.items())
        return changed(params, {"window.gap": gap, "window.horizon": lead - gap})
    until_tomorrow = _steps(ONE_DAY - duration(window.issue_time) + delay_of(window), grid)
    year = pd.date_range(grid.time(0), periods=12, freq="30D")
    shift = np.ptp(year.tz_localize(None) - year.tz_convert(None)) if grid.absolute else timedelta(0)
    gap = max(until_tomorrow - _steps(shift, grid), 0)
    lead = until_tomorrow + _steps(shift, grid) + DAY // grid.step
    return changed(params, {"window.gap": gap, "window.horizon": lead - gap})


def check_days(grid: TimeGrid) -> None:
    """Refuse a grid on which a whole day cannot be forecast."""
    if grid.numbered:
        raise InputError("a day cannot be forecast where times are numbered steps. Give a horizon.")
    if DAY % grid.step:
        raise InputError(f"a day cannot be forecast in steps of {grid.freq!r}. Use steps that divide it, or days.")


def day_positions(grid: TimeGrid, day: date) -> range:
    """Return the positions of a local day; none for a day that the grid skips."""
    positions, beginnings = _positions_around(grid, pd.Timestamp(day))
    own = positions[beginnings.normalize() == pd.Timestamp(day)]
    return range(int(own[0]), int(own[-1]) + 1) if len(own) else range(0)


def deadline_for(day: date, window: WindowParams, zone: str | None) -> pd.Timestamp:
    """Return when a day's forecast is due: at the issue time on the day before, or else as the day begins."""
    wall = pd.Timestamp(day) - ONE_DAY + (duration(window.issue_time) if window.issue_time else ONE_DAY)
    return wall.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")


def usual_origin(grid: TimeGrid, day: date, window: WindowParams) -> int:
    """Return the last step whose reading has come by the day's deadline, if the data is no later than usual."""
    latest = day_positions(grid, day).start - window.gap - 1
    if not window.issue_time:
        return latest
    known_until = pd.Timestamp(day) - ONE_DAY + duration(window.issue_time) - delay_of(window)
    positions, beginnings = _positions_around(grid, known_until)
    beginnings = beginnings.normalize() if grid.step == DAY else beginnings
    return min(int(positions[beginnings + pd.Timedelta(microseconds=grid.step) <= known_until].max()), latest)


def days_within(grid: TimeGrid, stretch: range) -> dict[date, range]:
    """Return the whole days within `stretch`, each with its positions."""
    first, last = grid.beginnings(np.array([stretch.start, stretch.stop - 1]))
    days = {day: day_positions(grid, day) for day in pd.date_range(first.date(), last.date()).date}
    return {day: own for day, own in days.items() if own and own.start >= stretch.start and own.stop <= stretch.stop}


def settling_steps(settling: str | None, grid: TimeGrid) -> int:
    """Convert the time for which readings stay provisional to grid steps."""
    steps = _steps(duration(settling), grid) if settling else 0
    return -(-steps * grid.steps_a_day // max(DAY // grid.step, 1))


def delay_of(window: WindowParams) -> timedelta:
    """Return how far readings lag the issue time. By default they run to the midnight before it."""
    return duration(window.delay or window.issue_time or "0h")


def _steps(span: timedelta, grid: TimeGrid) -> int:
    return -(-(span // timedelta(microseconds=1)) // grid.step)


def _positions_around(grid: TimeGrid, wall: pd.Timestamp) -> tuple[np.ndarray, pd.DatetimeIndex]:
    reach = 2 * DAY // grid.step + 2
    positions = grid.first_position_from(wall) + np.arange(-reach, reach)
    return positions, grid.beginnings(positions)
