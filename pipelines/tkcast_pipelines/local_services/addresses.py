"""Where the servers of `tkcast up` are, while it runs."""

import os
import tomllib

from filelock import Timeout

from tkcast_pipelines.credentials import redacted
from tkcast_pipelines.workspace.layout import Workspace


def prefect_of_up(workspace: Workspace) -> str | None:
    if not _is_up(workspace) or not workspace.up_profile.exists():
        return None
    return str(tomllib.loads(workspace.up_profile.read_text())["profiles"]["up"]["PREFECT_API_URL"])


def mlflow_address(workspace: Workspace) -> str | None:
    """Return the address of the MLflow UI: the user's server, or that of `tkcast up`."""
    if (server := os.environ.get("MLFLOW_TRACKING_URI", "")).startswith(("http://", "https://")):
        return redacted(server)
    return workspace.mlflow_address.read_text() if _is_up(workspace) and workspace.mlflow_address.exists() else None


def forget_addresses(workspace: Workspace) -> None:
    workspace.up_profile.unlink(missing_ok=True)
    workspace.mlflow_address.unlink(missing_ok=True)


def _is_up(workspace: Workspace) -> bool:
    try:
        with workspace.up_lock.acquire(timeout=0):
            forget_addresses(workspace)  # left by one that was killed
            return False
    except Timeout:
        return True
