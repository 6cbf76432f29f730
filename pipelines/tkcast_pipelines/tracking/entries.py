"""What runs of every kind have in MLflow: a source, a data set, values and a description."""

import json
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run
from mlflow.tracking.context.default_context import DefaultRunContext
from mlflow.utils.validation import MAX_DATASET_NAME_SIZE, MAX_PARAM_VAL_LENGTH
from ruamel.yaml import YAML

from tkcast.config.params import Params
from tkcast_pipelines.tracking.store import both_experiments, data_archive, find_runs
from tkcast_pipelines.workspace.archive import archive_data
from tkcast_pipelines.workspace.create import git
from tkcast_pipelines.workspace.layout import RAW, Workspace
from tkcast_pipelines.workspace.raw import raw_source

PARAMS_ARTIFACT, POINTER_ARTIFACT, PAGE_ARTIFACT = "params.json", "raw.dvc", "reports/page.json"
DESCRIPTION, PARENT = "mlflow.note.content", "mlflow.parentRunId"
# The narrowest of MLflow's columns for tags and descriptions. PostgreSQL refuses more.
LONGEST_TEXT = 5000


def data_hash(workspace: Workspace) -> str:
    return str(YAML(typ="safe").load(workspace.raw_pointer)["outs"][0]["md5"].removesuffix(".dir"))


def source_tags(workspace: Workspace, command: str) -> dict[str, str]:
    """Say who made a run, by which command, and at which commit of the workspace."""
    tags = {"mlflow.user": DefaultRunContext().tags()["mlflow.user"], "mlflow.source.type": "LOCAL"}
    tags |= {"mlflow.source.name": command, "data_hash": data_hash(workspace) if workspace.raw_pointer.exists() else ""}
    tags["mlflow.source.git.commit"] = git(workspace.root, "rev-parse", "--quiet", "--verify", "HEAD", check=False)
    tags["dvc_experiment"] = os.environ.get("DVC_EXP_NAME", "")
    return {key: value for key, value in tags.items() if value}


def log_dataset(client: MlflowClient, run_id: str, workspace: Workspace) -> None:
    """Name the raw data, with its DVC hash as the digest."""
    name, source = raw_source(workspace)[:MAX_DATASET_NAME_SIZE], json.dumps({"uri": str(RAW)})
    dataset = Dataset(name, data_hash(workspace), "local", source)
    client.log_inputs(run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])


def log_inputs(client: MlflowClient, run_id: str, workspace: Workspace, params: Params) -> None:
    """Log the data's pointer and the resolved settings, so that history needs no commit. Archive the data too."""
    log_dataset(client, run_id, workspace)
    client.log_dict(run_id, params.model_dump(), PARAMS_ARTIFACT)
    client.log_artifact(run_id, str(workspace.raw_pointer))
    hashes = {data_hash(workspace)}
    if not data_archive(workspace).exists():  # the earlier runs are of a release that kept none
        for kind in ("run", "adaptation"):
            earlier = find_runs(client, both_experiments(client, params.name), f"tags.kind = '{kind}'")
            hashes |= {run.data.tags["data_hash"] for run in earlier}
    archive_data(workspace, data_archive(workspace), hashes)


def log_values(
    client: MlflowClient, run_id: str, params: Mapping[str, Any], points: Iterable[tuple[str, float, int]]
) -> None:
    texts = {key: "auto" if value is None else str(value) for key, value in params.items()}
    now = milliseconds(time.time())
    client.log_batch(
        run_id,
        metrics=[Metric(name, float(value), now, int(step)) for name, value, step in points],
        params=[Param(key, text[:MAX_PARAM_VAL_LENGTH]) for key, text in texts.items()],
    )


def flat_metrics(metrics: Mapping[str, Mapping[str, Mapping[str, float]]]) -> dict[str, float]:
    """Flatten the metrics, with names that sort a model's error beside the baselines': test_mae, test_mae_linear."""
    return {
        f"{part}_{metric}" + ("" if method == "model" else f"_{method}"): value
        for part, methods in metrics.items()
        for method, values in methods.items()
        for metric, value in values.items()
    }


def child_run(client: MlflowClient, parent: Run, name: str, tags: dict[str, str], started: float | None = None) -> Run:
    inherited = {
        key: value for key, value in parent.data.tags.items() if key.startswith(("mlflow.source", "mlflow.user"))
    }
    inherited |= {PARENT: parent.info.run_id, "data_hash": parent.data.tags["data_hash"]}
    run = client.create_run(
        parent.info.experiment_id, milliseconds(started or time.time()), inherited | tags, name[:250]
    )
    client.log_inputs(run.info.run_id, parent.inputs.dataset_inputs if parent.inputs else [])
    return run


def shortened(text: str, most: int = LONGEST_TEXT) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
