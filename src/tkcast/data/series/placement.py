"""Putting a table's rows on a grid."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.data.reading.packing import cells_of, codes_of, unpacked
from tkcast.data.reading.placeholders import plain_placeholders
from tkcast.data.reading.table import ISSUED, SERIES, TIME, Table
from tkcast.data.series.absent_rows import are_zeros
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import sampled
from tkcast.data.series.quiet_steps import blank_stockouts, fill_covariates, zero_where_nothing_happened
from tkcast.data.series.resample import READING, Placed, are_events, merge_rows, merge_versions
from tkcast.data.series.versions import Versions
from tkcast.data.time_grid.grid import COARSER_RATIO, DAY, TimeGrid
from tkcast.data.time_grid.inference import find_spacing, infer_grid, irregular_times
from tkcast.data.time_grid.zones import issued_in, localise
from tkcast.errors import InputError

# This bounds a panel's memory.
MAX_GRID_ROWS = 100_000_000
# A grid this many times longer than the table comes from a stray stamp or a wrong rate.
MAX_SPARSITY, SMALL_GRID = 20, 100_000
# If most rows must move this far to reach the inferred grid, they do not follow it.
FAR_OFF_GRID = np.timedelta64(2, "D")
# On working days, rows may lie this much further apart.
LONG_WEEKEND = 3 * DAY
RECORDED = "<recorded>"


@dataclass(frozen=True)
class Placement:
    """What it took to put the rows on the grid. All but the first are counts."""

    unsorted: bool
    duplicates: int
    combined: int
    """Rows at other times within one step."""
    snapped: int
    on_days_off: int
    without_events: int
    """Steps whose sum is 0 because they have no row."""
    out_of_stock: int
    placeholders: dict[str, int]
    """By column: codes such as -9999 that are left out here, of covariates and of rows that are combined."""


def place_on_grid(table: Table, grid: TimeGrid | None = None) -> tuple[Panel, Placement]:
    """Sort, merge rows that share a step, and fill absent steps with empty rows. A fitted model brings its `grid`."""
    rows, columns, times = table.rows, table.columns, zoned_times(table, grid)
    codes, names = codes_of(rows[SERIES], sort=True)
    has_target = rows[columns.target].notna().any(axis=1).to_numpy()
    grid, is_new = (
        (_at_rate_of(grid, times, codes), False) if grid else (infer_grid(times, codes, has_target, columns), True)
    )
    # Many series share few times, so the calendar is asked once about each.
    which, distinct = (slice(None), times) if grid.resamples else pd.factorize(times)
    if not (is_open := grid.is_open(distinct)).all():
        if not is_open.any():
            raise InputError(
                f"has rows only for days or hours off, such as {times[0]}, which the step {grid.freq!r} skips."
            )
        rows, times, has_target = (own[is_open[which]] for own in (rows, times, has_target))
        (codes, names), (which, distinct) = codes_of(rows[SERIES], sort=True), (slice(None), times)
    positions = grid.place(distinct)
    moved = np.zeros(0, "m8[us]") if grid.resamples else np.abs((grid.times(positions) - distinct).to_numpy())
    snapped, far_off = (int(np.count_nonzero(own[which])) for own in (moved > np.timedelta64(0), moved >= FAR_OFF_GRID))
    placed = Placed(codes, times, positions[which])
    del which
    if is_new and columns.adds_rows and (columns.aggregate == "count" or are_events(placed, grid)):
        grid = grid.model_copy(update={"events": True})
    first, last = (_reduced(how, placed, len(names)) for how in (np.minimum, np.maximum))
    if grid.events and has_target.any():
        last = np.maximum(last, placed.positions[has_target].max())
    lengths = last - first + 1
    _check_length(grid, int(lengths.sum()), placed.positions)
    row = (np.cumsum(lengths) - lengths - first)[codes]
    row += placed.positions
    is_recorded = np.zeros(lengths.sum(), bool)
    is_recorded[row] = True
    combining, steps = grid.resamples or grid.events, int(is_recorded.sum())
    # A target's own placeholders stay for the cleaning to judge, unless merging rows would hide them.
    is_merged = combining or steps < len(rows)
    rows, placeholders = _without_placeholders(
        rows, [*columns.covariates, *(columns.target if is_merged else [])], grid
    )
    duplicates = 0 if grid.events else int(placed.repeats().sum()) if combining else len(rows) - steps
    unsorted = _is_unsorted(row, codes)
    merged, places = rows.drop(columns=[TIME, SERIES]), row
    if is_merged:
        merged = merge_rows(merged.set_axis(row), placed, grid, columns)
        places = merged.index.to_numpy()
    reached = placed.positions[has_target] if grid.events else placed.positions[:0]
    del placed
    values = _scattered(merged, places, len(is_recorded))
    panel = Panel(grid, columns, list(names), first, lengths, values, _versions(table, grid), table.spellings)
    if is_new and columns.aggregate is None and steps < len(values) and _absent_are_zeros(panel, is_recorded):
        del panel, values
        return place_on_grid(replace(table, columns=columns.model_copy(update={"aggregate": "sum"})))
    if not (columns.freq or grid.months) and far_off > len(rows) / 2:
        raise irregular_times(times)
    without_events = 0
    if len(reached):
        is_past = has_target | rows.filter([*columns.covariates, *columns.extras]).isna().all(axis=1)
        without_events = zero_where_nothing_happened(panel, row[is_past], int(reached.max()))
        fill_covariates(replace(panel), row[has_target])
    out_of_stock = blank_stockouts(panel)
    # A copy, without what the panel has cached of the values before these changes.
    return replace(panel), Placement(
        unsorted=unsorted,
        duplicates=duplicates,
        combined=len(rows) - steps - duplicates,
        snapped=snapped,
        on_days_off=len(table.rows) - len(rows),
        without_events=without_events,
        out_of_stock=out_of_stock,
        placeholders=placeholders,
    )


def _reduced(how: np.ufunc, placed: Placed, count: int) -> np.ndarray:
    """Reduce each series' positions to one, such as the first."""
    found = np.zeros(count, np.int64)
    found[placed.series] = placed.positions
    how.at(found, placed.series, placed.positions)
    return found


