"""A table on its grid: the series end to end, one row for every step, values as recorded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.grid import TimeGrid, infer_grid, usual_step
from tkcast.data.table import SERIES, TIME, Table
from tkcast.data.times import localise
from tkcast.errors import InputError

FINISHED_SHARE = 0.9
MAX_GRID_ROWS = 50_000_000
# A grid this many times longer than the table comes from a stray stamp or a wrong rate.
MAX_SPARSITY, SMALL_GRID = 20, 100_000


@dataclass(frozen=True)
class Panel:
    grid: TimeGrid
    columns: DataParams
    series: list[str]
    first: np.ndarray
    """Grid position of each series' first row."""
    lengths: np.ndarray
    values: pd.DataFrame

    @cached_property
    def starts(self) -> np.ndarray:
        """Row number of each series' first row."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def series_of_row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.series)), self.lengths)

    @cached_property
    def age(self) -> np.ndarray:
        """For each row, how many rows of its series come before it."""
        return np.arange(self.lengths.sum()) - np.repeat(self.starts, self.lengths)

    @cached_property
    def positions(self) -> np.ndarray:
        return self.age + np.repeat(self.first, self.lengths)

    @cached_property
    def targets(self) -> np.ndarray:
        """[row, target], NaN where nothing was recorded."""
        return np.column_stack([self.values[name].to_numpy(np.float64) for name in self.columns.target])

    @cached_property
    def observed_span(self) -> tuple[np.ndarray, np.ndarray]:
        """For each series, the position of its first target value and the one after its last; equal if none."""
        seen = np.nonzero(~np.isnan(self.targets).all(axis=1))[0]
        low, high = np.searchsorted(seen, self.starts), np.searchsorted(seen, self.starts + self.lengths)
        start, end, any_seen = self.first.copy(), self.first.copy(), high > low
        start[any_seen], end[any_seen] = (
            self.positions[seen[low[any_seen]]],
            self.positions[seen[high[any_seen] - 1]] + 1,
        )
        return start, end

    def rows(self, series: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The row number of each series at each position, which must lie within it."""
        return self.starts[series] + positions - self.first[series]

    def reframed(self, first: np.ndarray, end: np.ndarray) -> "Panel":
        """Each series cut or padded with empty rows to run from `first` up to `end`."""
        lengths = np.maximum(end - first, 0)
        frame = Panel(self.grid, self.columns, self.series, first, lengths, pd.DataFrame())
        owner = frame.series_of_row
        age = frame.positions - self.first[owner]
        source = np.where((age >= 0) & (age < self.lengths[owner]), age + self.starts[owner], -1)
        values = self.values.reindex(source).reset_index(drop=True)
        return Panel(self.grid, self.columns, self.series, first, lengths, values)

    def before(self, position: int) -> "Panel":
        return self.reframed(self.first, np.minimum(self.first + self.lengths, position))

    def only(self, keep: np.ndarray) -> "Panel":
        """The series for which `keep` is true."""
        names = [name for name, kept in zip(self.series, keep, strict=True) if kept]
        values = self.values[keep[self.series_of_row]].reset_index(drop=True)
        return Panel(self.grid, self.columns, names, self.first[keep], self.lengths[keep], values)

    def shifted(self, values: np.ndarray, steps: int) -> np.ndarray:
        """Each row's value `steps` earlier (later if negative) in its own series, NaN beyond its ends."""
        source = self.age - steps
        inside = (source >= 0) & (source < self.lengths[self.series_of_row])
        return np.where(inside[:, None], np.roll(values, steps, axis=0), np.nan)

    def by_series(self, values: np.ndarray) -> "pd.api.typing.DataFrameGroupBy":
        groups = pd.Categorical.from_codes(self.series_of_row, categories=range(len(self.series)))
        return pd.DataFrame(values).groupby(groups, observed=False)


@dataclass(frozen=True)
class Placement:
    """What putting the rows on the grid took."""

    unsorted: bool
    duplicates: int
    snapped: int


def place_on_grid(table: Table, grid: TimeGrid | None = None) -> tuple[Panel, Placement]:
    """Sort, merge duplicates and fill absent steps with empty rows. A fitted model brings its own `grid`."""
    rows = table.rows
    codes, names = pd.factorize(rows[SERIES], sort=True)
    times = zoned_times(table, grid)
    if grid is None:
        grid = infer_grid(times, codes, table.columns.freq)
    else:
        step = usual_step(times, codes)
        _check_rate(grid, step)
        grid = grid.model_copy(update={"recorded_step": step or grid.recorded_step})
    positions = grid.positions(times)
    by_series = pd.Series(positions).groupby(codes)
    first = by_series.min().to_numpy()
    lengths = by_series.max().to_numpy() - first + 1
    _check_length(grid, int(lengths.sum()), positions)
    row = (np.cumsum(lengths) - lengths - first)[codes] + positions
    values = rows.drop(columns=[TIME, SERIES]).set_axis(row)
    if grid.recorded_step <= grid.step / 2:
        values = _without_unfinished_steps(values, codes, table.columns.target)
    values = _merge_duplicates(values)
    moved = np.abs((grid.times(positions) - times).to_numpy())
    if not (table.columns.freq or grid.months) and np.mean(moved >= np.timedelta64(2, "D")) > 0.5:
        raise InputError(
            f"the times, such as {times[0]} and {times[1]}, follow no regular step. Write them as 2024-01-31 if "
            "those are misread, or give the step with --freq."
        )
    placement = Placement(
        unsorted=bool((by_series.diff() < 0).any()),
        duplicates=len(rows) - len(values),
        snapped=int(np.count_nonzero(moved)),
    )
    values = values.reindex(pd.RangeIndex(lengths.sum()))
    return Panel(grid, table.columns, list(names), first, lengths, values), placement


def zoned_times(table: Table, grid: TimeGrid | None) -> pd.DatetimeIndex:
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


def _without_unfinished_steps(values: pd.DataFrame, series: np.ndarray, targets: list[str]) -> pd.DataFrame:
    """When finer rows are averaged, a day that has only begun is not yet that day's mean."""
    counts = pd.Series(values.index[values[targets].notna().any(axis=1)]).value_counts()
    last = counts.index.to_series().groupby(pd.Series(series, values.index).groupby(level=0).first()).max()
    unfinished = values.index.isin(last[counts[last].to_numpy() < FINISHED_SHARE * counts.median()])
    return values.assign(**{name: values[name].mask(unfinished) for name in targets})


def _merge_duplicates(values: pd.DataFrame) -> pd.DataFrame:
    repeated = values.index.duplicated(keep=False)
    if not repeated.any():
        return values
    rules = {name: "mean" if column.dtype == "float64" else "last" for name, column in values.items()}
    return pd.concat([values[~repeated], values[repeated].groupby(level=0).agg(rules)])


def _check_rate(grid: TimeGrid, step: int | None) -> None:
    if step is not None and step > 1.5 * grid.step and grid.freq != "B":
        raise InputError(
            f"rows are {pd.Timedelta(microseconds=step)} apart, but the model's step is {grid.freq!r}. "
            "Give data at the rate that it was fitted on."
        )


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
