"""Which readings cannot be trusted, and from which origin on that is known.

A placeholder shows at once, a stuck meter only after a few readings, and what goes on for weeks is how the series now
behaves. So each verdict holds for a stretch of origins, and depends on no reading after them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tkcast.data.quality.norms import FEWEST_STUCK, Days, Norms, is_at_a_limit
from tkcast.data.quality.peaks import are_real_peaks
from tkcast.data.quality.readings import Readings
from tkcast.data.quality.value_range import MEASURED_REPEATS
from tkcast.data.reading.placeholders import HUGE, TIMES_THE_LARGEST, is_code
from tkcast.data.series.counts import SMALL
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY, TimeGrid

KINDS = ("", "placeholder", "out of scale", "stuck", "noise", "unconfirmed")
PLACEHOLDER, OUT_OF_SCALE, STUCK, NOISE, UNCONFIRMED = range(1, len(KINDS))
# In place of a row or a number of steps: never.
FOR_GOOD = np.iinfo(np.int32).max
# In days: what goes on for longer is believed. A live meter hardly ever stands still at a value other than 0.
LONGEST_FAULT, LONGEST_STUCK = 14, 56
# This many readings in a row are more than a passing glitch.
FEWEST_TO_LAST = 3
# Out of scale, in times the largest value so far: for a steady series within a day, for any at once, and at most. A
# series with peaks gets more room than a steady one.
FEWEST_TIMES, TIMES_AT_ONCE, MOST_TIMES = 5, 50, 1000
# In the same unit. No real peak is as high as a change from kilowatts to watts.
HIGHEST_PEAK = 200
# A leap that lands a whole range beyond the range, or at under this share of its lowest value, awaits more readings.
DROPOUT = 0.25
MOST_LISTED = 5  # in a message
LISTED = ["series", "target", "kind", "values", "first", "last", "example"]


@dataclass(frozen=True)
class Faults:
    """The verdict on each reading, in arrays [row, target]. Times are in steps after the reading."""

    kind: np.ndarray
    since: np.ndarray
    until: np.ndarray
    """A fault is masked for origins from the first up to the second."""
    held: np.ndarray
    """A reading that awaits confirmation is masked for origins before this."""
    blank: np.ndarray
    """Placeholders that show at once, and so are as good as no reading."""

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Faults":
        since, until, held = (np.zeros(shape, np.int32) for _ in range(3))
        return cls(np.zeros(shape, np.int8), since, until, held, np.zeros(shape, bool))

    @classmethod
    def joined(cls, parts: list["Faults"]) -> "Faults":
        return (
            parts[0]
            if len(parts) == 1
            else cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))
        )

    @property
    def untrusted(self) -> np.ndarray:
        """The readings that are still masked as of the last one."""
        return self.untrusted_at(...)

    def untrusted_at(self, cells: Any) -> np.ndarray:
        return (self.until[cells] == FOR_GOOD) | (self.held[cells] == FOR_GOOD)

    @property
    def ever(self) -> np.ndarray:
        """The readings that are masked for any origin."""
        return (self.until > self.since) | (self.held > 0)

    @property
    def at_once(self) -> np.ndarray:
        """The readings that are masked as they arrive."""
        return is_masked(0, self.since, self.until, self.held)

    def mark(self, readings: Readings, found: np.ndarray, kind: int, known: np.ndarray, believed: np.ndarray) -> None:
        """Record the `found` readings, with the rows at which that is `known`, and at which they are `believed`."""
        cells, rows = (readings.rows[found], readings.targets[found]), readings.rows[found]
        since, until = np.maximum(known[found] - rows, 0), _steps_until(believed[found], rows)
        is_new = self.kind[cells] == 0
        self.kind[cells] = np.where(is_new, kind, self.kind[cells])
        self.since[cells] = np.where(is_new, since, np.minimum(since, self.since[cells]))
        self.until[cells] = np.maximum(until, self.until[cells])


def is_masked(age: Any, since: Any, until: Any, held: Any) -> Any:
    """Tell whether each reading is masked for an origin `age` steps after it. Takes arrays or tensors."""
    return ((since <= age) & (age < until)) | (age < held)


def find_faults(panel: Panel, norms: Norms, hindsight: int | None = None) -> Faults:
    """Find the untrusted readings. Rows before the position `hindsight` may show that an earlier peak is real."""
    faults, readings = Faults.none(panel.targets.shape), Readings.of(panel)
    if panel.holds_transactions or not len(readings.values):
        return faults
    placeholders, repeated = _placeholders(readings, norms)
    faults.mark(readings, placeholders, PLACEHOLDER, readings.rows, np.full(len(placeholders), FOR_GOOD))
    faults.blank[readings.rows[placeholders], readings.targets[placeholders]] = True
    faults.mark(readings, repeated < FOR_GOOD, PLACEHOLDER, repeated, np.full(len(repeated), FOR_GOOD))
    if len((readings := readings.where(~placeholders)).values):
        _mark_out_of_scale(faults, readings, norms, panel, hindsight)
        _mark_stuck(faults, readings, norms, panel.grid)
        _mark_noise(faults, readings, norms, panel)
        _hold_leaps(faults, readings, norms, panel, hindsight)
    return faults


def list_faults(panel: Panel, faults: Faults, start: int | np.ndarray | None = None) -> pd.DataFrame:
    """Tabulate the untrusted readings from position `start` on by series, target and kind, the most first."""
    first = panel.first if start is None else np.broadcast_to(start, len(panel.series))
    rows, targets = np.nonzero(faults.untrusted & (panel.positions >= first[panel.series_of_row])[:, None])
    if not len(rows):
        # Grouping nothing would cost a fifth of a forecast's time.
        return pd.DataFrame(np.empty((0, len(LISTED))), columns=LISTED)
    is_lasting = faults.until[rows, targets] == FOR_GOOD
    cells = pd.DataFrame(
        {
            "series": pd.Index(panel.series).take(panel.series_of_row[rows]),
            "target": pd.Index(panel.columns.target).take(targets),
            "kind": np.take(KINDS, np.where(is_lasting, faults.kind[rows, targets], UNCONFIRMED)),
            "position": panel.positions[rows],
            "value": panel.targets[rows, targets],
        }
    )
    figures = {"first": ("position", "min"), "last": ("position", "max"), "example": ("value", "last")}
    listed = cells.groupby(["series", "target", "kind"], as_index=False).agg(values=("value", "size"), **figures)
    labels = {edge: [panel.grid.label(position) for position in listed[edge]] for edge in ("first", "last")}
    return listed.assign(**labels).sort_values("values", ascending=False, kind="stable", ignore_index=True)


def joined_faults(lists: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Join the partitions' lists of faults."""
    first, *others = lists
    found = [own for own in (first, *others) if len(own)]
    return pd.concat(found).sort_values("values", ascending=False, kind="stable", ignore_index=True) if found else first


