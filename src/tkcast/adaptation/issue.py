"""Issuing a forecast: the model's own, corrected while that helps, and logged."""

import logging

import numpy as np
import pandas as pd

from tkcast.adaptation.correction import corrections
from tkcast.adaptation.evidence import Evidence
from tkcast.adaptation.log import ForecastLog
from tkcast.forecaster import Forecaster

log = logging.getLogger(__name__)


def issue_forecast(
    forecaster: Forecaster,
    version: int | None,
    evidence: Evidence,
    book: ForecastLog,
    future: pd.DataFrame | None = None,
    horizon: int | None = None,
) -> pd.DataFrame:
    table, model = forecaster.predict(evidence.rows, future, horizon=horizon), forecaster.deployed
    uncorrected = table["forecast"]
    if evidence.params.correct:
        added = corrections(table, model, evidence.trusted(model), evidence.cadence(model).day)
        if added.any():
            lowest = evidence.recorded(model).values[model.preparation.columns.target].min()
            floor = np.where((table["target"].map(lowest) >= 0) & (uncorrected >= 0), 0, -np.inf)
            table = table.assign(forecast=np.maximum(uncorrected + added, floor))
            log.info("Corrected by recent residuals, which has lately helped.")
    book.append(table, uncorrected, version)
    return table
