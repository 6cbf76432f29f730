"""Whether the registry has changed, told without importing MLflow, which takes as long as torch."""

import contextlib
import os
import sqlite3

from tkcast_pipelines.workspace.layout import Workspace

QUERIES = (
    "select name, alias, version from registered_model_aliases order by 1, 2",
    "select count(*), max(last_updated_time) from model_versions",
    "select status, count(*) from tags join runs using (run_uuid) where key = 'decision' group by 1",
)
PATIENCE_SECONDS = 1  # for a writer; after that MLflow is asked, which waits longer


def registry_stamp(workspace: Workspace) -> str | None:
    """Return a value that changes with any alias, version or decision. None for a server, or a store that fails."""
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return None
    try:
        address = f"{(workspace.home / 'mlflow.db').as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, PATIENCE_SECONDS, uri=True)) as database:
            return repr([database.execute(query).fetchall() for query in QUERIES])
    except sqlite3.Error:
        return None
