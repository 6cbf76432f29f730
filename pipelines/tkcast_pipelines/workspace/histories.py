"""How each network's training went, as the stage `train` leaves it."""

import pandas as pd
from pydantic import TypeAdapter

from tkcast.files import write_text
from tkcast.training.results import History
from tkcast_pipelines.workspace.layout import Workspace

HISTORIES = TypeAdapter(list[History])


def save_histories(workspace: Workspace, histories: list[History]) -> None:
    write_text(workspace.outputs("train") / "histories.json", HISTORIES.dump_json(histories).decode())


def load_histories(workspace: Workspace) -> list[History]:
    return HISTORIES.validate_json((workspace.outputs("train") / "histories.json").read_bytes())


def mean_curves(histories: list[History]) -> pd.DataFrame:
    checks = pd.DataFrame([check.model_dump() for history in histories for check in history.checks], dtype=float)
    # Step 0 has no training loss, and a plot would draw the blank as 0.
    return checks[checks["step"] > 0].astype({"step": int}).groupby("step", as_index=False).mean()
