"""The one function that makes a forecast. Every interface only turns its own input into a request for it."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from tkcast.config.params import WindowParams
from tkcast.data.observations import Observations
from tkcast.data.reading.raw import RawTable
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import is_partitioned, sampled
from tkcast.data.time_grid.grid import TimeGrid, age_of
from tkcast.errors import InputError, blaming, listing
from tkcast.forecasting.ahead import checked_horizon, forecast_ahead
from tkcast.forecasting.correction import corrected
from tkcast.forecasting.day import day_bands, with_days_future
from tkcast.forecasting.future import gather_inputs
from tkcast.forecasting.labels import as_written
from tkcast.forecasting.log import KEY, ForecastLog, actuals, inputs_hash
from tkcast.forecasting.new_series import forecast_new
from tkcast.forecasting.paths import Distribution
from tkcast.forecasting.request import ForecastRequest
from tkcast.forecasting.tables import WIDTHS, band_of, point_and_mean, quantiles_of
from tkcast.forecasting.totals import Summing, left_out_of_totals, presented
from tkcast.forecasting.tracker import MEMORY_DAYS, Tracker, tracking_day
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import TAIL
from tkcast.progress import silenced

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Forecast:
    banded: pd.DataFrame
    """A row for each series, target and step."""
    panel: Panel
    """The rows that it was made from."""
    distribution: Distribution
    request: ForecastRequest
    record: Callable[[], pd.DataFrame]
    """Builds the rows of `banded` as the log keeps them."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """With the sums and the quantiles that were asked for."""
        banded = self.banded
        if self.request.summing.by:
            starts = banded.groupby("series")["time"].min()
            apart = left_out_of_totals(starts.index[starts < starts.max()], len(starts))
            banded = banded[~banded["series"].isin(apart)]
        table = presented(banded, self.distribution, self.request.summing, self.request.params.intervals.quantiles)
        if "plan" in table:
            table = table.assign(plan=table.pop("plan"), change=lambda own: own["forecast"] - own["plan"])
        return table.assign(scenario=self.request.scenario) if self.request.scenario else table

    @property
    def written(self) -> pd.DataFrame:
        """The table, with its ids and times as the user writes them."""
        return as_written(self.table, self.panel)


def forecast(
    model: FittedModel, observations: Observations, request: ForecastRequest, past: ForecastLog | None = None
) -> Forecast:
    """Forecast with the model, correct that while it helps, and track the bands by the `past` forecasts."""
    intervals, window, given, new = request.params.intervals, model.params.window, observations, None
    horizon = checked_horizon(model, request.horizon)
    request.summing.check(observations.recorded, horizon)
    with blaming(observations.source):
        if day := request.day:
            observations = observations.viewed(lambda panel: day.view(panel, window))
            panel = with_days_future(observations.recorded, model, request)
            own = day_bands(model, panel, day)
        else:
            panel = observations.recorded
            ready = gather_inputs(model, panel, request.future, horizon, as_changes=bool(request.scenario))
            own, new = forecast_ahead(model, ready, horizon), ready.new
            if horizon > window.horizon:
                log.warning(
                    "Beyond step %d the forecast is rolled: it rests on the model's own forecasts.", window.lead
                )
        table = corrected(own, model, observations.recorded, request.params.adapt)
    if new:
        log.warning("Series %s have no history, and are forecast from their peers.", listing(new.series))
        panel, added = replace(panel, spellings=new.spellings), forecast_new(model, ready, table, horizon)
        own, table = (_with_new(rows, added) for rows in (own, table))
    if past and intervals.track and not observations.brought:
        widths = _tracked_widths(table, observations, window, past)
        table = table.assign(**dict(zip(WIDTHS, widths.T, strict=True)))
    distribution = Distribution.of(model, intervals, [panel, *filter(None, [new])])
    record = partial(_record, table, own, model, observations, distribution.mean_targets)
    if request.scenario:
        table = _beside_the_plan(table, model, given, request, past, () if day else ready.unplanned)
    return Forecast(table, panel, distribution, request, record)


def _with_new(table: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(from_peers=False)
    table.insert(table.columns.get_loc("floor"), "lasting", 0.0)
    return pd.concat([table, new.assign(from_peers=True)]).sort_values("series", kind="stable", ignore_index=True)


def _beside_the_plan(
    table: pd.DataFrame,
    model: FittedModel,
    observations: Observations,
    request: ForecastRequest,
    past: ForecastLog | None,
    unplanned: Sequence[str],
) -> pd.DataFrame:
    """Add the forecast from the data's own rows ahead as `plan`, or failing that the last logged one of those times."""
    keys, panel = ["series", "target", "time"], observations.recorded
    try:
        # Its notices would only repeat the scenario's.
        with silenced():
            plan = forecast(model, observations, replace(request, future=None, scenario=None, summing=Summing())).table
    except InputError:
        if unplanned:
            raise InputError(
                f"the scenario has no rows for series {listing(unplanned)}, and the data has no plan ahead for them. "
                "Give rows for every series, or ingest the plan."
            ) from None
        since = int(panel.grid.positions(pd.DatetimeIndex(table["origin"])).min())
        plan = past.scored(panel, since, brought=observations.brought) if past else table[:0]
    planned = table[keys].merge(plan[[*keys, "forecast"]].drop_duplicates(keys, keep="last"), how="left")["forecast"]
    # A series that only the scenario has sells nothing under the plan.
    planned = planned.mask(~table["series"].isin(plan["series"]).to_numpy() & table.get("from_peers", False), 0)
    if planned.hasnans:
        log.warning("There is no plan to compare with. Put its rows ahead in the data, or forecast it first.")
        return table
    return table.assign(plan=planned.to_numpy())


