"""Sums of forecasts, over series and over steps, and the sample paths from which their quantiles come."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tkcast.config.params import IntervalParams
from tkcast.data.reading.formats.header import plain_name
from tkcast.data.series.groups import attributes
from tkcast.data.series.panel import Panel
from tkcast.errors import InputError, listing, nearest
from tkcast.forecasting.tables import BAND, point_and_mean, quantile_name, with_quantiles
from tkcast.models.dependence import generator
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import Band, Calibration
from tkcast.models.marginals import SCORES, Marginals

log = logging.getLogger(__name__)
GRAND_TOTAL = "all"
# Quantiles come from as many paths as this many values allow, within these bounds.
DRAWN_VALUES, FEWEST_PATHS, MOST_PATHS = 40_000_000, 400, 2000
VALUES_AT_ONCE = 1_000_000
MAX_SAMPLE_ROWS = 20_000_000
"""A longer table would take several GB of memory."""
KEYS = ["series", "target", "origin", "time", "step"]


@dataclass(frozen=True)
class Summing:
    by: tuple[str, ...] = ()
    """Id or static columns, or `all`."""
    cumulative: bool = False
    samples: int | None = None
    """In place of quantiles, this many paths."""

    @classmethod
    def of(cls, by: str | Sequence[str] | None, *, cumulative: bool = False, samples: int | None = None) -> "Summing":
        if samples is not None and (samples is True or not isinstance(samples, int | np.integer) or samples < 1):
            raise InputError(f"the number of samples cannot be {samples!r}. Give a whole number, 1 or more.")
        return cls((by,) if isinstance(by, str) and by else tuple(by or ()), cumulative, samples)

    def __bool__(self) -> bool:
        return bool(self.by or self.cumulative or self.samples)

    def columns(self, available: Collection[str]) -> list[str]:
        """Find the columns of `by`, in any letter case. A comma separates names, unless a column has that very name."""
        spelled, found = {plain_name(name): name for name in available}, []
        for name in (n for text in self.by for n in ([text] if plain_name(text) in spelled else text.split(","))):
            if plain_name(name) in spelled:
                found.append(spelled[plain_name(name)])
            elif plain_name(name) != GRAND_TOTAL:
                guess = nearest(name, available)
                raise InputError(
                    f"there are no totals by {name!r}, which is no id or static column of this model. "
                    f"Give {'any of ' + listing(available, 20) + ', or ' if available else ''}{GRAND_TOTAL!r}."
                    + f" Did you mean {guess!r}?"
                    * bool(guess)
                )
        return list(dict.fromkeys(found))

    def check(self, panel: Panel, steps: int) -> None:
        """Refuse a group that does not exist, or too many samples, before any forecast is made."""
        columns = panel.columns
        by = self.columns([*columns.ids, *columns.static])
        if self.samples:
            count = len(attributes(panel)[by].drop_duplicates()) if by else 1 if self.by else len(panel.series)
            self.check_size(count * len(columns.target) * steps)

    def check_size(self, values: int) -> None:
        """Refuse too many samples of a forecast that has this many values."""
        if self.samples and self.samples * values > MAX_SAMPLE_ROWS:
            raise InputError(
                f"{self.samples:,} samples of {values:,} values are more than the limit of {MAX_SAMPLE_ROWS:,} rows. "
                f"Ask for {MAX_SAMPLE_ROWS // values:,} at most, or for fewer series at a time."
            )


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


def left_out_of_totals(apart: Collection[str], series: int) -> Collection[str]:
    """Name the series that are forecast for times of their own, and refuse totals if that is most of the `series`."""
    if 2 * len(apart) >= series:
        raise InputError("these series end at different times, so their forecasts have no totals. Leave some out.")
    if len(apart):
        log.warning("The totals leave out series that ended earlier: %s.", listing(apart))
    return apart


def presented(
    table: pd.DataFrame, distribution: Distribution, summing: Summing, levels: Sequence[float]
) -> pd.DataFrame:
    """Turn a banded table into the one that was asked for."""
    if summing:
        return _summed(table, distribution, summing, levels)
    return with_quantiles(table, distribution.calibration, levels, distribution.mean_targets)


def _summed(table: pd.DataFrame, distribution: Distribution, summing: Summing, levels: Sequence[float]) -> pd.DataFrame:
    """Sum a banded table as `summing` says. Its `actual` and `plan` are summed too.

    A value without an `actual` is left out of every sum, so that forecasts and actual values compare.
    """
    by, laid = summing.columns(distribution.attributes.columns), _Layout(table)
    heads = laid.heads.join(distribution.attributes[by].add_prefix("by "), on="series")
    parts = [f"by {name}" for name in by] if summing.by else ["series"]
    group = heads.groupby([*parts, "target", "time"], sort=bool(summing.by), dropna=False).ngroup().to_numpy()
    counted = laid.matrix(table["actual"].notna() if "actual" in table else pd.Series(True, table.index)) > 0

    def total(column: pd.Series) -> np.ndarray:
        sums = pd.DataFrame(np.where(counted, laid.matrix(column), 0)).groupby(group).sum().to_numpy()
        return sums.cumsum(1) if summing.cumulative else sums

    # Where some readings came late, a total goes by the origin and the steps of the others.
    latest = np.argsort(table["step"].to_numpy()[laid.rows[:, 0]], kind="stable")
    first = latest[np.unique(group[latest], return_index=True)[1]]
    shown = pd.DataFrame(counted).groupby(group).any().to_numpy() & (laid.rows[first] >= 0)
    rows = table[KEYS].iloc[laid.rows[first][shown]].reset_index(drop=True)
    if summing.by:
        rows = rows.join(distribution.attributes[by].add_prefix("by "), on="series").assign(series=GRAND_TOTAL)
    count = summing.samples or int(np.clip(DRAWN_VALUES // counted.size, FEWEST_PATHS, MOST_PATHS))
    summing.check_size(int(shown.sum()))
    paths = _group_paths(laid, distribution, group, counted, count)
    paths = (own.cumsum(1) for own in paths) if summing.cumulative else paths
    if summing.samples:
        rows = rows.iloc[np.arange(len(rows)).repeat(count)].reset_index(drop=True)
        values = np.concatenate(list(paths))[shown].ravel()
        return rows.assign(sample=np.arange(len(rows)) % count + 1, value=values)
    places = np.ceil(np.round(np.array(levels) * count, 6)).astype(int) - 1
    quantiles = np.concatenate([np.sort(own)[..., places] for own in paths])[shown]
    marks = {"rolled": table["rolled"].to_numpy()[laid.rows[first][shown]]} if "rolled" in table else {}
    if "fallback" in table:
        each = pd.Series(table["fallback"].to_numpy()[laid.rows[:, 0]]).str.split("; ").groupby(group).sum()
        texts = each.map(lambda own: "; ".join(sorted(set(own) - {""}))).to_numpy()
        marks["fallback"] = texts.repeat(shown.sum(1))
    point, mean = point_and_mean(table, distribution.mean_targets)
    return rows.assign(
        forecast=total(point)[shown],
        **dict(zip(map(quantile_name, levels), quantiles.T, strict=True)),
        mean=total(mean)[shown],
        **{name: total(table[name])[shown] for name in ("actual", "plan") if name in table},
        **marks,
    )


class _Layout:
    """A table's rows as a matrix [forecast, step], where a forecast is of one series and target from one origin."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, forecasts = table, table.groupby(["series", "target", "origin"], sort=False)
        steps = forecasts.cumcount().to_numpy()
        self.rows = np.full((forecasts.ngroups, steps.max() + 1), -1)
        self.rows[forecasts.ngroup(), steps] = np.arange(len(table))
        self.heads = table[["series", "target", "time"]].iloc[self.rows[:, 0]].reset_index(drop=True)

    def matrix(self, column: pd.Series) -> np.ndarray:
        return np.where(self.rows >= 0, column.to_numpy(np.float64)[self.rows], 0)


def _group_paths(
    laid: _Layout, distribution: Distribution, group: np.ndarray, counted: np.ndarray, count: int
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
