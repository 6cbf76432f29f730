"""The workspace's own mlflow.db: making it, migrating it, and following a move."""

import contextlib
import functools
import logging
import os
import sqlite3
import subprocess
import sys
import tempfile
from importlib import resources
from pathlib import Path

from alembic.script import ScriptDirectory
from filelock import FileLock
from mlflow import MlflowClient

from tkcast.files import replacing
from tkcast_pipelines.failures import PipelineError
from tkcast_pipelines.workspace.code_hash import library_version
from tkcast_pipelines.workspace.layout import sqlite_url

log = logging.getLogger(__name__)
LOCK_TIMEOUT_SECONDS = 60  # another command may be writing to mlflow.db
LOCATIONS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
]


def open_embedded(home: Path) -> str:
    """Make the store in this folder ready for the installed MLflow, and return its URI."""
    database = home / "mlflow.db"
    try:
        if not database.exists():
            _create(database)
        _relocate(home)
        if not _is_current(database):
            _migrate(database)
    except sqlite3.DatabaseError as error:
        raise PipelineError(
            f"mlflow.db cannot be used ({error}). If it is damaged, restore it from a backup."
        ) from None
    return sqlite_url(database)


def artifacts_uri(home: Path) -> str:
    return (home / "mlartifacts").as_uri()


def _lock(database: Path) -> FileLock:
    return FileLock(database.with_name("mlflow.db.lock"))


def _create(database: Path) -> None:
    """Create it in a scratch folder and move it into place: MLflow cannot open one that is half made."""
    with _lock(database), tempfile.TemporaryDirectory(prefix="mlflow.db.", dir=database.parent) as folder:
        if not database.exists():
            MlflowClient(sqlite_url(scratch := Path(folder) / "mlflow.db")).search_experiments()
            scratch.rename(database)


def _is_current(database: Path) -> bool:
    """Check before MLflow opens it. That would refuse an older store, or migrate it in place without a backup."""
    with _connected(database) as connection:
        return connection.execute("select version_num from alembic_version").fetchall() == [(_latest_revision(),)]


@functools.cache
def _latest_revision() -> str | None:
    return ScriptDirectory(str(resources.files("mlflow.store") / "db_migrations")).get_current_head()


def _migrate(database: Path) -> None:
    """Back it up, migrate a copy, and take that over in one transaction. A kill leaves the old or the new, whole."""
    version = library_version("mlflow")
    backup = database.with_name(f"mlflow.db.before-{version}")
    with _lock(database), tempfile.TemporaryDirectory(prefix="mlflow.db.", dir=database.parent) as folder:
        if _is_current(database):  # another command has just done it
            return
        _copy(database, scratch := Path(folder) / "mlflow.db")
        command = [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_url(scratch)]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise PipelineError(
                f"MLflow {version} cannot migrate mlflow.db, which is left as it was "
                f"({done.stderr.strip().rpartition(os.linesep)[2]}). If a later MLflow wrote it, install that one."
            )
        with replacing(backup) as copy:
            _copy(database, copy)
        _copy(scratch, database)
    log.warning("mlflow.db is migrated for MLflow %s. It is kept as it was in %s.", version, backup.name)


def _copy(source: Path, target: Path) -> None:
    with _connected(source) as old, _connected(target) as new:
        old.backup(new)


def _connected(database: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(database, timeout=LOCK_TIMEOUT_SECONDS))


def _relocate(home: Path) -> None:
    """Rewrite MLflow's absolute paths, or a workspace that was moved or copied would use the old one's files."""
    here = artifacts_uri(home)
    with _connected(home / "mlflow.db") as database, database:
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
