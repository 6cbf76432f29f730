"""How each network's training went, as the stage `train` leaves it."""

from pydantic import TypeAdapter

from tkcast.files import write_text
from tkcast.models.history import History
from tkcast_pipelines.workspace.layout import Workspace

HISTORIES = TypeAdapter(list[History])


def save_histories(workspace: Workspace, histories: list[History]) -> None:
    write_text(workspace.outputs("train") / "histories.json", HISTORIES.dump_json(histories).decode())


def load_histories(workspace: Workspace) -> list[History]:
    return HISTORIES.validate_json((workspace.outputs("train") / "histories.json").read_bytes())
