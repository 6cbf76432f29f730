"""A table on its grid: the series end to end, one row for every step, values as recorded."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading.ids import Spelling
from tkcast.data.reading.packing import taken
from tkcast.data.reading.table import SERIES, TIME
from tkcast.data.series.quantiles import group_quantiles
from tkcast.data.series.versions import Versions
from tkcast.data.time_grid.grid import DAY, TimeGrid


@dataclass(frozen=True)
class Panel:
    grid: TimeGrid
    columns: DataParams
    series: list[str]
    first: np.ndarray
    """Grid position of each series' first row."""
    lengths: np.ndarray
    values: pd.DataFrame
    versions: Versions | None = None
    """The versions of its values, with their times on the grid."""
    spellings: Mapping[str, Spelling] = field(default_factory=dict)
    """How the user has the ids and the static columns."""

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Row number of each series' first row."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def series_of_row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.series)), self.lengths)

    @cached_property
    def age(self) -> np.ndarray:
        """For each row, how many rows of its series come before it."""
        return np.arange(self.lengths.sum()) - np.repeat(self.first_rows, self.lengths)

    @cached_property
    def positions(self) -> np.ndarray:
        return self.age + np.repeat(self.first, self.lengths)

    @cached_property
    def distinct_positions(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions that rows have, in order, and each row's place among them."""
        spans = np.unique(np.column_stack([self.first, self.first + self.lengths]), axis=0)
        positions = np.unique(np.concatenate([np.arange(0), *(np.arange(*own) for own in spans)]))
        return positions, self.age + np.repeat(np.searchsorted(positions, self.first), self.lengths)

    @cached_property
    def targets(self) -> np.ndarray:
        """The target values [row, target], NaN where nothing was recorded."""
        first, *others = (self.values[name].to_numpy(np.float64) for name in self.columns.target)
        return np.column_stack([first, *others]) if others else first[:, None]

    @cached_property
    def observed_span(self) -> tuple[np.ndarray, np.ndarray]:
        """For each series, the position of its first target value and the one after its last; equal if none."""
        first, last = self.edge_rows(~np.isnan(self.targets).all(axis=1))
        shift = self.first - self.first_rows
        return np.where(first < 0, self.first, first + shift), np.where(first < 0, self.first, last + shift + 1)

    def edge_rows(self, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each series' first and last row among those `marked`; -1 if it has none."""
        # Runs of marked rows are far fewer than the rows.
        edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
        begins, ends, stop = edges[::2], edges[1::2], self.first_rows + self.lengths
        first = np.maximum(
            np.append(begins, len(marked))[np.searchsorted(ends, self.first_rows, "right")], self.first_rows
        )
        last = np.minimum(np.append(0, ends)[np.searchsorted(begins, stop)], stop) - 1
        return np.where(first < stop, first, -1), np.where(first < stop, last, -1)

    def first_values(self, name: str) -> pd.Series:
        """Return each series' first value of a column."""
        column = self.values[name]
        return pd.Series(column.array.take(self.edge_rows(column.notna().to_numpy())[0], allow_fill=True))

    @property
    def start(self) -> np.ndarray:
        """The position of each series' first target value."""
        return self.observed_span[0]

    @property
    def end(self) -> np.ndarray:
        """The position after each series' last target value."""
        return self.observed_span[1]

    @property
    def holds_transactions(self) -> bool:
        """Whether values are sums of sales or the like, of which any size is real, rather than a meter's readings."""
        return self.columns.adds_rows and (self.grid.events or self.grid.recorded_step >= DAY)

    def rows(self, series: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return the row number of each series at each position, which must lie within it."""
        return self.first_rows[series] + positions - self.first[series]

    def reframed(self, first: np.ndarray, end: np.ndarray) -> "Panel":
        """Cut each series, or pad it with empty rows, to run from `first` up to `end`."""
        lengths = np.maximum(end - first, 0)
        if np.array_equal(first, self.first) and np.array_equal(lengths, self.lengths):
            return self
        return replace(self, first=first, lengths=lengths, values=taken(self.values, self.rows_from(first, lengths)))

    def rows_from(self, first: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return the numbers of that many rows of each series from position `first` on; -1 beyond its ends."""
        ahead = (self.first - first).clip(0, lengths)
        within = (self.first + self.lengths - first).clip(ahead, lengths) - ahead
        rows = np.repeat(self.first_rows + first - self.first - (np.cumsum(lengths) - lengths), lengths)
        rows += np.arange(len(rows))
        runs = np.column_stack([ahead, within, lengths - ahead - within]).ravel()
        rows[np.repeat(np.tile([True, False, True], len(first)), runs)] = -1
        return rows

    def before(self, position: int | np.ndarray) -> "Panel":
        """Keep the rows before `position`."""
        return self.reframed(self.first, np.minimum(self.first + self.lengths, position))

    def only(self, keep: np.ndarray) -> "Panel":
        """Keep the series for which `keep` is true."""
        if keep.all():
            return self
        names = [name for name, kept in zip(self.series, keep, strict=True) if kept]
        values = taken(self.values, self.rows_from(self.first, self.lengths * keep))
        return replace(self, series=names, first=self.first[keep], lengths=self.lengths[keep], values=values)

    def slices(self, origins: np.ndarray, history: int, lead: int) -> "Panel":
        """Copy the rows around each origin into a series of their own, so that each can be changed alone."""
        steps, owner = np.arange(1 - history, lead + 1), self.series_of_row[origins]
        age = self.age[origins, None] + steps
        rows = np.where((age >= 0) & (age < self.lengths[owner, None]), origins[:, None] + steps, -1)
        return replace(
            self,
            series=[self.series[series] for series in owner],
            first=self.positions[origins] + steps[0],
            lengths=np.full(len(origins), len(steps)),
            values=taken(self.values, rows.ravel()),
        )

    def known_at(self, instants: np.ndarray) -> "Panel":
        """Return the panel with each row's values as they were known at its own instant."""
        if self.versions is None:
            return self
        keys = {SERIES: pd.Index(self.series).take(self.series_of_row), TIME: self.grid.times(self.positions)}
        values = self.versions.applied(self.values.assign(**keys), instants)
        return replace(self, values=values.drop(columns=list(keys)))

    def with_target_values(self, targets: np.ndarray) -> "Panel":
        """Return the panel with its target values replaced."""
        values = self.values.copy(deep=False)
        values[self.columns.target] = targets
        return replace(self, values=values)

    def without(self, cells: np.ndarray) -> "Panel":
        """Blank the target values that `cells` [row, target] marks."""
        return self.with_target_values(np.where(cells, np.nan, self.targets)) if cells.any() else self

    def shifted(self, values: np.ndarray, steps: int) -> np.ndarray:
        """Return each row's value `steps` earlier (later if negative) in its own series, NaN beyond its ends."""
        moved, beyond = (
            np.roll(values, steps, axis=0).astype(np.float64, copy=False),
            np.minimum(abs(steps), self.lengths),
        )
        moved[self.rows_from(self.first + (self.lengths - beyond) * (steps < 0), beyond)] = np.nan
        return moved

    def quantiles(self, values: np.ndarray, *levels: float) -> list[np.ndarray]:
        """Return each quantile of the values [row, target] as [series, target]."""
        found = group_quantiles(values.T.ravel(), np.tile(self.lengths, values.shape[1]), levels)
        return [own.reshape(values.shape[1], -1).T for own in found]

    def by_series(self, values: np.ndarray) -> "pd.api.typing.DataFrameGroupBy":
        groups = pd.Categorical.from_codes(self.series_of_row, categories=range(len(self.series)))
        return pd.DataFrame(values).groupby(groups, observed=False)


def drop_empty_series(panel: Panel, before: int | np.ndarray | None = None) -> tuple[Panel, list[str]]:
    """Keep the series that have a target value, perhaps `before` a position. Also return the others' names."""
    start, end = panel.observed_span
    usable = (end > start) if before is None else (end > start) & (start < before)
    if usable.all():
        return panel, []
    return panel.only(usable), [name for name, kept in zip(panel.series, usable, strict=True) if not kept]