def issue_forecast(
    model: FittedModel, observations: Observations, request: ForecastRequest, past: ForecastLog, version: int | None
) -> Forecast:
    """Forecast, and add the result to the log under the model's `version`, unless it is a scenario."""
    made, day = forecast(model, observations, request, past), request.day
    made.table  # noqa: B018  # built now, so that a request that is refused is not logged
    if request.scenario:
        return made
    future = None if day or request.future is None else RawTable.of(request.future).rows
    past.append(made.record(), version, inputs_hash(made.panel, future), day.now if day else None)
    if not day and (notice := staleness(made.banded, made.panel.grid)):
        log.warning("%s.", notice[0].upper() + notice[1:])
    return made


def staleness(table: pd.DataFrame, grid: TimeGrid) -> str | None:
    """Say how old the data is, if most of the times forecast have passed."""
    origin = table["origin"].max()
    now, times = pd.Timestamp.now(origin.tz), pd.DatetimeIndex(table["time"][table["origin"] == origin])
    if grid.numbered or (grid.times(grid.positions(times) + 1) > now).mean() >= 0.5:
        return None
    return f"the data ends at {origin}, {age_of(origin)}, so this forecast is of times that have passed"


def _record(
    table: pd.DataFrame, own: pd.DataFrame, model: FittedModel, observations: Observations, means: Collection[str]
) -> pd.DataFrame:
    # A forecast for times that the model has learned from says nothing of its bands.
    widths = np.where((own["time"] >= model.unseen_from).to_numpy()[:, None], own[WIDTHS], np.nan)
    logged = {**dict(zip(WIDTHS, widths.T, strict=True)), "uncorrected": point_and_mean(own, means)[0]}
    logged |= {
        "median": table["forecast"],
        **dict(zip(("forecast", "mean"), point_and_mean(table, means), strict=True)),
    }
    if observations.brought:
        logged["reading"] = actuals(observations.recorded, table, "origin")
    logged |= quantiles_of(band_of(table), model.calibration, (TAIL, 1 - TAIL))
    return pd.DataFrame({**table, **logged}, copy=False)


def _tracked_widths(
    table: pd.DataFrame, observations: Observations, window: WindowParams, forecast_log: ForecastLog
) -> np.ndarray:
    """Track the bands afresh over the logged forecasts, whichever model made them, so that no state can be lost.

    The series of a large table move together, by what a few of them show.
    """
    together = is_partitioned(observations.recorded)
    panel = (observations.viewed(partial(sampled, fewest=True)) if together else observations).trusted
    day = tracking_day(panel.grid, window)
    now = int(panel.grid.positions(pd.DatetimeIndex(table["origin"])).max())
    logged = forecast_log.scored(panel, now - MEMORY_DAYS * day, brought=False, others=not together)
    logged = logged.dropna(subset=["actual", *WIDTHS])
    # Of several from one origin the submitted one counts, or else the last: the plan follows its what-ifs.
    logged = logged[logged["step"].between(window.gap + 1, window.lead)]
    logged = logged.sort_values("submitted", kind="stable").drop_duplicates(KEY, keep="last")
    if logged.empty:
        return table[WIDTHS].to_numpy()
    rows = pd.concat([logged.assign(forecast=logged["median"]), table], ignore_index=True)
    origins, pairs = (
        panel.grid.positions(pd.DatetimeIndex(rows["origin"])),
        rows.groupby(KEY[int(together) : 2]).ngroup().to_numpy(),
    )
    errors, order = (rows["actual"] - rows["forecast"]).to_numpy(), np.argsort(origins, kind="stable")
    columns = (origins, pairs, rows["step"].to_numpy(), errors, rows[WIDTHS].to_numpy())
    tracked = Tracker(pairs.max() + 1, window, day, now).tracked(*(column[order] for column in columns))
    return tracked[np.argsort(order)][len(logged) :]
