"""A panel's target values in one line, series after series and target after target, without the blanks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tkcast.data.series.panel import Panel
from tkcast.data.series.quantiles import group_quantiles

# For speed, a quantile is taken from this many values for each series and target.
SAMPLED_VALUES = 20_000


@dataclass(frozen=True)
class Readings:
    values: np.ndarray
    rows: np.ndarray
    targets: np.ndarray
    pairs: np.ndarray
    """Each one's series and target, as a place in a flattened [series, target]."""
    shape: tuple[int, int]

    @classmethod
    def of(cls, panel: Panel) -> "Readings":
        present, shape = ~np.isnan(panel.targets.T), (len(panel.series), panel.targets.shape[1])
        rows = np.concatenate([np.flatnonzero(own) for own in present])
        targets = np.repeat(np.arange(shape[1]), present.sum(axis=1))
        return cls(panel.targets.T[present], rows, targets, panel.series_of_row[rows] * shape[1] + targets, shape)

    def where(self, keep: np.ndarray) -> "Readings":
        if keep.all():
            return self
        return Readings(self.values[keep], self.rows[keep], self.targets[keep], self.pairs[keep], self.shape)

    @cached_property
    def is_first(self) -> np.ndarray:
        return np.diff(self.pairs, prepend=-1) != 0

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.flatnonzero(self.is_first)

    @cached_property
    def previous(self) -> np.ndarray:
        """The reading before each one; NaN for the first."""
        return np.where(self.is_first, np.nan, np.roll(self.values, 1))

    def own(self, figures: np.ndarray) -> np.ndarray:
        """Look up each reading's figure in an array [series, target]."""
        starts = self._starts
        return np.repeat(figures.ravel()[self.pairs[starts]], np.diff(starts, append=len(self.pairs)))

    def reduced(self, how: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce `values` to [series, target] by `how`, such as to the largest. NaN where there is no reading."""
        starts, result = self._starts, np.full(self.shape, np.nan)
        if len(starts):
            result.ravel()[self.pairs[starts]] = how.reduceat(values, starts)
        return result

    def share(self, marked: np.ndarray) -> np.ndarray:
        """Return the share of the readings that are `marked`, as [series, target]."""
        return self.reduced(np.add, marked * 1.0) / self.reduced(np.add, np.ones(len(marked)))

    def quantile(self, values: np.ndarray, level: float) -> np.ndarray:
        """Return a quantile of `values`, as [series, target]."""
        return quantile_by_pair(values, self.pairs, self.shape, level)

    def runs(self, begins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the first and last of each reading's run. A run begins with each series, and where `begins` is set."""
        begins = begins | self.is_first
        starts, number = np.flatnonzero(begins), np.cumsum(begins) - 1
        return starts[number], np.append(starts[1:], len(begins))[number] - 1


def quantile_by_pair(values: np.ndarray, pairs: np.ndarray, shape: tuple[int, int], level: float) -> np.ndarray:
    """Return a quantile of `values` as [series, target], from a sample if the series are long."""
    count = shape[0] * shape[1]
    if len(values) > (most := SAMPLED_VALUES * count):
        drawn = np.random.default_rng(0).integers(len(values), size=most)
        values, pairs = values[drawn], pairs[drawn]
    order = np.argsort(pairs, kind="stable")
    return group_quantiles(values[order], np.bincount(pairs, minlength=count), [level])[0].reshape(shape)
