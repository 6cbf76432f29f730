"""Issuing a forecast that is due: by the model if it can, by seasonal naive for whatever it cannot, and logged."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.config.params import Params
from tkcast.data.dataset import read_table
from tkcast.data.features.window_length import choose_lookback
from tkcast.data.observations import with_targets
from tkcast.data.series.panel import Panel
from tkcast.data.series.placement import place_on_grid
from tkcast.data.series.related import are_related
from tkcast.data.time_grid.local_days import deadline_for, with_lead
from tkcast.errors import InputError
from tkcast.forecaster import Forecaster
from tkcast.forecasting.day import TargetDay, day_bands
from tkcast.forecasting.forecast import Issued, inputs_hash, refined
from tkcast.forecasting.future import with_future
from tkcast.forecasting.log import ForecastLog
from tkcast.forecasting.naive import CALIBRATION, naive_forecast, still_read
from tkcast.forecasting.origins import choose_origins
from tkcast.forecasting.tables import with_quantiles
from tkcast.upkeep.live_data import LiveData

log = logging.getLogger(__name__)
PAIR = ["series", "target"]


@dataclass(frozen=True)
class DayForecast:
    table: pd.DataFrame
    panel: Panel
    """What it was made from."""
    failure: str | None
    """Why the model could not run."""
    gone: list[str]
    """Series that the last file had, and this one has not."""


def issue_day(
    forecaster: Forecaster,
    version: int | None,
    live: LiveData,
    forecast_log: ForecastLog,
    params: Params,
    target_day: TargetDay,
    future: pd.DataFrame | None = None,
) -> DayForecast:
    """Asked for by hand: a model that cannot run is an error, and the forecast does not count as submitted."""
    issued, panel = _by_model(forecaster, live, forecast_log, params, target_day, future)
    forecast_log.append(issued.record, version, inputs_hash(panel), target_day.now)
    return DayForecast(issued.table, panel, None, [])


def due_forecast(
    open_model: Callable[[], tuple[Forecaster, int | None]],
    live: LiveData,
    forecast_log: ForecastLog,
    params: Params,
    target_day: TargetDay,
    deliver: Callable[[DayForecast], pd.Timestamp | None] | None = None,
) -> DayForecast:
    """One that must be made whatever has gone wrong.

    `deliver` sends it, and returns when it counts as sent. If it returns None, nothing is logged.
    """
    parts, version, failure = [], None, None
    panel = place_on_grid(read_table(live.rows, params))[0]
    panel = target_day.view(panel, with_lead(params, panel.grid).window)
    try:
        forecaster, version = open_model()
        parts.append(_by_model(forecaster, live, forecast_log, params, target_day, None)[0])
    except Exception as error:
        failure = _noted(error)
    day, read = target_day.positions(panel.grid), still_read(panel)
    naive = _naive(read, np.full(len(read.series), day.start), len(day), params)
    table, record = (
        _completed([getattr(part, name) for part in parts], getattr(naive, name)) for name in ("table", "record")
    )
    forecast = DayForecast(table, panel, failure, sorted(forecast_log.last_submitted_series() - set(table["series"])))
    if sent := deliver(forecast) if deliver else target_day.now:
        deadline = deadline_for(target_day.day, params.window, panel.grid.zone or target_day.now.tz)
        forecast_log.append(record, None if failure else version, inputs_hash(panel), sent, deadline)
    return forecast


def due_next(
    open_model: Callable[[], tuple[Forecaster, int | None]],
    live: LiveData,
    forecast_log: ForecastLog,
    params: Params,
    deliver: Callable[[DayForecast], bool],
) -> DayForecast:
    """The same for the steps after the data's end. It is logged if `deliver` says that it was sent."""
    version, failure = None, None
    try:
        forecaster, version = open_model()
        panel = live.recorded(forecaster.deployed)
        banded = forecaster.predict_banded(panel, None, None)
        issued = refined(banded, forecaster.deployed, live, forecast_log, params.intervals)
    except Exception as error:
        version, failure, panel = None, _noted(error), place_on_grid(read_table(live.rows, params))[0]
        issued = _naive_next(with_targets(panel)[0], params)
    if deliver(forecast := DayForecast(issued.table, panel, failure, [])):
        forecast_log.append(issued.record, version, inputs_hash(panel))
    return forecast


def _noted(error: Exception) -> str:
    failure = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    log.warning("The model cannot run, so seasonal naive is used: %s", failure)
    return failure


def _naive_next(panel: Panel, params: Params) -> Issued:
    """For the series and times that the model would forecast."""
    told, window = params.split.related, params.window
    related = are_related(panel) if told is None else told
    window = window.model_copy(update={"lookback": window.lookback or choose_lookback(panel, params)})
    origins, keep = choose_origins(panel, None, window, related=related, apart=told is False)
    return _naive(panel.only(keep), origins[keep] + window.gap + 1, window.horizon, params)


def _naive(panel: Panel, first: np.ndarray, horizon: int, params: Params) -> Issued:
    table = naive_forecast(panel, first, horizon, params.clean)
    return Issued(*(with_quantiles(table, CALIBRATION, own) for own in (params.intervals.quantiles, (0.1, 0.9))))


def _by_model(
    forecaster: Forecaster,
    live: LiveData,
    forecast_log: ForecastLog,
    params: Params,
    target_day: TargetDay,
    future: pd.DataFrame | None,
) -> tuple[Issued, Panel]:
    model = forecaster.deployed
    live = live.viewed(lambda panel: target_day.view(panel, model.params.window))
    panel = live.recorded(model)
    if future is not None:
        day = target_day.positions(panel.grid)
        panel = with_future(panel, future, model.preparation, range(day.start, day.stop + model.params.window.lead))
    return refined(day_bands(model, panel, target_day), model, live, forecast_log, params.intervals), panel


def _completed(by_model: list[pd.DataFrame], naive: pd.DataFrame) -> pd.DataFrame:
    """Each series and target from the model if it has every step of it, and finite."""
    if not by_model:
        return naive
    table = by_model[0]
    finite = (table["forecast"].abs() < float("inf")).groupby([table[name] for name in PAIR]).transform("sum")
    has_readings = pd.MultiIndex.from_frame(table[PAIR]).isin(pd.MultiIndex.from_frame(naive[PAIR]))
    table = table[(finite == naive["time"].nunique()) & has_readings]
    covered = pd.MultiIndex.from_frame(naive[PAIR]).isin(pd.MultiIndex.from_frame(table[PAIR]))
    return pd.concat([table, naive[~covered]]).sort_values("series", kind="stable", ignore_index=True)
