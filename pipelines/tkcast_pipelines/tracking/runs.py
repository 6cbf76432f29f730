"""The record of a pipeline run: a parent, a child for each contender and search stage, and their trials under those."""

import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from typing import Any

import mlflow
import tenacity
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run
from ruamel.yaml import YAML

from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.evaluation.leaderboard import leaderboard_table
from tkcast.models.fitted import FittedModel
from tkcast.models.history import History, mean_curves
from tkcast.models.storage import load_models, model_hash
from tkcast.search.results import SearchResult, StageResult, describe_settings
from tkcast_pipelines.tracking.models import log_model
from tkcast_pipelines.tracking.store import MOST_RUNS, connect, data_archive, open_experiment
from tkcast_pipelines.workspace.archive import archive_data
from tkcast_pipelines.workspace.costs import load_costs
from tkcast_pipelines.workspace.fingerprints import code_version, configured_params, fingerprint_path
from tkcast_pipelines.workspace.layout import Workspace

PARAMS_ARTIFACT, POINTER_ARTIFACT, PAGE_ARTIFACT = "params.json", "raw.dvc", "reports/page.json"
LONGEST_PARAM = 6000  # MLflow's limit on a param's value
# Long enough for a database to restart.
RESTART_SECONDS = 120
Models = Mapping[str, FittedModel]


# MLflow's client does not repeat a request that creates a run, lest it make two. Here the leftovers are cleared.
@tenacity.retry(
    retry=tenacity.retry_if_exception(lambda error: getattr(error, "error_code", "") == "TEMPORARILY_UNAVAILABLE"),
    stop=tenacity.stop_after_delay(RESTART_SECONDS),
    wait=tenacity.wait_fixed(2),
    reraise=True,
)
def track_run(workspace: Workspace) -> Run:
    """Log the workspace's results, unless the same ones are logged already. Return the parent run."""
    client, params = connect(workspace), configured_params(workspace)
    experiment = open_experiment(client, workspace, params.name)
    hashes = {
        "data_hash": data_hash(workspace),
        "model_hash": model_hash(workspace.model),
    }
    key = hashlib.sha256(fingerprint_path(workspace, "evaluate").read_bytes() + str(hashes).encode()).hexdigest()[:16]
    earlier = client.search_runs([experiment], f"tags.run_key = '{key}'")
    for run in earlier:
        if run.data.tags["kind"] == "run" and run.info.status == "FINISHED":
            return run
    for run in earlier:  # what is left of an attempt that was killed
        client.delete_run(run.info.run_id)
    number = len(client.search_runs([experiment], "tags.kind = 'run'", max_results=MOST_RUNS)) + 1
    tags = {"kind": "run", "run_key": key, "code_version": code_version("evaluate"), **hashes}
    models = load_models(workspace.model)
    name = f"run {number}: {models['evaluated'].design}"
    # Made by the client, since start_run would add the git remote of wherever tkcast is installed.
    parent = client.create_run(experiment, run_name=name, tags=tags)
    with mlflow.start_run(parent.info.run_id, experiment):
        _log_results(client, parent, workspace, params, models)
        _log_contenders(client, parent, str(number), models, load_costs(workspace, models["evaluated"]))
        for place, stage in enumerate(SearchResult.read(workspace.outputs("tune") / "search.json").stages, 1):
            _log_stage(client, parent, f"{number}.{place}", stage)
    return client.get_run(parent.info.run_id)


def data_hash(workspace: Workspace) -> str:
    return str(YAML(typ="safe").load(workspace.raw_pointer)["outs"][0]["md5"].removesuffix(".dir"))


def log_inputs(client: MlflowClient, run_id: str, workspace: Workspace, params: Params) -> None:
    """Log the data's pointer and the resolved settings, so that history needs no commit. Archive the data too."""
    client.log_dict(run_id, params.model_dump(), PARAMS_ARTIFACT)
    client.log_artifact(run_id, str(workspace.raw_pointer))
    hashes = {data_hash(workspace)}
    if not data_archive(workspace).exists():  # the earlier runs are of a release that kept none
        earlier = client.search_runs(
            [client.get_run(run_id).info.experiment_id], "tags.kind = 'run'", max_results=MOST_RUNS
        )
        hashes |= {run.data.tags["data_hash"] for run in earlier}
    archive_data(workspace, data_archive(workspace), hashes)


