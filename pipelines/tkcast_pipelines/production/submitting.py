"""A day's forecast into the outbox, whatever has gone wrong. It takes no lock, so it waits for no training."""

import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path

from tkcast.adaptation.evidence import Evidence
from tkcast.adaptation.log import ForecastLog
from tkcast.config.params import Params
from tkcast.data.lead import deadline_for
from tkcast.errors import InputError, blaming, listing
from tkcast.forecaster import Forecaster
from tkcast.routine.day import Occasion
from tkcast.routine.issue import DayForecast, due_forecast
from tkcast.routine.submission import write_submission
from tkcast_pipelines.production.ingestion import rows_with_inbox
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Submission:
    path: Path
    forecast: DayForecast
    troubles: list[str]

    @property
    def fallbacks(self) -> dict[str, int]:
        """How many rows each one marks."""
        marks = self.forecast.table["fallback"].str.split("; ").explode()
        return marks[marks != ""].value_counts().to_dict()

    @property
    def faults(self) -> list[str]:
        """If there are any, the run is degraded."""
        faults = [f"{mark} in {count:,} rows" for mark, count in self.fallbacks.items()]
        faults += [f"the model could not run: {self.forecast.failure}"] * bool(self.forecast.failure)
        faults += [f"series {listing(self.forecast.gone)} are no longer read, and are left out"] * bool(
            self.forecast.gone
        )
        return faults + self.troubles

    def describe(self) -> str:
        written = f"Wrote {len(self.forecast.table):,} rows to {self.path}."
        return f"{written} Degraded: {'; '.join(self.faults).rstrip('.')}." if self.faults else written


def submit(workspace: Workspace, params: Params, occasion: Occasion) -> Submission:
    """A run after the deadline never replaces the file of one before it."""
    late = occasion.now > deadline_for(occasion.day, params.window, occasion.now.tz)
    path = workspace.outbox / f"forecast-{occasion.day}.{params.submit.file}"
    path = path.with_stem(f"{path.stem}-late") if late and path.exists() else path

    def open_champion() -> tuple[Forecaster, int | None]:
        from tkcast_pipelines.tracking.registry import open_forecaster

        return open_forecaster(workspace, params, None)

    def deliver(forecast: DayForecast) -> None:
        grid = forecast.panel.grid
        write_submission(forecast.table, grid, occasion.positions(grid), params.submit, path)

    rows = rows_with_inbox(workspace, params, occasion.now)
    troubles = ["it is past the deadline"] * late
    try:
        book = ForecastLog(params.name, workspace.forecast_log)
    except (InputError, OSError) as error:
        book, troubles = ForecastLog(params.name), [*troubles, f"it is not logged: {error}"]
    with contextlib.closing(book), blaming(rows.attrs["source"]):
        forecast = due_forecast(open_champion, Evidence(rows, params.adapt), book, params, occasion, deliver)
    return Submission(path, forecast, troubles)
