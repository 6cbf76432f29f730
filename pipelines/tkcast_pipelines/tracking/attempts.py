"""Which MLflow run a pipeline's stages belong to, though they may be separate processes."""

import hashlib
import json
import os
import socket
import time

from mlflow import MlflowClient
from mlflow.entities import Run

from tkcast_pipelines.markdown import escaped
from tkcast_pipelines.tracking.entries import (
    DESCRIPTION,
    PARENT,
    data_hash,
    log_dataset,
    milliseconds,
    shortened,
    source_tags,
)
from tkcast_pipelines.tracking.store import find_runs
from tkcast_pipelines.tracking.views import open_ranked_experiment
from tkcast_pipelines.workspace.fingerprints import PARAMS_VARIABLE, code_version, configured_params, fingerprint_path
from tkcast_pipelines.workspace.layout import Workspace


def same_runs(client: MlflowClient, workspace: Workspace) -> list[Run]:
    """Find the runs that had the present data, settings and code."""
    experiment = open_ranked_experiment(client, workspace, configured_params(workspace).name)
    return find_runs(client, [experiment], f"tags.kind = 'run' and tags.run_key = '{_key(workspace)}'")


def open_run(client: MlflowClient, workspace: Workspace, same: list[Run]) -> Run:
    """Carry on this folder's unfinished run among the `same` ones, or begin a new one."""
    folder = hashlib.sha256(f"{socket.gethostname()} {workspace.root}".encode()).hexdigest()[:12]
    for run in same:
        if run.data.tags.get("folder") == folder and run.info.status != "FINISHED":
            if run.info.status != "RUNNING":
                client.update_run(run.info.run_id, "RUNNING")
            return run
    experiment = open_ranked_experiment(client, workspace, configured_params(workspace).name)
    earlier = find_runs(client, [experiment], "tags.kind = 'run'", deleted=True)
    # A folder has one run at a time.
    for run in earlier:
        if run.data.tags.get("folder") == folder and run.info.status == "RUNNING":
            end_run(client, run, "KILLED", "It was stopped before it had finished.")
    number, changes = len(earlier) + 1, json.loads(workspace.overrides.read_bytes())
    command = (
        "tkcast run"
        if PARAMS_VARIABLE in os.environ
        else "dvc exp run"
        if "DVC_EXP_NAME" in os.environ
        else "dvc repro"
    )
    tags = {"kind": "run", "number": str(number), "run_key": _key(workspace), "folder": folder}
    tags |= {"code_version": code_version("evaluate")} | source_tags(workspace, command)
    tags |= {"overrides": shortened(" ".join(f"{key}={value}" for key, value in changes.items()))} if changes else {}
    started = workspace.start_mark.stat().st_mtime if workspace.start_mark.exists() else time.time()
    # Made by the client, since start_run would add the git remote of wherever tkcast is installed.
    run_id = client.create_run(experiment, milliseconds(started), tags, f"run {number}: training").info.run_id
    log_dataset(client, run_id, workspace)
    return client.get_run(run_id)


def end_run(client: MlflowClient, run: Run, status: str, reason: str = "") -> None:
    """End a run, and those under it that are still running."""
    running = f"tags.`{PARENT}` = '{run.info.run_id}' and attributes.status = 'RUNNING'"
    for child in find_runs(client, [run.info.experiment_id], running):
        end_run(client, child, status)
    if reason:
        client.set_tag(run.info.run_id, DESCRIPTION, shortened(escaped(reason)))
    client.set_terminated(run.info.run_id, status)


def _key(workspace: Workspace) -> str:
    content = fingerprint_path(workspace, "evaluate").read_bytes() + data_hash(workspace).encode()
    return hashlib.sha256(content).hexdigest()[:16]
