"""A forecast that someone asks for, at the command line or over HTTP: the next steps, or one local day."""

import logging
from dataclasses import dataclass

import pandas as pd

from tkcast.adaptation.evidence import Evidence
from tkcast.adaptation.issue import issue_forecast
from tkcast.adaptation.log import ForecastLog
from tkcast.config.params import Params
from tkcast.data.grid import TimeGrid, age_of
from tkcast.data.panel import Panel
from tkcast.errors import blaming
from tkcast.forecaster import Forecaster
from tkcast.routine.day import Occasion
from tkcast.routine.issue import issue_day

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Asked:
    future: pd.DataFrame | None = None
    horizon: int | None = None
    occasion: Occasion | None = None


def answer(
    asked: Asked, forecaster: Forecaster, version: int | None, evidence: Evidence, book: ForecastLog, params: Params
) -> tuple[pd.DataFrame, Panel]:
    """The forecast, which is logged, and the rows that it is made from."""
    with blaming(evidence.rows.attrs["source"]):
        if asked.occasion:
            day = issue_day(forecaster, version, evidence, book, params, asked.occasion, asked.future)
            return day.table, day.panel
        table = issue_forecast(forecaster, version, evidence, book, asked.future, asked.horizon, params.intervals)
    panel = evidence.recorded(forecaster.deployed)
    if notice := staleness(table, panel.grid):
        log.warning("%s.", notice[0].upper() + notice[1:])
    return table, panel


def staleness(table: pd.DataFrame, grid: TimeGrid) -> str | None:
    """Say how old the data is, if most of the times forecast have passed."""
    origin = table["origin"].max()
    now, times = pd.Timestamp.now(origin.tz), pd.DatetimeIndex(table["time"][table["origin"] == origin])
    if grid.numbered or (grid.times(grid.positions(times) + 1) > now).mean() >= 0.5:
        return None
    return f"the data ends at {origin}, {age_of(origin)}, so this forecast is of times that have passed"
