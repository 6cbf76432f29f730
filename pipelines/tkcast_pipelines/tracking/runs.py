"""The results of a pipeline run in MLflow: a parent, with a child for each contender and search stage."""

import json
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import mlflow
import pandas as pd
import tenacity
from mlflow import MlflowClient
from mlflow.entities import Run

from tkcast.config.loading import load_params
from tkcast.evaluation.leaderboard import leaderboard_table
from tkcast.models.fitted import FittedModel
from tkcast.models.history import mean_curves
from tkcast.models.storage import load_models, model_hash
from tkcast.report.run_plots import draw_run
from tkcast.search.results import SearchResult
from tkcast_pipelines.tracking.attempts import open_run, same_runs
from tkcast_pipelines.tracking.descriptions import describe_results
from tkcast_pipelines.tracking.entries import (
    DESCRIPTION,
    PARENT,
    child_run,
    flat_metrics,
    log_inputs,
    log_values,
    shortened,
)
from tkcast_pipelines.tracking.models import log_model
from tkcast_pipelines.tracking.search_runs import SearchRuns
from tkcast_pipelines.tracking.store import connect, find_runs
from tkcast_pipelines.tracking.views import RANKED_BY
from tkcast_pipelines.workspace.costs import load_costs
from tkcast_pipelines.workspace.fingerprints import configured_params
from tkcast_pipelines.workspace.layout import Workspace

# Long enough for a database to restart.
RESTART_SECONDS = 120
REPORTS = (
    "validation.json",
    "cleaning.json",
    "error_by_step.csv",
    "error_by_series.csv",
    "forecast.csv",
    "explanation.json",
)
Models = Mapping[str, FittedModel]


# MLflow's client does not repeat a request that creates a run, lest it make two. Here what is there is taken up.
@tenacity.retry(
    retry=tenacity.retry_if_exception(lambda error: getattr(error, "error_code", "") == "TEMPORARILY_UNAVAILABLE"),
    stop=tenacity.stop_after_delay(RESTART_SECONDS),
    wait=tenacity.wait_fixed(2),
    reraise=True,
)
def track_run(workspace: Workspace) -> Run:
    """Log the workspace's results, unless the same ones are logged already. Return the parent run."""
    client, digest = connect(workspace), model_hash(workspace.model)
    for run in (same := same_runs(client, workspace)):
        if run.info.status == "FINISHED" and run.data.tags["model_hash"] == digest:
            return run
    run, models = open_run(client, workspace, same), load_models(workspace.model)
    run_id, evaluated = run.info.run_id, models["evaluated"]
    search = SearchRuns(client, run)
    for stage in SearchResult.read(workspace.outputs("tune") / "search.json").stages:
        search.stage_finished(stage)
    contenders = leaderboard_table(evaluated, models["deployed"], load_costs(workspace, evaluated))
    _log_contenders(client, run, evaluated, contenders)
    _log_results(client, run_id, workspace, models, contenders)
    client.set_tag(run_id, "model_hash", digest)
    client.update_run(run_id, name=f"run {run.data.tags['number']}: {evaluated.design}")
    # The end of this block marks the run as finished.
    with mlflow.start_run(run_id, run.info.experiment_id):
        uri = log_model(workspace.model, models["deployed"], load_params(workspace.params).adapt)
        client.set_tag(run_id, "model_uri", uri)
    return client.get_run(run_id)


def _log_results(
    client: MlflowClient, run_id: str, workspace: Workspace, models: Models, contenders: pd.DataFrame
) -> None:
    params, evaluated, scores = (
        configured_params(workspace),
        models["evaluated"],
        json.loads(workspace.scores.read_bytes()),
    )
    # The values that the model was trained with, so that a comparison shows the search's winners.
    used = {k: v for k, v in params.flat().items() if not k.startswith(("source.", "adapt.", "submit."))} | {
        k: v
        for k, v in models["deployed"].params.flat().items()
        if k.startswith(("decompose.", "window.", "model.", "train."))
    }
    metrics = flat_metrics(scores)
    # The UI's page Compare opens on the metric that was logged first.
    log_values(client, run_id, {}, [(name, value, 0) for name, value in metrics.items() if name == RANKED_BY])
    curves = mean_curves(evaluated.contender.histories)
    points = [(name, value, step) for (step, name), value in curves.set_index("step").stack().dropna().items()]
    log_values(
        client, run_id, used, [*((name, value, 0) for name, value in metrics.items() if name != RANKED_BY), *points]
    )
    log_inputs(client, run_id, workspace, params)
    client.set_tag(run_id, DESCRIPTION, shortened(describe_results(scores["test"], contenders, evaluated.leaderboard)))
    for path in (*(workspace.reports / name for name in REPORTS), workspace.page, workspace.scores):
        client.log_artifact(run_id, str(path), "reports")
    client.log_artifact(run_id, str(workspace.reports / "report.html"))
    with tempfile.TemporaryDirectory() as folder:
        sample, by_step = (pd.read_csv(workspace.reports / name) for name in ("forecast.csv", "error_by_step.csv"))
        draw_run(Path(folder), sample, by_step, curves)
        client.log_artifacts(run_id, folder, "plots")


def _log_contenders(client: MlflowClient, parent: Run, evaluated: FittedModel, contenders: pd.DataFrame) -> None:
    """Log each contender under the same names of metrics as the parent has, so that they compare."""
    left = f"tags.`{PARENT}` = '{parent.info.run_id}' and tags.kind = 'contender'"
    for run in find_runs(client, [parent.info.experiment_id], left):  # by an attempt that was killed
        client.delete_run(run.info.run_id)
    for row in contenders.itertuples():
        tags = {"kind": "contender", "contender": row.name} | (
            {"failure": shortened(row.failure)} if row.failure else {}
        )
        cost = {} if pd.isna(row.fit_seconds) else {"fit_seconds": row.fit_seconds}
        # Its duration is that of its fit, in CPU time.
        started = time.time() - cost.get("fit_seconds", 0)
        run = child_run(client, parent, f"{parent.data.tags['number']} contender: {row.name}", tags, started)
        values = flat_metrics(
            {part: {"model": own} for part, own in evaluated.leaderboard.metrics.get(row.name, {}).items()}
        )
        values |= {"weight": row.weight} | cost
        log_values(client, run.info.run_id, {}, [(name, value, 0) for name, value in values.items()])
        client.set_terminated(run.info.run_id, "FAILED" if row.failure else "FINISHED")
