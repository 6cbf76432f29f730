"""A search in MLflow: under the pipeline's run, one for each stage, and under those one for each trial."""

from collections.abc import Iterator
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run

from tkcast.models.history import History
from tkcast.search.results import StageResult, Trial, describe_settings
from tkcast.search.watcher import Watcher
from tkcast_pipelines.tracking.entries import PARENT, child_run, log_values
from tkcast_pipelines.tracking.store import find_runs


class SearchRuns(Watcher):
    """It logs only what MLflow lacks, so it may be told of a search again, whole or in part."""

    def __init__(self, client: MlflowClient, parent: Run) -> None:
        self.client, self.parent = client, parent
        self._stages = {run.data.tags["stage"]: run for run in self._children(parent, "stage")}
        self._trials = {
            (stage, int(run.data.tags["trial"])): run
            for stage, own in self._stages.items()
            for run in self._children(own, "trial")
        }
        runs = [*self._stages.values(), *self._trials.values()]
        self._done = {run.info.run_id for run in runs if run.info.status == "FINISHED"}

    def trial_started(self, stage: str, number: int, settings: dict[str, Any]) -> None:
        if (stage, number) not in self._trials:
            own = self._stage(stage)
            name = f"{own.data.tags['label']}.{number} {describe_settings(settings)}"
            self._trials[stage, number] = run = child_run(
                self.client, own, name, {"kind": "trial", "trial": str(number)}
            )
            log_values(self.client, run.info.run_id, settings, [])

    def trial_finished(self, stage: str, trial: Trial) -> None:
        self.trial_started(stage, trial.number, trial.settings)
        if (run_id := self._trials[stage, trial.number].info.run_id) not in self._done:
            points = [("best_validation_error", trial.error, 0), *curves(trial.history)]
            log_values(self.client, run_id, trial.settings, points)
            self.client.set_tag(run_id, "outcome", "pruned" if trial.history.pruned else "finished")
            self._finish(run_id)

    def stage_finished(self, result: StageResult) -> None:
        if (run_id := self._stage(result.name).info.run_id) in self._done:
            return
        for trial in result.trials:
            self.trial_finished(result.name, trial)
        winner = self._trials[result.name, result.winner.number].info
        self.client.set_tag(winner.run_id, "outcome", "winner")
        self.client.update_run(winner.run_id, name=f"{winner.run_name.removesuffix(' (winner)')} (winner)")
        errors = [("trial_error", trial.error, trial.number) for trial in result.trials]
        log_values(
            self.client, run_id, result.winner.settings, [("best_validation_error", result.winner.error, 0), *errors]
        )
        self._finish(run_id)

    def _stage(self, name: str) -> Run:
        if name not in self._stages:
            label = f"{self.parent.data.tags['number']}.{len(self._stages) + 1}"
            tags = {"kind": "stage", "stage": name, "label": label}
            run = child_run(self.client, self.parent, f"{label} search: {name}", tags)
            self._stages[name] = self.client.get_run(run.info.run_id)
        return self._stages[name]

    def _children(self, run: Run, kind: str) -> list[Run]:
        condition = f"tags.`{PARENT}` = '{run.info.run_id}' and tags.kind = '{kind}'"
        return find_runs(self.client, [run.info.experiment_id], condition)

    def _finish(self, run_id: str) -> None:
        self.client.set_terminated(run_id)
        self._done.add(run_id)


def curves(history: History) -> Iterator[tuple[str, float, int]]:
    for check in history.checks:
        yield from ((name, value, check.step) for name, value in check if name != "step" and value is not None)
