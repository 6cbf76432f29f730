"""Which rule a table's stamps follow."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from tkcast.config.params import DataParams
from tkcast.data.time_grid.grid import (
    DAY,
    FINER_RATIO,
    HOUR,
    MINUTE,
    MONTH,
    MONTHS_IN,
    SECOND,
    TimeGrid,
    in_followed_zone,
    nominal_step,
    plain_times,
)
from tkcast.data.time_grid.opening_hours import in_opening_hours
from tkcast.data.time_grid.working_days import on_working_days
from tkcast.data.time_grid.zones import followed_zone
from tkcast.errors import InputError

# A century, which keeps the arithmetic of times from overflowing.
LONGEST_STEP = 1200 * MONTH
USUAL_STEPS = np.array(
    [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
)
SPELLINGS = {
    "s": "s|sec|seconds?",
    "min": "t|mins?|minutes?",
    "h": "h|hr|hours?|hourly",
    "D": "d|days?|daily",
    "B": "b",
    "W-MON": "w|weeks?|weekly",
    "MS": "m|months?|monthly",
    "QS": "q|quarters?|quarterly",
    "YS": "y|a|years?|yearly|annual",
}
# The commonest distance between rows is the step if it has this share of them.
COMMONEST_SHARE = 0.4
# Sparse rows keep to a step if this share of the distances are multiples of it, and the median is at most this many.
MULTIPLES_SHARE, MOST_STEPS_APART = 0.9, 20
# A jittered step is guessed from this quantile of the distances, below the median since absent rows lengthen them.
JITTER_QUANTILE = 0.35
# It holds if the first share of the distances lie near its multiples, and less than the second are under half a step.
NEAR_SHARE, TOO_CLOSE_SHARE = 0.65, 0.05
# In days: how far a monthly step may be from a mean month, and its stamps' dates from each other.
MONTH_LEEWAY, DATE_LEEWAY = 4, 6
# Stamps that wander from this date on stand for month ends.
MONTH_END_FROM = 25
# The stamps that are sampled for their phase. They are jittered if less than this share have the commonest one.
PHASE_SAMPLE, SAME_PHASE_SHARE = 100_003, 0.3
# Jittered stamps that centre within this share of a step from its start belong there, and else at its middle.
NEAR_START = 0.3
SPACING_SAMPLE = 2_000_000


@dataclass(frozen=True)
class Spacing:
    step: int
    """The usual distance between a series' rows; the nearest round one if the stamps are jittered."""
    regular: bool

    def on_grid_of(self, step: int, *, adding: bool = False) -> int:
        """Return TimeGrid.recorded_step for a grid of `step`. Irregular finer rows are floored, not rounded."""
        return self.step if self.regular else step if 2 * self.step > step and not adding else 1


