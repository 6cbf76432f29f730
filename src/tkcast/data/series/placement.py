"""Putting a table's rows on a grid."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.data.reading.placeholders import plain_placeholders
from tkcast.data.reading.table import ISSUED, SERIES, TIME, Table
from tkcast.data.series.absent_rows import are_zeros
from tkcast.data.series.panel import Panel
from tkcast.data.series.quiet_steps import blank_stockouts, fill_covariates
from tkcast.data.series.resample import READING, Placed, are_events, merge_rows, merge_versions
from tkcast.data.series.versions import Versions
from tkcast.data.time_grid.grid import COARSER_RATIO, DAY, TimeGrid
from tkcast.data.time_grid.inference import find_spacing, infer_grid, irregular_times
from tkcast.data.time_grid.zones import issued_in, localise
from tkcast.errors import InputError

# This bounds a panel's memory.
MAX_GRID_ROWS = 50_000_000
# A grid this many times longer than the table comes from a stray stamp or a wrong rate.
MAX_SPARSITY, SMALL_GRID = 20, 100_000
# If most rows must move this far to reach the inferred grid, they do not follow it.
FAR_OFF_GRID = np.timedelta64(2, "D")
# On working days, rows may lie this much further apart.
LONG_WEEKEND = 3 * DAY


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
    codes, names = pd.factorize(rows[SERIES], sort=True)
    has_target = rows[columns.target].notna().any(axis=1).to_numpy()
    grid, is_new = (
        (_at_rate_of(grid, times, codes), False) if grid else (infer_grid(times, codes, has_target, columns), True)
    )
    if not (is_open := grid.is_open(times)).all():
        if not is_open.any():
            raise InputError(
                f"has rows only for days or hours off, such as {times[0]}, which the step {grid.freq!r} skips."
            )
        rows, times, has_target = rows[is_open], times[is_open], has_target[is_open]
        codes, names = pd.factorize(rows[SERIES], sort=True)
    placed = Placed(codes, times, grid.place(times))
    if is_new and columns.adds_rows and (columns.aggregate == "count" or are_events(placed, grid)):
        grid = grid.model_copy(update={"events": True})
    by_series = pd.Series(placed.positions).groupby(codes)
    first, last = by_series.min().to_numpy(), by_series.max().to_numpy()
    if grid.events and has_target.any():
        last = np.maximum(last, placed.positions[has_target].max())
    lengths = last - first + 1
    _check_length(grid, int(lengths.sum()), placed.positions)
    row = (np.cumsum(lengths) - lengths - first)[codes] + placed.positions
    # A target's own placeholders stay for the cleaning to judge, unless merging rows would hide them.
    is_merged = grid.resamples or grid.events or np.bincount(row).max() > 1
    rows, placeholders = _without_placeholders(
        rows, [*columns.covariates, *(columns.target if is_merged else [])], grid
    )
    merged = merge_rows(rows.drop(columns=[TIME, SERIES]).set_axis(row), placed, grid, columns)
    values = merged.reindex(pd.RangeIndex(lengths.sum()))
    panel = Panel(grid, columns, list(names), first, lengths, values, _versions(table, grid), table.spellings)
    if is_new and columns.aggregate is None and are_zeros(panel, row):
        return place_on_grid(replace(table, columns=columns.model_copy(update={"aggregate": "sum"})))
    moved = np.zeros(0, "m8[us]") if grid.resamples else np.abs((grid.times(placed.positions) - times).to_numpy())
    if not (columns.freq or grid.months) and np.count_nonzero(moved >= FAR_OFF_GRID) > len(rows) / 2:
        raise irregular_times(times)
    combining = grid.resamples or grid.events
    duplicates = 0 if grid.events else int(placed.repeats().sum()) if combining else len(rows) - len(merged)
    is_past = has_target | rows.filter([*columns.covariates, *columns.extras]).isna().all(axis=1)
    without_events = _zero_where_nothing_happened(panel, row[is_past], placed.positions[has_target])
    if grid.events and has_target.any():
        fill_covariates(replace(panel), row[has_target])
    out_of_stock = blank_stockouts(panel)
    # A copy, without what the panel has cached of the values before these changes.
    return replace(panel), Placement(
        unsorted=bool((np.diff(row) < 0).any() and (by_series.diff() < 0).any()),
        duplicates=duplicates,
        combined=len(rows) - len(merged) - duplicates,
        snapped=int(np.count_nonzero(moved)),
        on_days_off=len(table.rows) - len(rows),
        without_events=without_events,
        out_of_stock=out_of_stock,
        placeholders=placeholders,
    )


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
    return pd.DatetimeIndex(times)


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


def _zero_where_nothing_happened(panel: Panel, recorded_rows: np.ndarray, positions: np.ndarray) -> int:
    if not (panel.grid.events and len(positions)):
        return 0
    # The table's last step counts only if it is over, which the series that have a row in it show.
    last = panel.positions == positions.max()
    over = panel.values.loc[last, panel.columns.target].notna().any(axis=None)
    empty = ~panel.values.index.isin(recorded_rows) & (panel.positions < positions.max() + over)
    # An item that has only been planned so far has no history.
    empty &= (panel.by_series(panel.values[panel.columns.target]).count().sum(axis=1) > 0).to_numpy()[
        panel.series_of_row
    ]
    panel.values.loc[empty, panel.columns.target] = 0.0
    return int(empty.sum())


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
