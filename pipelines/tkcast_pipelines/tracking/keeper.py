"""Which workspace may move a champion in a shared registry. A workspace's lock does not reach its clones."""

import socket
import uuid

from mlflow import MlflowClient

from tkcast.files import write_text
from tkcast_pipelines.tracking.store import SERVER
from tkcast_pipelines.workspace.layout import Workspace

KEEPER_TAG = "keeper"


def keeper_tags(workspace: Workspace) -> dict[str, str]:
    """Name this workspace by an id that a move keeps and a copy does not, and by where it lies."""
    if not (path := workspace.private / "id").exists():
        write_text(path, uuid.uuid4().hex)
    return (
        {KEEPER_TAG: f"{path.read_text()}-{path.stat().st_ino} {workspace.root.name} on {socket.gethostname()}"}
        if SERVER
        else {}
    )


def other_keeper(workspace: Workspace, name: str, tags: dict[str, str]) -> str | None:
    """Say which other workspace keeps the registered model that has these tags, if one does."""
    if not SERVER or KEEPER_TAG not in tags:
        return None
    identity, _, place = tags[KEEPER_TAG].partition(" ")
    if keeper_tags(workspace)[KEEPER_TAG].startswith(f"{identity} "):
        return None
    return f"the workspace {place} keeps the champion of {name}. `tkcast take-over` makes this one keep it instead."


def claim(client: MlflowClient, workspace: Workspace, name: str) -> None:
    for key, value in keeper_tags(workspace).items():
        client.set_registered_model_tag(name, key, value)