def flat_metrics(metrics: Mapping[str, Mapping[str, Mapping[str, float]]]) -> dict[str, float]:
    """Flatten the metrics, with names that sort a model's error beside the baselines': test_mae, test_mae_linear."""
    return {
        f"{part}_{metric}" + ("" if method == "model" else f"_{method}"): value
        for part, methods in metrics.items()
        for method, values in methods.items()
        for metric, value in values.items()
    }


def _log_results(client: MlflowClient, run: Run, workspace: Workspace, params: Params, models: Models) -> None:
    run_id, model = run.info.run_id, models["deployed"]
    # The values that the model was trained with, so that a comparison shows the search's winners.
    used = {k: v for k, v in params.flat().items() if not k.startswith(("adapt.", "submit."))} | {
        k: v for k, v in model.params.flat().items() if k.startswith(("decompose.", "window.", "model.", "train."))
    }
    scores = flat_metrics(json.loads((workspace.reports / "metrics.json").read_bytes()))
    curves = mean_curves(models["evaluated"].contender.histories).set_index("step").stack().dropna()
    points = [(name, value, step) for (step, name), value in curves.items()]
    log_values(client, run_id, used, [*points, *((name, value, 0) for name, value in scores.items())])
    log_inputs(client, run_id, workspace, params)
    for name in (
        "validation.json",
        "cleaning.json",
        "error_by_step.csv",
        "error_by_series.csv",
        "forecast.csv",
        "explanation.json",
    ):
        client.log_artifact(run_id, str(workspace.reports / name), "reports")
    client.log_artifact(run_id, str(workspace.page), "reports")
    client.log_artifact(run_id, str(workspace.reports / "report.html"))
    client.set_tag(run_id, "model_uri", log_model(workspace.model, model, load_params(workspace.params).adapt))


def _log_contenders(client: MlflowClient, parent: Run, label: str, models: Models, seconds: dict[str, float]) -> None:
    """Log each contender under the same names of metrics as the parent has, so that they compare."""
    board = models["evaluated"].leaderboard
    for row in leaderboard_table(models["evaluated"], models["deployed"], seconds).itertuples():
        tags = {"kind": "contender", "contender": row.name}
        tags |= {"failure": row.failure[:LONGEST_PARAM]} if row.failure else {}
        run_id = _child(client, parent, f"{label} contender: {row.name}", tags).info.run_id
        values = flat_metrics({part: {"model": own} for part, own in board.metrics.get(row.name, {}).items()})
        values |= {"weight": row.weight} | ({"fit_seconds": row.fit_seconds} if row.name in seconds else {})
        log_values(client, run_id, {}, [(name, value, 0) for name, value in values.items()])
        client.set_terminated(run_id, "FAILED" if row.failure else "FINISHED")


def _log_stage(client: MlflowClient, parent: Run, label: str, stage: StageResult) -> None:
    run = _child(client, parent, f"{label} search: {stage.name}", {"kind": "stage"})
    errors = [("trial_error", trial.error, trial.number) for trial in stage.trials]
    log_values(
        client,
        run.info.run_id,
        stage.winner.settings,
        [*errors, ("best_validation_error", stage.winner.error, 0)],
    )
    for trial in stage.trials:
        outcome = "winner" if trial is stage.winner else "pruned" if trial.history.pruned else "finished"
        name = f"{label}.{trial.number} {describe_settings(trial.settings)}"
        child = _child(
            client,
            run,
            name + (" (winner)" if outcome == "winner" else ""),
            {"kind": "trial", "outcome": outcome},
        )
        log_values(
            client,
            child.info.run_id,
            trial.settings,
            [*_points(trial.history), ("best_validation_error", trial.error, 0)],
        )
        client.set_terminated(child.info.run_id)
    client.set_terminated(run.info.run_id)


def _child(client: MlflowClient, parent: Run, name: str, tags: dict[str, str]) -> Run:
    inherited = {"mlflow.parentRunId": parent.info.run_id, "run_key": parent.data.tags["run_key"]}
    return client.create_run(parent.info.experiment_id, run_name=name, tags=inherited | tags)


def _points(history: History) -> Iterator[tuple[str, float, int]]:
    for check in history.checks:
        yield from ((name, value, check.step) for name, value in check if name != "step" and value is not None)


def log_values(
    client: MlflowClient, run_id: str, params: Mapping[str, Any], points: list[tuple[str, float, int]]
) -> None:
    now = int(time.time() * 1000)
    client.log_batch(
        run_id,
        metrics=[Metric(name, float(value), now, int(step)) for name, value, step in points],
        params=[Param(key, ("auto" if value is None else str(value))[:LONGEST_PARAM]) for key, value in params.items()],
    )
