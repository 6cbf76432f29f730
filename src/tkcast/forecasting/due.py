"""Issuing a forecast that is due: by the model if it can, by seasonal naive for whatever it cannot, and logged."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from tkcast.config.params import Params
from tkcast.data.dataset import read_table
from tkcast.data.features.window_length import choose_lookback
from tkcast.data.reading.raw import Frame
from tkcast.data.series.panel import Panel, drop_empty_series
from tkcast.data.series.placement import place_on_grid
from tkcast.data.series.related import are_related
from tkcast.data.time_grid.local_days import deadline_for, with_lead
from tkcast.errors import InputError
from tkcast.forecasting.forecast import Forecast, forecast
from tkcast.forecasting.log import ForecastLog, inputs_hash
from tkcast.forecasting.naive import naive_forecast, still_read
from tkcast.forecasting.origins import choose_origins
from tkcast.forecasting.paths import Distribution
from tkcast.forecasting.request import ForecastRequest
from tkcast.forecasting.tables import with_quantiles
from tkcast.forecasting.totals import Summing
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import TAIL, UNCALIBRATED

log = logging.getLogger(__name__)
PAIR = ["series", "target"]


@dataclass(frozen=True)
class DueForecast:
    table: pd.DataFrame
    panel: Panel
    """The rows that it was made from."""
    failure: str | None
    """Why the model could not run."""
    gone: list[str]
    """Series that the last file had, and this one has not."""
    summed: Callable[[Summing], pd.DataFrame]
    """Builds the table of its sums."""


OpenModel = Callable[[], tuple[FittedModel, int | None]]
"""Returns the model and its version. It may fail."""


def due_forecast(
    open_model: OpenModel,
    raw: Frame,
    request: ForecastRequest,
    past: ForecastLog,
    deliver: Callable[[DueForecast], pd.Timestamp | None] | None = None,
) -> DueForecast:
    """Forecast the request's day, whatever has gone wrong.

    `deliver` sends it, and returns when it counts as sent. If it returns None, nothing is logged.
    """
    params, day, version, failure = request.params, request.day, None, None
    assert day is not None
    # The fallback reads the rows for itself, so that it needs nothing of the model.
    panel = place_on_grid(read_table(raw, params))[0]
    panel = day.view(panel, with_lead(params, panel.grid).window)
    try:
        model, version = open_model()
        made = [forecast(model, model.observe(raw), request, past)]
    except Exception as error:
        made, failure = [], _noted(error)
    steps, read = day.positions(panel.grid), still_read(panel)
    naive = _naive(read, np.full(len(read.series), steps.start), len(steps), params)
    table = _completed([own.table for own in made], naive.table)
    gone = sorted(past.last_submitted_series() - set(table["series"]))

    def summed(summing: Summing) -> pd.DataFrame:
        return _summed(
            replace((made or [naive])[0], banded=_completed([own.banded for own in made], naive.banded)), summing
        )

    due = DueForecast(table, panel, failure, gone, summed)
    if sent := deliver(due) if deliver else day.now:
        record = _completed([own.record() for own in made], naive.record())
        deadline = deadline_for(day.day, params.window, panel.grid.zone or day.now.tz)
        past.append(record, None if failure else version, inputs_hash(panel), sent, deadline)
    return due


def due_next(
    open_model: OpenModel,
    raw: Frame,
    request: ForecastRequest,
    past: ForecastLog,
    deliver: Callable[[DueForecast], bool],
) -> DueForecast:
    """Forecast the next steps, whatever has gone wrong. It is logged if `deliver` says that it was sent."""
    version, failure = None, None
    try:
        model, version = open_model()
        made = forecast(model, model.observe(raw), request, past)
    except Exception as error:
        version, failure, panel = None, _noted(error), place_on_grid(read_table(raw, request.params))[0]
        made = replace(_naive_next(drop_empty_series(panel)[0], request.params), panel=panel)
    if deliver(due := DueForecast(made.table, made.panel, failure, [], partial(_summed, made))):
        past.append(made.record(), version, inputs_hash(made.panel))
    return due


def _summed(made: Forecast, summing: Summing) -> pd.DataFrame:
    return replace(made, request=replace(made.request, summing=summing)).written


def _noted(error: Exception) -> str:
    failure = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    log.warning("The model cannot run, so seasonal naive is used: %s", failure)
    return failure


def _naive_next(panel: Panel, params: Params) -> Forecast:
    """Forecast by seasonal naive, for the series and times that the model would forecast."""
    told, window = params.split.related, params.window
    related = are_related(panel) if told is None else told
    window = window.model_copy(update={"lookback": window.lookback or choose_lookback(panel, params)})
    origins, keep = choose_origins(panel, None, window, related=related, apart=told is False)
    return _naive(panel.only(keep), origins[keep] + window.gap + 1, window.horizon, params)


def _naive(panel: Panel, first: np.ndarray, horizon: int, params: Params) -> Forecast:
    table = naive_forecast(panel, first, horizon, params.clean)
    record = partial(with_quantiles, table, UNCALIBRATED, (TAIL, 1 - TAIL), ())
    return Forecast(table, panel, Distribution(UNCALIBRATED, [panel], (), ()), ForecastRequest(params), record)


def _completed(by_model: list[pd.DataFrame], naive: pd.DataFrame) -> pd.DataFrame:
    """Take each series and target from the model if all its steps are there and finite, or else from `naive`."""
    if not by_model:
        return naive
    table = by_model[0]
    finite = (table["forecast"].abs() < float("inf")).groupby([table[name] for name in PAIR]).transform("sum")
    has_readings = pd.MultiIndex.from_frame(table[PAIR]).isin(pd.MultiIndex.from_frame(naive[PAIR]))
    table = table[(finite == naive["time"].nunique()) & has_readings]
    covered = pd.MultiIndex.from_frame(naive[PAIR]).isin(pd.MultiIndex.from_frame(table[PAIR]))
    return pd.concat([table, naive[~covered]]).sort_values("series", kind="stable", ignore_index=True)
