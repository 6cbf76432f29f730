"""A forecast that someone asks for, at the command line or over HTTP: the next steps, or one local day."""

import logging
from dataclasses import dataclass

import pandas as pd

from tkcast.config.params import Params
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import TimeGrid, age_of
from tkcast.errors import blaming
from tkcast.forecaster import Forecaster
from tkcast.forecasting.day import TargetDay
from tkcast.forecasting.due import issue_day
from tkcast.forecasting.forecast import issue_forecast
from tkcast.forecasting.log import ForecastLog
from tkcast.upkeep.live_data import LiveData

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Asked:
    future: pd.DataFrame | None = None
    horizon: int | None = None
    target_day: TargetDay | None = None


def answer(
    asked: Asked, forecaster: Forecaster, version: int | None, live: LiveData, forecast_log: ForecastLog, params: Params
) -> tuple[pd.DataFrame, Panel]:
    """The forecast, which is logged, and the rows that it is made from."""
    with blaming(live.rows.attrs["source"]):
        if asked.target_day:
            day = issue_day(forecaster, version, live, forecast_log, params, asked.target_day, asked.future)
            return day.table, day.panel
        table = issue_forecast(forecaster, version, live, forecast_log, asked.future, asked.horizon, params.intervals)
    panel = live.recorded(forecaster.deployed)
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
