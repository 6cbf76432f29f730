"""The CPU time of each contender's fit. It differs from run to run, so it is kept apart from what DVC versions."""

import hashlib
import json
from pathlib import Path

from tkcast.files import write_json
from tkcast.models.fitted import FittedModel
from tkcast_pipelines.workspace.layout import Workspace


def save_costs(workspace: Workspace, evaluated: FittedModel) -> None:
    write_json(_path(workspace, evaluated), dict(evaluated.fit_seconds))


def load_costs(workspace: Workspace, evaluated: FittedModel) -> dict[str, float]:
    """Return the seconds by contender, or none if the model was fitted elsewhere."""
    path = _path(workspace, evaluated)
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _path(workspace: Workspace, evaluated: FittedModel) -> Path:
    """Name the file by the recipe and the training rows. The quantiles can change without a new fit."""
    fit = evaluated.params.model_dump_json(exclude={"intervals"}) + evaluated.preparation.model_dump_json()
    return workspace.private / "costs" / f"{hashlib.sha256(fit.encode()).hexdigest()[:16]}.json"