def describe_faults(listed: pd.DataFrame) -> str:
    """Put the rows of `list_faults` into words."""

    def words(fault: dict[str, Any]) -> str:
        where = f" in series {fault['series']!r}" * (fault["series"] != "all")
        when = f"at {fault['first']}" if fault["values"] == 1 else f"from {fault['first']} to {fault['last']}"
        return f"{fault['values']:,} of {fault['target']!r}{where} {when} ({fault['kind']}: {fault['example']:g})"

    rest = listed["values"][MOST_LISTED:].sum()
    return "; ".join([*map(words, listed[:MOST_LISTED].to_dict("records")), *[f"and {rest:,} more"] * bool(rest)])


def _placeholders(readings: Readings, norms: Norms) -> tuple[np.ndarray, np.ndarray]:
    """Mark the readings that are codes as they arrive. Also return the row at which others show by coming again."""
    values, low, high = readings.values, readings.own(norms.low), readings.own(norms.high)
    outside, shown = (values < low) | (values > high), np.full(len(values), FOR_GOOD)
    if not outside.any():
        return outside, shown
    first = readings.runs(values != readings.previous)[0]
    leapt = outside & ~(np.abs(values - readings.previous[first]) <= readings.own(norms.jump))
    # A price may well rise to 999 and stay there.
    is_measured = readings.own((norms.repeats < MEASURED_REPEATS) & (norms.high > norms.low))
    apart = (values < 0) | is_measured | ((values > TIMES_THE_LARGEST * high) & (high > 0))
    found = leapt & (apart | (np.abs(values) >= HUGE))
    found[found] = is_code(values[found])
    # What is measured does not leap far out of range to the very same value twice.
    far = (values > np.fmax(2 * high - low, 2 * readings.previous[first])) | (
        (values < 0) & ((values < 2 * low - high) | (low >= 0))
    )
    doubted = np.flatnonzero(leapt & far & is_measured & ~found)
    same = pd.Series(readings.rows[doubted]).groupby([readings.pairs[doubted], values[doubted]])
    is_first = (same.cumcount() == 0).to_numpy()
    found[doubted[~is_first]], shown[doubted[is_first]] = True, same.shift(-1, fill_value=FOR_GOOD)[is_first]
    return found, shown


