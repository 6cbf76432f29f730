"""Rolling forecasts over a stretch of history."""

import logging

import numpy as np
import pandas as pd

from tkcast.config.params import Params
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Part, Stretch, bounds
from tkcast.data.series.versions import instants
from tkcast.errors import InputError, listing
from tkcast.forecasting.paths import Distribution
from tkcast.forecasting.rolling import (
    Rolling,
    check_stride,
    hopeless_to_correct,
    roll_as_issued,
    rolled_partitions,
    tracked_bands,
)
from tkcast.forecasting.tables import banded_table
from tkcast.forecasting.totals import Summing, left_out_of_totals, presented
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import Band

log = logging.getLogger(__name__)
# A longer table would take several GB of memory.
MAX_TABLE_ROWS = 50_000_000
# Each row needs hundreds of draws, so more would take many minutes.
MAX_SUMMED_ROWS = 10_000_000


def backtest(
    model: FittedModel, panel: Panel, stretch: Stretch, stride: int, params: Params, summing: Summing | None = None
) -> pd.DataFrame:
    """Return what production would have issued with this model, under the `intervals` and `adapt` of `params`."""
    summing = summing or Summing()
    summing.check(panel, model.params.window.horizon)
    if summing.by and isinstance(stretch, Part):
        apart = left_out_of_totals([name for name in panel.series if name in stretch.own], len(panel.series))
        panel = panel.only(~pd.Index(panel.series).isin(apart))
    check_stride(stride)
    _check_size(model, panel, stretch, stride, summing)
    hopeless = hopeless_to_correct(model, panel, stretch, stride, params.adapt)
    jobs = ((*own, stretch, stride, params, hopeless) for _, *own in model.for_partitions(panel))
    table = pd.concat(rolled_partitions(_backtest_partition, jobs), ignore_index=True)
    scored = set(table["series"].unique())
    if unscored := [name for name in panel.series if name not in scored]:
        log.warning("No backtest for series that end early or are too short: %s.", listing(unscored))
    distribution = Distribution.of(model, params.intervals, [panel])
    return labelled(presented(table, distribution, summing, params.intervals.quantiles), model, panel)


def _backtest_partition(
    model: FittedModel, panel: Panel, stretch: Stretch, stride: int, params: Params, hopeless: list[int]
) -> pd.DataFrame:
    rolling = roll_as_issued(model, panel, stretch, stride)
    bands = tracked_bands(model, rolling, track=params.intervals.track, adapt=params.adapt, hopeless=hopeless)
    return joined_table(rolling, list(bands))


def _check_size(model: FittedModel, panel: Panel, stretch: Stretch, stride: int, summing: Summing) -> None:
    window, (start, stop) = model.params.window, bounds(stretch, panel)
    steps = np.minimum(stop, panel.end) - np.maximum(start, panel.start)
    day = panel.grid.steps_a_day if window.issue_time else 1
    origins = ((steps - window.horizon).clip(0) // (max(stride // day, 1) * day) + 1)[steps > 0].sum()
    if (rows := int(origins) * len(panel.columns.target) * window.horizon) > MAX_TABLE_ROWS:
        raise InputError(f"the backtest would have {rows:,} rows; the limit is {MAX_TABLE_ROWS:,}. Raise --stride.")
    if summing and rows > MAX_SUMMED_ROWS:
        raise InputError(f"the backtest would sum {rows:,} rows; the limit is {MAX_SUMMED_ROWS:,}. Raise --stride.")


def labelled(table: pd.DataFrame, model: FittedModel, panel: Panel) -> pd.DataFrame:
    """Add the column `covariates`, where it matters whether those were forecasts or observations."""
    known = model.preparation.encoding.names("known")
    if not known or not (model.params.window.issue_time or (panel.versions and panel.versions.archives)):
        return table
    return table.assign(covariates=np.where(reads_forecasts(panel, known, table["time"]), "as issued", "observed"))


def reads_forecasts(panel: Panel, known: list[str], times: pd.Series) -> np.ndarray:
    """Tell for each time whether its covariates were forecasts. A flag counts only if there is nothing else."""
    if not panel.versions:
        return np.zeros(len(times), bool)
    measured = [name for name in known if panel.values[name].nunique() > 2] or known
    return np.any([issued_ahead(panel, name, times) for name in measured], axis=0)


def joined_table(
    rolling: Rolling, chunks: list[tuple[np.ndarray, np.ndarray, Band]], **more: np.ndarray
) -> pd.DataFrame:
    """Build a banded table of the steps that count, with `more` columns of [window, step]."""
    windows, (origins, targets, bands) = rolling.windows, zip(*chunks, strict=True)
    steps, pairs = windows.steps, (np.concatenate(origins), np.concatenate(targets))
    table = banded_table(windows.panel, *pairs, steps, Band.joined(bands), wanted=rolling.wanted(pairs[0]), **more)
    return table[table.pop("wanted")].reset_index(drop=True)


def issued_ahead(panel: Panel, name: str, times: pd.Series) -> np.ndarray:
    """Tell whether forecasts for those times read the column as it was issued, and not as later observed."""
    return panel.versions.is_archived(name, instants(times)) if panel.versions else np.zeros(len(times), bool)
