"""Sums of forecasts, over series and over steps."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.data.reading.formats.header import plain_name
from tkcast.data.series.groups import attributes
from tkcast.data.series.panel import Panel
from tkcast.errors import InputError, listing, nearest
from tkcast.forecasting.paths import Distribution, Layout, group_paths
from tkcast.forecasting.tables import point_and_mean, quantile_name, with_quantiles

log = logging.getLogger(__name__)
GRAND_TOTAL = "all"
# Quantiles come from as many paths as this many values allow, within these bounds.
DRAWN_VALUES, FEWEST_PATHS, MOST_PATHS = 40_000_000, 400, 2000
MAX_SAMPLE_ROWS = 20_000_000
"""A longer table would take several GB of memory."""
MAX_DRAWN = 1_000_000_000
"""Of samples before they are summed. More would take many minutes."""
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
                guess, choices = nearest(name, available), listing([*available, GRAND_TOTAL], 20)
                remedy = f"Did you mean {guess!r}?" if guess else f"Give any of {choices}."
                raise InputError(f"there are no totals by {name!r}, which is no id or static column. {remedy}")
        return list(dict.fromkeys(found))

    def check(self, panel: Panel, steps: int) -> None:
        """Refuse a group that does not exist, or too many samples, before any forecast is made."""
        columns = panel.columns
        by = self.columns([*columns.ids, *columns.static])
        if self.samples:
            count = len(attributes(panel)[by].drop_duplicates()) if by else 1 if self.by else len(panel.series)
            self.check_size(count * len(columns.target) * steps)
            self.check_size(len(panel.series) * len(columns.target) * steps, MAX_DRAWN)

    def check_size(self, values: int, limit: int = MAX_SAMPLE_ROWS) -> None:
        """Refuse too many samples of a forecast that has this many values."""
        if self.samples and self.samples * values > limit:
            raise InputError(
                f"{self.samples:,} samples of {values:,} values are more than the limit of {limit:,}. "
                f"Ask for {limit // values:,} at most, or for fewer series at a time."
            )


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
    by, laid = summing.columns(distribution.attributes.columns), Layout(table)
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
    paths = group_paths(laid, distribution, group, counted, count)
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