def _mark_out_of_scale(faults: Faults, readings: Readings, norms: Norms, panel: Panel, hindsight: int | None) -> None:
    grid = panel.grid
    values, size = readings.values, np.maximum(np.abs(norms.low), np.abs(norms.high))
    peakedness = size / np.where(norms.usual > 0, norms.usual, np.nan)
    times = np.fmin(FEWEST_TIMES * peakedness, MOST_TIMES)
    # A day's sales may really be ten times the usual, and so may a value that has never moved.
    times = np.where((grid.step < DAY) & (norms.high > norms.low), times, np.maximum(times, TIMES_AT_ONCE))
    size, low = readings.own(np.where(size > 0, size, np.nan)), readings.own(norms.low)
    wild = (np.abs(values) > TIMES_AT_ONCE * size) | ((low >= 0) & (values < -size))
    found = (np.abs(values) > readings.own(times) * size) | ((low >= 0) & (values < -size))
    found |= (values > 0) & (values < low / TIMES_AT_ONCE) & (grid.step < DAY)
    if not found.any():
        return
    first, last = readings.runs(found != np.roll(found, 1))
    # Growth gets there step by step.
    found &= ~(np.abs(values - readings.previous) <= np.fmin(np.abs(values), np.abs(readings.previous)))[first]
    rises = np.flatnonzero(found & (first == np.arange(len(first))) & (values > size) & (values < HIGHEST_PEAK * size))
    heights = (values - readings.previous)[rises]
    found &= ~np.isin(
        first, rises[are_real_peaks(panel, readings.rows[rises], readings.targets[rises], heights, hindsight)]
    )
    # A price may soar, or a storm empty the streets, for some hours.
    shown = first + np.where(wild[first], 0, max(grid.steps_a_day // 2, FEWEST_TO_LAST - 1))
    believed = _row_within(readings, first + _days_as_steps(grid, LONGEST_FAULT), last)
    faults.mark(readings, found & (shown <= last), OUT_OF_SCALE, _row_within(readings, shown, last), believed)


def _mark_stuck(faults: Faults, readings: Readings, norms: Norms, grid: TimeGrid) -> None:
    is_zero = readings.values == 0
    at_a_limit = is_at_a_limit(readings, norms.low, norms.high)
    shortest = np.where(at_a_limit, readings.own(norms.stuck_at_a_limit), readings.own(norms.stuck))
    # For whole days a shop may be closed, or a hotel full.
    shortest[at_a_limit & (grid.step >= DAY)] = 0
    # A slow seller may well sell one a day for a week.
    shortest[np.isin(readings.values, range(1, SMALL + 1)) & (grid.step >= DAY)] = 0
    first, last = readings.runs(readings.values != readings.previous)
    shown = first + shortest.astype(int) - 1
    if grid.step <= DAY and (found := (shortest > 0) & (shown <= last)).any():
        patience = np.where(is_zero, _days_as_steps(grid, LONGEST_FAULT), _days_as_steps(grid, LONGEST_STUCK))
        found &= shortest <= patience
        faults.mark(
            readings, found, STUCK, _row_within(readings, shown, last), _row_within(readings, first + patience, last)
        )


def _mark_noise(faults: Faults, readings: Readings, norms: Norms, panel: Panel) -> None:
    """Mark two or more days in a row that are far rougher than the series' usual ones. One alone may be real."""
    if not norms.rough.any():
        return
    days, length = Days.of(readings, panel), panel.grid.steps_a_day
    rough, quiet = norms.rough.ravel()[days.pairs], norms.quiet.ravel()[days.pairs]
    last_reading = np.flatnonzero(np.diff(days.of_reading, append=len(days.pairs)))
    has_next = np.append(days.pairs[1:] == days.pairs[:-1], False)
    # A day is judged with its last step, or else with the next reading after it.
    is_whole = panel.positions[readings.rows[last_reading]] % length == length - 1
    judged = readings.rows[last_reading + (~is_whole & has_next)]
    noisy = (rough > 0) & (days.roughness > rough) & (days.spread >= quiet) & (is_whole | has_next)
    goes_on = np.concatenate([[False], noisy[:-1] & noisy[1:] & has_next[:-1], [False]])
    found, (known, believed) = np.zeros(len(noisy), bool), np.full((2, len(noisy)), FOR_GOOD)
    for first, last in np.flatnonzero(np.diff(goes_on)).reshape(-1, 2):
        # The noise begins and ends within the days on either side.
        own = np.arange(first - int(first > 0 and has_next[first - 1]), last + 1 + int(has_next[last]))
        known[own] = np.minimum(known[own], judged[np.clip(own - 1, first + 1, last)])
        found[own], believed[own] = True, judged[first + LONGEST_FAULT] if last - first >= LONGEST_FAULT else FOR_GOOD
    faults.mark(readings, found[days.of_reading], NOISE, known[days.of_reading], believed[days.of_reading])


def _hold_leaps(faults: Faults, readings: Readings, norms: Norms, panel: Panel, hindsight: int | None) -> None:
    """Mask a leap far out of range until the next readings tell whether it is a glitch or a new level."""
    size = np.maximum(np.abs(norms.low), np.abs(norms.high))
    values, low, high = readings.values, readings.own(norms.low), readings.own(norms.high)
    width = readings.own(np.where(size > 0, np.maximum(norms.high - norms.low, DROPOUT * size), np.nan))
    found = (values > high + width) | (values < low - width) | ((low > 0) & (values < DROPOUT * low))
    if not found.any():
        return
    first, last = readings.runs(found != np.roll(found, 1))
    leaps = np.flatnonzero(found & (first == np.arange(len(first))) & (np.abs(values - readings.previous) > width / 2))
    heights = values[leaps] - readings.previous[leaps]
    leaps = leaps[~are_real_peaks(panel, readings.rows[leaps], readings.targets[leaps], heights, hindsight)]
    needed = FEWEST_STUCK if panel.grid.step < DAY else FEWEST_TO_LAST if panel.grid.step == DAY else 2
    deciding = np.minimum(first + needed - 1, last + 1)
    decided = _row_within(readings, deciding, readings.runs(readings.is_first)[1])
    held = np.isin(first, leaps) & (np.arange(len(first)) < deciding)
    faults.held[readings.rows[held], readings.targets[held]] = _steps_until(decided[held], readings.rows[held])


def _days_as_steps(grid: TimeGrid, days: int) -> int:
    """Convert the days that a fault may last to steps. Where steps are longer than a day, allow a few of them."""
    return days * grid.steps_a_day if grid.step <= DAY else FEWEST_TO_LAST


def _row_within(readings: Readings, places: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return the rows of the readings at `places`, or FOR_GOOD where they lie beyond the `last` ones."""
    return np.where(places <= last, readings.rows[np.minimum(places, last)], FOR_GOOD)


def _steps_until(later: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.where(later == FOR_GOOD, FOR_GOOD, np.maximum(later - rows, 0))
