"""Sample paths of a banded table, summed over groups of series."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tkcast.config.params import IntervalParams
from tkcast.data.series.groups import attributes
from tkcast.data.series.panel import Panel
from tkcast.forecasting.tables import BAND
from tkcast.models.dependence import generator
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import Band, Calibration
from tkcast.models.marginals import SCORES, Marginals

VALUES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Distribution:
    """What turns a banded table into quantiles and paths."""

    calibration: Calibration
    panels: Sequence[Panel]
    mean_targets: Collection[str]
    whole_targets: Collection[str]

    @classmethod
    def of(cls, model: FittedModel, params: IntervalParams, panels: Sequence[Panel]) -> "Distribution":
        return cls(model.calibration, panels, model.mean_targets(params), model.preparation.whole)

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """The ids and static columns, by the name of the series."""
        found = pd.concat([attributes(panel).set_axis(panel.series) for panel in self.panels])
        return found[~found.index.duplicated(keep="last")]


class Layout:
    """A table's rows as a matrix [forecast, step], where a forecast is of one series and target from one origin."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, forecasts = table, table.groupby(["series", "target", "origin"], sort=False)
        steps = forecasts.cumcount().to_numpy()
        self.rows = np.full((forecasts.ngroups, steps.max() + 1), -1)
        self.rows[forecasts.ngroup(), steps] = np.arange(len(table))
        self.heads = table[["series", "target", "time"]].iloc[self.rows[:, 0]].reset_index(drop=True)

    def matrix(self, column: pd.Series) -> np.ndarray:
        return np.where(self.rows >= 0, column.to_numpy(np.float64)[self.rows], 0)


def group_paths(
    laid: Layout, distribution: Distribution, group: np.ndarray, counted: np.ndarray, count: int
) -> Iterator[np.ndarray]:
    """Yield the paths [group, step, path] of the groups' sums, a few groups at a time and in their order."""
    band = [laid.matrix(laid.table[name]) for name in BAND]
    lasting = laid.matrix(laid.table.get("lasting", pd.Series(0, laid.table.index)))
    order, size = np.argsort(group, kind="stable"), VALUES_AT_ONCE // (counted.shape[1] * max(count, len(SCORES)))
    unfinished: np.ndarray | float = 0.0
    for start in range(0, len(order), size := max(size, 1)):
        own = order[start : start + size]
        paths = _paths(Band(*(values[own] for values in band)), laid.heads.iloc[own], lasting[own], distribution, count)
        sums = np.add.reduceat(paths * counted[own, :, None], np.unique(group[own], return_index=True)[1])
        sums[0] += unfinished
        goes_on = start + size < len(order) and group[order[start + size]] == group[own[-1]]
        unfinished = sums[-1] if goes_on else 0.0
        yield sums[:-1] if goes_on else sums


def _paths(band: Band, heads: pd.DataFrame, lasting: np.ndarray, distribution: Distribution, count: int) -> np.ndarray:
    """Draw paths [forecast, step, path]. `lasting` is the share of the variance that is doubt about a new level."""
    calibration, steps = distribution.calibration, band.forecast.shape[1]
    keys, names = heads["target"] + " " + heads["time"].map(pd.Timestamp.isoformat).astype("str"), heads["series"]
    groups = distribution.attributes.reindex(names).set_axis(heads.index)
    scores = calibration.dependence.draw(keys, names, groups, steps, count)
    for place in np.flatnonzero(lasting.any(axis=1)):
        level, share = (
            generator(f"level {keys.iloc[place]} {names.iloc[place]}").normal(size=count),
            lasting[place, :, None],
        )
        scores[place] = np.sqrt(1 - share) * scores[place] + np.sqrt(share) * level
    paths = Marginals(band, calibration).at(scores)
    for place in np.flatnonzero(heads["target"].isin(distribution.whole_targets)):
        # Rounded up as often as keeps the mean.
        chances = generator(f"rounding {keys.iloc[place]} {names.iloc[place]}").random((steps, count), np.float32)
        paths[place] = np.floor(paths[place] + chances)
    return paths
