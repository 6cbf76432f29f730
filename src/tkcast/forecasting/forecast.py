"""The one function that makes a forecast. Every interface only turns its own input into a request for it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from tkcast.config.params import WindowParams
from tkcast.data.observations import Observations
from tkcast.data.reading.raw import RawTable
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import TimeGrid, age_of
from tkcast.errors import blaming
from tkcast.forecasting.ahead import checked_horizon, forecast_ahead
from tkcast.forecasting.correction import corrected
from tkcast.forecasting.day import day_bands, with_days_future
from tkcast.forecasting.future import gather_inputs
from tkcast.forecasting.log import KEY, ForecastLog, actuals, inputs_hash
from tkcast.forecasting.request import ForecastRequest
from tkcast.forecasting.tables import WIDTHS, band_of, quantiles_of, with_quantiles
from tkcast.forecasting.tracker import MEMORY_DAYS, Tracker, tracking_day
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import TAIL

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Forecast:
    table: pd.DataFrame
    """With the quantiles that were asked for."""
    panel: Panel
    """The rows that it was made from."""
    record: Callable[[], pd.DataFrame]
    """Builds the same rows as the log keeps them."""

    @property
    def written(self) -> pd.DataFrame:
        """The table, with its times as the user writes them."""
        return self.panel.grid.as_written(self.table)


def forecast(
    model: FittedModel, observations: Observations, request: ForecastRequest, past: ForecastLog | None = None
) -> Forecast:
    """Forecast with the model, correct that while it helps, and track the bands by the `past` forecasts."""
    intervals, window = request.params.intervals, model.params.window
    with blaming(observations.source):
        if day := request.day:
            observations = observations.viewed(lambda panel: day.view(panel, window))
            panel = with_days_future(observations.recorded, model, request)
            own = day_bands(model, panel, day)
        else:
            panel, horizon = observations.recorded, checked_horizon(model, request.horizon)
            own = forecast_ahead(model, gather_inputs(model, panel, request.future, horizon), horizon)
            if horizon > window.horizon:
                log.warning(
                    "Beyond step %d the forecast is rolled: it rests on the model's own forecasts.", window.lead
                )
        table = corrected(own, model, observations.recorded, request.params.adapt)
    if past and intervals.track and not observations.brought:
        widths = _tracked_widths(table, observations.trusted, window, past)
        table = table.assign(**dict(zip(WIDTHS, widths.T, strict=True)))
    record = partial(_record, table, own, model, observations)
    return Forecast(with_quantiles(table, model.calibration, intervals.quantiles), panel, record)


def issue_forecast(
    model: FittedModel, observations: Observations, request: ForecastRequest, past: ForecastLog, version: int | None
) -> Forecast:
    """Forecast, and add the result to the log under the model's `version`."""
    made, day = forecast(model, observations, request, past), request.day
    future = None if day or request.future is None else RawTable.of(request.future).rows
    past.append(made.record(), version, inputs_hash(made.panel, future), day.now if day else None)
    if not day and (notice := staleness(made.table, made.panel.grid)):
        log.warning("%s.", notice[0].upper() + notice[1:])
    return made


def staleness(table: pd.DataFrame, grid: TimeGrid) -> str | None:
    """Say how old the data is, if most of the times forecast have passed."""
    origin = table["origin"].max()
    now, times = pd.Timestamp.now(origin.tz), pd.DatetimeIndex(table["time"][table["origin"] == origin])
    if grid.numbered or (grid.times(grid.positions(times) + 1) > now).mean() >= 0.5:
        return None
    return f"the data ends at {origin}, {age_of(origin)}, so this forecast is of times that have passed"


def _record(table: pd.DataFrame, own: pd.DataFrame, model: FittedModel, observations: Observations) -> pd.DataFrame:
    # A forecast for times that the model has learned from says nothing of its bands.
    widths = np.where((own["time"] >= model.unseen_from).to_numpy()[:, None], own[WIDTHS], np.nan)
    logged = {**dict(zip(WIDTHS, widths.T, strict=True)), "uncorrected": own["forecast"]}
    if observations.brought:
        logged["reading"] = actuals(observations.recorded, table, "origin")
    logged |= quantiles_of(band_of(table), model.calibration, (TAIL, 1 - TAIL))
    return pd.DataFrame({**table, **logged}, copy=False)


def _tracked_widths(table: pd.DataFrame, panel: Panel, window: WindowParams, forecast_log: ForecastLog) -> np.ndarray:
    """Track the bands afresh over the logged forecasts, whichever model made them, so that no state can be lost."""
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
