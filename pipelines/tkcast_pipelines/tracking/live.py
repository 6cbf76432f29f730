"""Showing a run and its trials in MLflow while they train. If that fails, the last stage logs the rest."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

from tkcast.search.results import StageResult, Trial
from tkcast.search.watcher import Watcher
from tkcast_pipelines.failures import first_line
from tkcast_pipelines.tracking.attempts import end_run, open_run, same_runs
from tkcast_pipelines.tracking.search_runs import SearchRuns
from tkcast_pipelines.tracking.store import connect
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)


@contextlib.contextmanager
def showing_progress(workspace: Workspace) -> Iterator[Watcher]:
    """Show the run as running during a stage, and as failed, with the cause, if the stage raises."""
    live = _LiveRun(workspace)
    try:
        yield live
    except BaseException as error:
        status, reason = "FAILED" if isinstance(error, Exception) else "KILLED", f"It stopped: {first_line(error)}."
        live.attempt(lambda runs: end_run(runs.client, runs.parent, status, reason))
        raise


class _LiveRun(Watcher):
    def __init__(self, workspace: Workspace) -> None:
        self._runs: SearchRuns | None = None
        with self._giving_up():
            same = same_runs(client := connect(workspace), workspace)
            # The same run again is not logged twice.
            if not any(run.info.status == "FINISHED" for run in same):
                self._runs = SearchRuns(client, open_run(client, workspace, same))

    def trial_started(self, stage: str, number: int, settings: dict[str, Any]) -> None:
        self.attempt(lambda runs: runs.trial_started(stage, number, settings))

    def trial_finished(self, stage: str, trial: Trial) -> None:
        self.attempt(lambda runs: runs.trial_finished(stage, trial))

    def stage_finished(self, result: StageResult) -> None:
        self.attempt(lambda runs: runs.stage_finished(result))

    def attempt(self, action: Callable[[SearchRuns], None]) -> None:
        if self._runs:
            with self._giving_up():
                action(self._runs)

    @contextlib.contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._runs = None
            log.warning("MLflow does not show this stage while it runs: %s.", first_line(error))
