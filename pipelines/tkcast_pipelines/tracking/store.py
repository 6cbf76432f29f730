"""Which MLflow a workspace talks to: its own SQLite file, or the server in MLFLOW_TRACKING_URI."""

import contextlib
import logging
import os
import sqlite3
import tempfile
from pathlib import Path
from urllib.parse import quote, urlsplit

import mlflow
from mlflow import MlflowClient
from mlflow.store.db.db_types import DATABASE_ENGINES

from tkcast_pipelines.failures import PipelineError
from tkcast_pipelines.workspace.layout import Workspace

# Read once: mlflow.set_tracking_uri writes the variable too.
SERVER = os.environ.get("MLFLOW_TRACKING_URI")
MOST_RUNS = 50_000  # the most that MLflow returns from one search
LOCK_TIMEOUT_SECONDS = 60  # another command may be writing to mlflow.db
LOCATIONS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
]


def connect(workspace: Workspace) -> MlflowClient:
    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    if not SERVER:
        _create(_home(workspace))
        try:
            _relocate(_home(workspace))
        except sqlite3.DatabaseError as error:
            raise PipelineError(
                f"mlflow.db cannot be used ({error}). If it is damaged, restore it from a backup."
            ) from None
    mlflow.set_tracking_uri(SERVER or _uri(_home(workspace) / "mlflow.db"))
    return MlflowClient()


def has_store(workspace: Workspace) -> bool:
    return bool(SERVER) or (_home(workspace) / "mlflow.db").exists()


def open_experiment(client: MlflowClient, workspace: Workspace, name: str) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        # Without the tag, the UI opens on its pages for language models.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        # A database, unlike a server, has no place for artifacts.
        serves_artifacts = SERVER and urlsplit(SERVER).scheme.partition("+")[0] not in DATABASE_ENGINES
        return client.create_experiment(name, None if serves_artifacts else _artifacts(_home(workspace)), kind)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def data_archive(workspace: Workspace) -> Path:
    return _home(workspace) / "mlartifacts" / "data"


def _home(workspace: Workspace) -> Path:
    # `dvc exp run --temp` runs stages in a copy, and says where the workspace is.
    return Path(os.environ["DVC_ROOT"]) if "DVC_EXP_NAME" in os.environ and "DVC_ROOT" in os.environ else workspace.root


def _uri(database: Path) -> str:
    return f"sqlite:///{quote(str(database))}"


def _artifacts(home: Path) -> str:
    return (home / "mlartifacts").as_uri()


def _create(home: Path) -> None:
    """Create mlflow.db in a scratch folder and link it into place: MLflow cannot open one that is half made."""
    if (home / "mlflow.db").exists():
        return
    with tempfile.TemporaryDirectory(prefix="mlflow.db.", dir=home) as folder:
        scratch = Path(folder) / "mlflow.db"
        MlflowClient(_uri(scratch)).search_experiments()
        with contextlib.suppress(FileExistsError):
            (home / "mlflow.db").hardlink_to(scratch)


def _relocate(home: Path) -> None:
    """Rewrite MLflow's absolute paths, or a workspace that was moved or copied would use the old one's files."""
    if not (home / "mlflow.db").exists():
        return
    here = _artifacts(home)
    with contextlib.closing(sqlite3.connect(home / "mlflow.db", timeout=LOCK_TIMEOUT_SECONDS)) as database, database:
        if not database.execute("select 1 from sqlite_master where name = 'logged_models'").fetchone():
            return
        stale = "select distinct artifact_location from experiments where artifact_location like 'file:%/mlartifacts'"
        for (old,) in database.execute(f"{stale} and artifact_location != ?", [here]).fetchall():
            for table, column in LOCATIONS:
                database.execute(
                    f"update {table} set {column} = :new || substr({column}, length(:old) + 1) "
                    f"where substr({column}, 1, length(:old)) = :old",
                    {"old": old, "new": here},
                )
