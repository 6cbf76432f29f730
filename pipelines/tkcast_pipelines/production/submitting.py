"""A scheduled forecast into the outbox, whatever has gone wrong. It takes no lock, so it waits for no training."""

import contextlib
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from tkcast.config.params import Params, SubmitParams
from tkcast.data.time_grid.local_days import deadline_for
from tkcast.data.writing import write_table
from tkcast.errors import InputError, blaming, listing
from tkcast.forecasting.day import LATE_DATA
from tkcast.forecasting.due import DueForecast, due_forecast, due_next
from tkcast.forecasting.forecast import staleness
from tkcast.forecasting.labels import as_written, with_labels
from tkcast.forecasting.request import ForecastRequest, TargetDay
from tkcast.forecasting.submission import write_submission
from tkcast.forecasting.totals import Summing
from tkcast.models.fitted import FittedModel
from tkcast_pipelines.production.best_effort_log import BestEffortLog
from tkcast_pipelines.production.ingestion import rows_with_inbox
from tkcast_pipelines.production.outbox import deliver
from tkcast_pipelines.tracking.model_cache import REGISTRY_TIMEOUT_SECONDS, open_champion
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw


@dataclass(frozen=True)
class Submission:
    path: Path
    forecast: DueForecast
    troubles: list[str]
    written: bool
    """False if a better file was there already."""

    @property
    def fallbacks(self) -> dict[str, int]:
        """Count the rows that each fallback marks."""
        marks = self.forecast.table.get("fallback", pd.Series([""])).str.split("; ").explode()
        return marks[marks != ""].value_counts().to_dict()

    @property
    def faults(self) -> list[str]:
        """List what went wrong. If anything did, the run is degraded."""
        faults = [f"{mark} in {count:,} rows" for mark, count in self.fallbacks.items()]
        faults += [f"the model could not run: {self.forecast.failure}"] * bool(self.forecast.failure)
        faults += [f"series {listing(self.forecast.gone)} are no longer read, and are left out"] * bool(
            self.forecast.gone
        )
        return faults + self.troubles

    @property
    def is_stale(self) -> bool:
        return LATE_DATA in self.fallbacks or staleness(self.forecast.table, self.forecast.panel.grid) in self.troubles

    def to_database(self, params: Params) -> str:
        """Write the forecast to `submit.url` too. As in the outbox, it replaces none that was better or more timely."""
        from tkcast_pipelines.sources.forecast_table import write_forecast
        from tkcast_pipelines.sources.variables import anchored

        assert params.submit.url
        table, delivery = as_written(self.forecast.table, self.forecast.panel), self.path.stem.removeprefix("forecast-")
        replace = self.written and not delivery.endswith("-late")
        place = anchored(params.submit.url, self.path.parents[1]), params.submit.table
        if write_forecast(table, *place, model=params.name, delivery=delivery.removesuffix("-late"), replace=replace):
            return f"Wrote {len(table):,} rows to the table {params.submit.table!r}."
        return f"Kept the rows that the table {params.submit.table!r} has for this forecast."

    def describe(self) -> str:
        done = f"Wrote {len(self.forecast.table):,} rows to {self.path}."
        done = done if self.written else f"Kept {self.path}, which is better than this run's forecast."
        return f"{done} Degraded: {'; '.join(fault.rstrip('.') for fault in self.faults)}." if self.faults else done


def submit(workspace: Workspace, params: Params, target_day: TargetDay) -> Submission:
    """Forecast one day. A run that ends after the deadline never replaces the file of one before it."""
    started, troubles = time.monotonic(), list[str]()
    deadline = deadline_for(target_day.day, params.window, target_day.now.tz)
    path, written = workspace.outbox / f"forecast-{target_day.day}.{params.submit.file}", False

    def now() -> pd.Timestamp:
        return target_day.now + pd.Timedelta(seconds=time.monotonic() - started)

    def open_model() -> tuple[FittedModel, int | None]:
        # Half of the time that is left goes to the registry at most, and the rest to the forecast.
        left = (deadline - now()).total_seconds()
        return _champion(
            workspace,
            params,
            troubles,
            min(left / 2, REGISTRY_TIMEOUT_SECONDS) if left > 0 else REGISTRY_TIMEOUT_SECONDS,
        )

    def send(forecast: DueForecast) -> pd.Timestamp | None:
        nonlocal path, written
        grid, sent, labelled = forecast.panel.grid, now(), with_labels(forecast.table, forecast.panel)
        if sent > deadline:
            troubles.append("it is past the deadline")
            path = path.with_stem(f"{path.stem}-late") if path.exists() else path
        written = deliver(path, partial(write_submission, labelled, grid, target_day.positions(grid), params.submit))
        if not written:
            return None
        _write_totals(forecast, params.submit, path, troubles)
        return sent if target_day.now <= deadline < sent else target_day.now

    rows = rows_with_inbox(workspace, params, target_day.now)
    with (
        contextlib.closing(BestEffortLog(params.name, workspace.forecast_log)) as log,
        blaming(rows.source),
    ):
        forecast = due_forecast(open_model, rows, ForecastRequest(params, day=target_day), log, send)
    return Submission(path, forecast, troubles + log.troubles, written)


def submit_next(workspace: Workspace, params: Params) -> Submission:
    """Forecast the steps after the data's end, where no issue time is set."""
    rows, troubles = read_raw(workspace, params.data), list[str]()
    path, written = workspace.outbox, False

    def send(forecast: DueForecast) -> bool:
        nonlocal path, written
        table = as_written(forecast.table, forecast.panel)
        path = workspace.outbox / f"forecast-{origin_label(table)}.csv"
        if written := deliver(path, partial(write_table, table)):
            _write_totals(forecast, params.submit, path, troubles)
        return written

    open_model = partial(_champion, workspace, params, troubles, REGISTRY_TIMEOUT_SECONDS)
    with (
        contextlib.closing(BestEffortLog(params.name, workspace.forecast_log)) as log,
        blaming(rows.source),
    ):
        forecast = due_next(open_model, rows, ForecastRequest(params), log, send)
    troubles += filter(None, [staleness(forecast.table, forecast.panel.grid)])
    return Submission(path, forecast, troubles + log.troubles, written)


def origin_label(written: pd.DataFrame) -> str:
    """Name a forecast by its latest origin."""
    origin = written["origin"].max()
    return f"{origin:%Y%m%dT%H%M%S}" if isinstance(origin, pd.Timestamp) else str(origin)


def _write_totals(forecast: DueForecast, params: SubmitParams, beside: Path, troubles: list[str]) -> None:
    """Write the sums that `submit` asks for. The forecast itself has gone out, so a failure only degrades the run."""
    if summing := Summing.of(params.by, cumulative=params.cumulative):
        path = beside.with_name(beside.name.replace("forecast", "totals", 1)).with_suffix(".csv")
        try:
            write_table(forecast.summed(summing), path)
        except (InputError, OSError) as error:
            troubles.append(f"the totals were not written: {error}")


def _champion(
    workspace: Workspace, params: Params, troubles: list[str], timeout: float
) -> tuple[FittedModel, int | None]:
    loaded = open_champion(workspace, params, timeout, allow_damaged=True)
    troubles += [f"the registry failed ({loaded.problem}), so the champion's local copy is used"] * bool(loaded.problem)
    return loaded.forecaster.deployed, loaded.version
