"""Which MLflow a workspace talks to: its own SQLite file, or the server in MLFLOW_TRACKING_URI."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.store.db.db_types import DATABASE_ENGINES

from tkcast_pipelines.tracking.embedded import artifacts_uri, open_embedded
from tkcast_pipelines.workspace.layout import Workspace

# Read once: mlflow.set_tracking_uri writes the variable too.
SERVER = os.environ.get("MLFLOW_TRACKING_URI")


def connect(workspace: Workspace) -> MlflowClient:
    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    mlflow.set_tracking_uri(SERVER or open_embedded(workspace.home))
    if not SERVER:  # or a child process would take the workspace's own store for a shared one
        os.environ.pop("MLFLOW_TRACKING_URI", None)
    return MlflowClient()


def has_store(workspace: Workspace) -> bool:
    return bool(SERVER) or (workspace.home / "mlflow.db").exists()


def open_experiment(client: MlflowClient, workspace: Workspace, name: str) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        # Without the tag, the UI opens on its pages for language models.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        # A database, unlike a server, has no place for artifacts.
        serves_artifacts = SERVER and urlsplit(SERVER).scheme.partition("+")[0] not in DATABASE_ENGINES
        return client.create_experiment(name, None if serves_artifacts else artifacts_uri(workspace.home), kind)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def upkeep_name(name: str) -> str:
    """Name the experiment of a model's ingests, adaptations and decisions, which would crowd out its runs."""
    return f"{name} upkeep"


def both_experiments(client: MlflowClient, name: str) -> list[str]:
    """Find those that exist. The first release kept all in one, and MLflow cannot move a run."""
    return [own.experiment_id for own in map(client.get_experiment_by_name, (name, upkeep_name(name))) if own]


def find_runs(client: MlflowClient, experiments: Sequence[str], condition: str, *, deleted: bool = False) -> list[Run]:
    """Return every run that meets the condition, however many pages that takes. The latest comes first."""
    runs, token, view = list[Run](), None, ViewType.ALL if deleted else ViewType.ACTIVE_ONLY
    while experiments:
        runs += (page := client.search_runs(list(experiments), condition, view, page_token=token))
        if not (token := page.token):
            break
    return runs


def data_archive(workspace: Workspace) -> Path:
    return workspace.home / "mlartifacts" / "data"