def _is_unsorted(row: np.ndarray, series: np.ndarray) -> bool:
    """Tell whether any row comes after a later one of its own series."""
    is_back = row[1:] < row[:-1]
    if not is_back.any() or (is_back & (series[1:] == series[:-1])).any():
        return bool(is_back.any())
    # Within a run of one series, the rows are now known to be in order.
    begins = np.append(True, series[1:] != series[:-1])
    ends = begins | np.roll(begins, -1)
    ordered = row[ends][np.argsort(series[ends], kind="stable")]
    return bool((ordered[1:] < ordered[:-1]).any())


def _scattered(rows: pd.DataFrame, places: np.ndarray, length: int) -> pd.DataFrame:
    """Put each row at its own place among `length` empty ones."""
    source = np.full(length, -1)
    source[places] = np.arange(len(places), dtype=np.int32)
    columns = {name: cells_of(column.array, source) for name, column in rows.items()}
    return unpacked(pd.DataFrame(columns, pd.RangeIndex(length), copy=False))


def _absent_are_zeros(panel: Panel, is_recorded: np.ndarray) -> bool:
    sample = sampled(replace(panel, values=panel.values[panel.columns.target].assign(**{RECORDED: is_recorded})))
    return are_zeros(sample, np.flatnonzero(sample.values[RECORDED]))


def zoned_times(table: Table, grid: TimeGrid | None) -> pd.DatetimeIndex:
    """Return a table's times in the grid's zone or, without a grid, in data.timezone."""
    times = table.rows[TIME]
    zone = grid.zone if grid else table.columns.timezone
    if zone:
        times = localise(times, zone, table.rows[SERIES])
    elif grid and times.dt.tz is not None:
        raise InputError(
            f"times such as {times.iloc[0]} have a time zone, but the model was fitted on times without one. "
            "Write them as in the training data."
        )
    return pd.DatetimeIndex(times, copy=False)


def _without_placeholders(rows: pd.DataFrame, names: list[str], grid: TimeGrid) -> tuple[pd.DataFrame, dict[str, int]]:
    numeric = rows[rows.columns.intersection(names)].select_dtypes("float64")
    found = {name: plain_placeholders(column, amounts=grid.events) for name, column in numeric.items()}
    found = {name: cells for name, cells in found.items() if cells.any()}
    blanked = rows.assign(**{name: rows[name].mask(cells) for name, cells in found.items()})
    return blanked, {name: int(cells.sum()) for name, cells in found.items()}


def _versions(table: Table, grid: TimeGrid) -> Versions | None:
    if table.versions is None:
        return None
    columns, issued = table.columns, table.versions[ISSUED]
    if grid.zone:
        issued = issued_in(issued, grid.zone)

    def on_steps(rows: pd.DataFrame) -> pd.DataFrame:
        times = zoned_times(Table(rows, columns), grid)
        return rows.assign(**{TIME: grid.times(grid.place(times)), READING: times})[grid.is_open(times)]

    rows = on_steps(_without_placeholders(table.versions, columns.covariates, grid)[0].assign(**{ISSUED: issued}))
    if grid.resamples or grid.events:
        rows = merge_versions(rows, on_steps(table.rows), columns)
    return Versions(rows.drop(columns=READING, errors="ignore"), columns.known)


def _at_rate_of(grid: TimeGrid, times: pd.DatetimeIndex, series: np.ndarray) -> TimeGrid:
    """Adapt a fitted grid to the rate at which these rows were recorded, and refuse coarser rows."""
    spacing = None if grid.events else find_spacing(times, series)
    # Other than for a table that is resampled anyway, a few uneven rows say nothing of their rate.
    if spacing is None or not (spacing.regular or grid.resamples):
        return grid
    if spacing.step > COARSER_RATIO * grid.step + LONG_WEEKEND * grid.working_days:
        raise InputError(
            f"rows are {pd.Timedelta(microseconds=spacing.step)} apart, but the model's step is {grid.freq!r}. "
            "Give data at the rate that it was fitted on."
        )
    return grid.model_copy(update={"recorded_step": spacing.on_grid_of(grid.step)})


def _check_length(grid: TimeGrid, length: int, positions: np.ndarray) -> None:
    if length <= min(MAX_GRID_ROWS, max(SMALL_GRID, MAX_SPARSITY * len(positions))):
        return
    distinct = np.unique(positions)
    widest = int(np.diff(distinct).argmax())
    raise InputError(
        f"{len(positions):,} rows would need a grid of {length:,} steps of {grid.freq!r}; the limit is "
        f"{MAX_SPARSITY} steps a row and {MAX_GRID_ROWS:,} in all. The widest gap runs from "
        f"{grid.time(distinct[widest])} to {grid.time(distinct[widest + 1])}. Correct stray times, or set --freq."
    )
