"""Rolling forecasts over a stretch of history."""

import logging

import numpy as np
import pandas as pd

from tkcast.config.params import Params
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Part, Stretch
from tkcast.data.series.versions import instants
from tkcast.errors import InputError, listing
from tkcast.forecasting.paths import Distribution
from tkcast.forecasting.rolling import Rolling, roll_as_issued, tracked_bands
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
    rolling = roll_as_issued(model, panel, stretch, stride)
    windows = rolling.windows
    if rolling.unscored:
        log.warning("No backtest for series that end early or are too short: %s.", listing(rolling.unscored))
    if (rows := len(rolling.origins) * windows.sizes.targets * windows.horizon) > MAX_TABLE_ROWS:
        raise InputError(f"the backtest would have {rows:,} rows; the limit is {MAX_TABLE_ROWS:,}. Raise --stride.")
    if summing and rows > MAX_SUMMED_ROWS:
        raise InputError(f"the backtest would sum {rows:,} rows; the limit is {MAX_SUMMED_ROWS:,}. Raise --stride.")
    table = joined_table(rolling, list(tracked_bands(model, rolling, track=params.intervals.track, adapt=params.adapt)))
    distribution = Distribution.of(model, params.intervals, [panel])
    return labelled(presented(table, distribution, summing, params.intervals.quantiles), model, panel)


def labelled(table: pd.DataFrame, model: FittedModel, panel: Panel) -> pd.DataFrame:
    """Add the column `covariates`, where it matters whether those were forecasts or observations."""
    known = model.preparation.encoding.names("known")
    if not known or not (model.params.window.issue_time or (panel.versions and panel.versions.archives)):
        return table
    return table.assign(covariates=np.where(reads_forecasts(panel, known, table["time"]), "as issued", "observed"))


def reads_forecasts(panel: Panel, known: list[str], times: pd.Series) -> np.ndarray:
    """Tell for each time whether its covariates were forecasts. A flag counts only if there is nothing else."""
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
