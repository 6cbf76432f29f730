"""Issuing a forecast: the model's own, corrected while that helps, its band tracked by the log, and logged."""

import logging

import numpy as np
import pandas as pd

from tkcast.adaptation.correction import corrections
from tkcast.adaptation.evidence import Evidence
from tkcast.adaptation.log import KEY, ForecastLog
from tkcast.config.params import IntervalParams
from tkcast.evaluation.tables import WIDTHS, with_quantiles
from tkcast.evaluation.tracker import MEMORY_DAYS, Tracker, tracking_day
from tkcast.forecaster import Forecaster
from tkcast.model.fitted import FittedModel

log = logging.getLogger(__name__)


def issue_forecast(
    forecaster: Forecaster,
    version: int | None,
    evidence: Evidence,
    book: ForecastLog,
    future: pd.DataFrame | None = None,
    horizon: int | None = None,
    intervals: IntervalParams | None = None,
) -> pd.DataFrame:
    model, intervals = forecaster.deployed, intervals or forecaster.params.intervals
    table = forecaster.predict_banded(evidence.recorded(model), future, horizon)
    uncorrected, untracked = table["forecast"], table[WIDTHS]
    if evidence.params.correct:
        added = corrections(table, model, evidence.trusted(model), evidence.cadence(model).day)
        if added.any():
            table = table.assign(forecast=np.maximum(uncorrected + added, table["floor"]))
            log.info("Corrected by recent residuals, which has lately helped.")
    if intervals.track:
        table[WIDTHS] = _tracked_widths(table, model, evidence, book)
    edges = with_quantiles(table, model.calibration, (0.1, 0.9))
    # A forecast for times that the model has learned from says nothing of its bands.
    untracked = untracked.where(table["time"] >= model.unseen_from, axis=0)
    book.append(edges.join(untracked).assign(uncorrected=uncorrected), version)
    return with_quantiles(table, model.calibration, intervals.quantiles)


def _tracked_widths(table: pd.DataFrame, model: FittedModel, evidence: Evidence, book: ForecastLog) -> np.ndarray:
    """Tracked afresh over the logged forecasts, whichever model made them, so that there is no state to lose."""
    panel, window = evidence.trusted(model), model.params.window
    day = tracking_day(panel.grid, window)
    now = int(panel.grid.positions(pd.DatetimeIndex(table["origin"])).max())
    logged = book.scored(panel, since=now - MEMORY_DAYS * day).dropna(subset=["actual", *WIDTHS])
    # A later forecast from the same origin may be a what-if.
    logged = logged[logged["step"].between(window.gap + 1, window.lead)].drop_duplicates(KEY)
    if logged.empty:
        return table[WIDTHS].to_numpy()
    rows = pd.concat([logged, table], ignore_index=True)
    origins, pairs = panel.grid.positions(pd.DatetimeIndex(rows["origin"])), rows.groupby(KEY[:2]).ngroup().to_numpy()
    errors, order = (rows["actual"] - rows["forecast"]).to_numpy(), np.argsort(origins, kind="stable")
    columns = (origins, pairs, rows["step"].to_numpy(), errors, rows[WIDTHS].to_numpy())
    tracked = Tracker(pairs.max() + 1, window, day, now).tracked(*(column[order] for column in columns))
    return tracked[np.argsort(order)][len(logged) :]