def infer_grid(times: pd.DatetimeIndex, series: np.ndarray, has_target: np.ndarray, columns: DataParams) -> TimeGrid:
    spacing = find_spacing(times, series)
    if spacing is None and not columns.freq:
        raise InputError("too few rows: no series has two different times. Add rows, or check --time.")
    if spacing and not spacing.regular and not columns.freq:
        raise irregular_times(times)
    if spacing and not columns.freq and _on_some_weekdays(times, spacing):
        spacing = Spacing(DAY, regular=True)
    zone = None if times.tz is None else _zone_name(times)
    follows = followed_zone(pd.Series(times.unique())) if spacing and spacing.step >= DAY - HOUR else None
    local = in_followed_zone(times, follows)
    numbered = columns.time_labels == "steps"
    if columns.freq:
        offset = parse_freq(columns.freq)
    else:
        assert spacing is not None
        offset = offsets.Day(spacing.step // DAY) if numbered else _offset_for(spacing.step, local)
    step = nominal_step(offset)
    recorded = spacing.on_grid_of(step, adding=columns.adds_rows) if spacing else step
    anchor = _anchor(local, offset, finer=recorded < FINER_RATIO * step, given=bool(columns.freq))
    if isinstance(offset, offsets.Week):
        offset = offsets.Week(offset.n, weekday=anchor.day_of_week)
    grid = TimeGrid(
        freq=offset.freqstr,
        anchor=anchor.to_pydatetime(),
        zone=zone,
        recorded_step=recorded,
        follows=follows,
        ending=bool(columns.hour_ending),
        numbered=numbered,
    )
    if numbered:
        return grid
    if grid.working_days or (step == DAY and not columns.freq):
        return on_working_days(grid, times[has_target], columns.holidays)
    # Where rows are added up, a closed hour has a sum like any other.
    return grid if columns.adds_rows else in_opening_hours(grid, times[has_target])


def _on_some_weekdays(times: pd.DatetimeIndex, spacing: Spacing) -> bool:
    """Tell whether rows a few days apart keep to weekdays, as a market's do, and not to a step of that many days."""
    return (
        DAY < spacing.step < 7 * DAY and spacing.step % DAY == 0 and times.day_of_week.nunique() < 7 < times.nunique()
    )


def irregular_times(times: pd.DatetimeIndex) -> InputError:
    """Build the error for times that follow no regular step."""
    return InputError(
        f"the times, such as {times[0]} and {times[1]}, follow no regular step. Write them as 2024-01-31 if those "
        "are misread, or give the step with --freq. Add --aggregate sum if the rows are events, such as sales."
    )


def find_spacing(times: pd.DatetimeIndex, series: np.ndarray) -> Spacing | None:
    """Find the usual distance between a series' rows, or None if no series has two different times."""
    # The step shows in a part of the series as well as in all.
    if (every := len(series) // SPACING_SAMPLE) > 1 and (is_kept := series % every == 0).sum() >= SPACING_SAMPLE / 2:
        times, series = times[is_kept], series[is_kept]
    stamps, order = plain_times(times, absolute=True).view(np.int64), np.argsort(series, kind="stable")
    within = np.diff(series[order]) == 0
    if ((distances := np.diff(stamps[order])[within]) < 0).any():
        distances = np.diff(stamps[np.lexsort((stamps, series))])[within]
    distances = distances[distances > 0]
    if not len(distances):
        return None
    steps, counts = np.unique(distances, return_counts=True)
    commonest, median = int(steps[counts.argmax()]), int(steps[np.searchsorted(counts.cumsum(), len(distances) / 2)])

    def share_near_multiples(step: int, tolerance: float) -> float:
        return float(
            counts[np.abs(steps - np.maximum(np.round(steps / step), 1) * step) <= tolerance].sum() / counts.sum()
        )

    if counts.max() >= COMMONEST_SHARE * len(distances) or commonest >= 28 * DAY:
        return Spacing(commonest, regular=True)
    # Rows for only some steps, as of a product that seldom sells.
    for step in [commonest, *USUAL_STEPS[::-1]]:
        if (
            share_near_multiples(step, 0) > MULTIPLES_SHARE
            and median <= MOST_STEPS_APART * step
            and (steps == step).any()
        ):
            return Spacing(int(step), regular=True)
    lower = steps[np.searchsorted(counts.cumsum(), JITTER_QUANTILE * len(distances))]
    nearest = int(USUAL_STEPS[np.abs(np.log(USUAL_STEPS / lower)).argmin()])
    if share_near_multiples(nearest, nearest / 4) > NEAR_SHARE and np.mean(distances < nearest / 2) < TOO_CLOSE_SHARE:
        return Spacing(nearest, regular=True)
    return Spacing(median, regular=False)


def _anchor(times: pd.DatetimeIndex, offset: offsets.BaseOffset, *, finer: bool, given: bool) -> pd.Timestamp:
    step = nominal_step(offset)
    if type(offset) in MONTHS_IN:
        wall = times.tz_localize(None)
        if not finer and offset.is_on_offset(wall.min()):
            return wall.min()
        return offset.rollback(wall.min().normalize()) if given else wall.min().replace(day=wall.day.min())
    if finer:
        midnight = times.min().normalize()
        first = offset.rollback(midnight) if isinstance(offset, offsets.Week) else midnight
        return pd.Timestamp(plain_times(pd.DatetimeIndex([first]), step < DAY)[0])
    return _usual_phase(plain_times(times, step < DAY), step)


def _zone_name(times: pd.DatetimeIndex) -> str:
    try:
        times[:1].tz_convert(str(times.tz))
    except (KeyError, ValueError):
        raise InputError(
            "the times have a zone without a standard name. Set data.timezone, such as Europe/Berlin."
        ) from None
    return str(times.tz)


def _offset_for(step: int, times: pd.DatetimeIndex) -> offsets.BaseOffset:
    months = round(step / MONTH)
    # Stamps on a month's first or last working day wander by a few days.
    if months and abs(step - months * MONTH) < MONTH_LEEWAY * DAY and np.ptp(times.day) <= DATE_LEEWAY:
        at_end = times.is_month_end.all() or (times.day.min() >= MONTH_END_FROM and times.day.nunique() > 1)
        edge, month = "E" if at_end else "S", times.min().month_name()[:3].upper()
        return to_offset({3: f"Q{edge}-{month}", 12: f"Y{edge}-{month}"}.get(months, f"{months}M{edge}"))
    if step % (7 * DAY) == 0:
        return offsets.Week(step // (7 * DAY))
    return offsets.Day(step // DAY) if step % DAY == 0 else to_offset(pd.Timedelta(microseconds=step))


def parse_freq(freq: str) -> offsets.BaseOffset:
    unit = freq.strip().lstrip("0123456789 ")
    count = freq.strip().removesuffix(unit).strip()
    # 15m is a quarter of an hour to most people, and 1M a month.
    unit = "min" if unit == "m" and count else unit
    spelled = next((alias for alias, words in SPELLINGS.items() if re.fullmatch(words, unit.lower())), unit)
    for attempt in (spelled, spelled.upper()):
        try:
            offset = to_offset(count + attempt)
            if 0 < nominal_step(offset) <= LONGEST_STEP and not isinstance(offset, offsets.CustomBusinessDay):
                return offset
        except (ValueError, OverflowError):
            pass
    raise InputError(f"data.freq cannot be {freq!r}. Give a step such as 15min, h, D, B, W-MON or MS.")


def _usual_phase(stamps: np.ndarray, step: int) -> pd.Timestamp:
    """Return the grid time nearest the first stamp, at the place within a step where most stamps lie."""
    counted = stamps.view(np.int64)
    sample = counted[:: max(len(counted) // PHASE_SAMPLE, 1)] % step
    phases, counts = np.unique(sample, return_counts=True)
    phase = int(phases[counts.argmax()])
    if counts.max() < SAME_PHASE_SHARE * len(sample):
        # Jittered stamps centre on a round time, which need not be the step's start: a daily reading at about nine.
        centre = np.angle(np.exp(2j * np.pi * sample / step).mean()) / (2 * np.pi) * step
        rounding = HOUR if step >= DAY else step if abs(centre) < NEAR_START * step else step // 2
        phase = round(centre / rounding) * rounding % step
    return pd.Timestamp((int(counted.min()) - phase + step // 2) // step * step + phase, unit="us")
