"""Issuing a forecast: the model's own, corrected while that helps, its band tracked by the log, and logged."""

import hashlib
import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.config.params import IntervalParams
from tkcast.data.series.panel import Panel
from tkcast.forecaster import Forecaster
from tkcast.forecasting.correction import corrections
from tkcast.forecasting.log import KEY, ForecastLog, actuals
from tkcast.forecasting.tables import WIDTHS, band_of, quantiles_of, with_quantiles
from tkcast.forecasting.tracker import MEMORY_DAYS, Tracker, tracking_day
from tkcast.models.fitted import FittedModel
from tkcast.upkeep.live_data import LiveData

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Issued:
    table: pd.DataFrame
    record: pd.DataFrame
    """The same rows, as the log keeps them."""


def issue_forecast(
    forecaster: Forecaster,
    version: int | None,
    live: LiveData,
    forecast_log: ForecastLog,
    future: pd.DataFrame | None = None,
    horizon: int | None = None,
    intervals: IntervalParams | None = None,
) -> pd.DataFrame:
    model = forecaster.deployed
    table = forecaster.predict_banded(live.recorded(model), future, horizon)
    issued = refined(table, model, live, forecast_log, intervals or forecaster.params.intervals)
    forecast_log.append(issued.record, version, inputs_hash(live.recorded(model), future))
    return issued.table


def refined(
    table: pd.DataFrame, model: FittedModel, live: LiveData, forecast_log: ForecastLog, intervals: IntervalParams
) -> Issued:
    """From a banded table."""
    # A forecast for times that the model has learned from says nothing of its bands.
    own = np.where((table["time"] >= model.unseen_from).to_numpy()[:, None], table[WIDTHS], np.nan)
    logged = {**dict(zip(WIDTHS, own.T, strict=True)), "uncorrected": table["forecast"]}
    table = corrected(table, model, live)
    if live.brought:
        logged["reading"] = actuals(live.recorded(model), table, "origin")
    elif intervals.track:
        table = table.assign(**dict(zip(WIDTHS, _tracked_widths(table, model, live, forecast_log).T, strict=True)))
    logged |= quantiles_of(band_of(table), model.calibration, (0.1, 0.9))
    record = pd.DataFrame({**table, **logged}, copy=False)
    return Issued(with_quantiles(table, model.calibration, intervals.quantiles), record)


def corrected(table: pd.DataFrame, model: FittedModel, live: LiveData) -> pd.DataFrame:
    """Of a banded table. It depends on the model and the rows alone, so it is the same wherever they meet."""
    if not live.params.correct:
        return table
    added = corrections(table, model, live.trusted(model), live.cadence(model).day)
    if not added.any():
        return table
    log.info("Corrected by recent residuals, which has lately helped.")
    return table.assign(forecast=np.maximum(table["forecast"] + added, table["floor"]))


def inputs_hash(panel: Panel, future: pd.DataFrame | None = None) -> str:
    """The same for the same values at the same times, however they were saved."""
    digest = hashlib.sha256(repr((panel.series, list(panel.grid.times(panel.first)), panel.lengths.tolist())).encode())
    for rows in (panel.values[[*panel.columns.target, *panel.columns.covariates]], future):
        digest.update(b"" if rows is None else pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:16]


def _tracked_widths(table: pd.DataFrame, model: FittedModel, live: LiveData, forecast_log: ForecastLog) -> np.ndarray:
    """Tracked afresh over the logged forecasts, whichever model made them, so that there is no state to lose."""
    panel, window = live.trusted(model), model.params.window
    day = tracking_day(panel.grid, window)
    now = int(panel.grid.positions(pd.DatetimeIndex(table["origin"])).max())
    logged = forecast_log.scored(panel, now - MEMORY_DAYS * day, brought=False).dropna(subset=["actual", *WIDTHS])
    # Of several from one origin the submitted one counts, or else the last: the plan follows its what-ifs.
    logged = logged[logged["step"].between(window.gap + 1, window.lead)]
    logged = logged.sort_values("submitted", kind="stable").drop_duplicates(KEY, keep="last")
    if logged.empty:
        return table[WIDTHS].to_numpy()
    rows = pd.concat([logged, table], ignore_index=True)
    origins, pairs = panel.grid.positions(pd.DatetimeIndex(rows["origin"])), rows.groupby(KEY[:2]).ngroup().to_numpy()
    errors, order = (rows["actual"] - rows["forecast"]).to_numpy(), np.argsort(origins, kind="stable")
    columns = (origins, pairs, rows["step"].to_numpy(), errors, rows[WIDTHS].to_numpy())
    tracked = Tracker(pairs.max() + 1, window, day, now).tracked(*(column[order] for column in columns))
    return tracked[np.argsort(order)][len(logged) :]
