"""The state of a fit as files under stages/, which DVC caches. This file has those of the stages before `tune`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from tkcast.config.params import Params
from tkcast.data.features.decompose import Decomposition
from tkcast.data.features.preparation import Preparation
from tkcast.data.quality.clean import Cleaner
from tkcast.data.series.split import Split
from tkcast.files import write_json
from tkcast.stages.state import FitState
from tkcast.stored import Stored
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.parsed import parsed_raw
from tkcast_pipelines.workspace.tables import load_panel, load_table, save_panel, save_table


@dataclass(frozen=True)
class File:
    """How one attribute of a FitState is kept."""

    save: Callable[[Workspace, Any], object]
    load: Callable[[Workspace], Any]


def stored_file(stage: str, name: str, kind: type[Stored]) -> File:
    return File(
        lambda workspace, value: value.write(workspace.outputs(stage) / name),
        lambda workspace: kind.read(workspace.outputs(stage) / name),
    )


def json_file(path: Callable[[Workspace], Path]) -> File:
    return File(
        lambda workspace, value: write_json(path(workspace), value),
        lambda workspace: json.loads(path(workspace).read_bytes()),
    )


class StageFiles(FitState):
    """A FitState on disk. An attribute is written as it is set, and read when it is first needed."""

    keeps_reports = True
    files: ClassVar[dict[str, File]] = {
        "validation": json_file(lambda workspace: workspace.reports / "validation.json"),
        "table": File(
            lambda workspace, table: save_table(workspace.outputs("validate") / "rows.parquet", table),
            lambda workspace: load_table(workspace.outputs("validate") / "rows.parquet")[0],
        ),
        "cleaning": json_file(lambda workspace: workspace.reports / "cleaning.json"),
        "panel": File(save_panel, load_panel),
        "split": stored_file("clean", "split.json", Split),
        "cleaner": stored_file("clean", "cleaner.json", Cleaner),
        "decomposition": stored_file("decompose", "decomposition.json", Decomposition),
        "preparation": stored_file("scale", "preparation.json", Preparation),
    }

    def __init__(self, workspace: Workspace, params: Params) -> None:
        self.workspace, self._params = workspace, params

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.files:
            self.files[name].save(self.workspace, value)
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> Any:
        if name == "parsed":
            vars(self)[name] = parsed_raw(self.workspace, self._params)
        elif name in self.files:
            vars(self)[name] = self.files[name].load(self.workspace)
        else:
            raise AttributeError(name)
        return vars(self)[name]
