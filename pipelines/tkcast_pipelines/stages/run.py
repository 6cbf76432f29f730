"""`tkcast stage NAME`, which dvc.yaml calls."""

import importlib
import os
from pathlib import Path

from tkcast.errors import blaming
from tkcast.processes import exit_with, keep_freed_memory
from tkcast_pipelines.workspace.fingerprints import STAGES, configure, stage_params, state_class
from tkcast_pipelines.workspace.layout import Workspace


def run_stage(stage: str) -> None:
    exit_with(os.getppid())
    keep_freed_memory()
    workspace = Workspace(Path.cwd())
    if stage == "configure":
        configure(workspace)
        return
    params = stage_params(workspace, stage)
    # Imported only now, so that each stage pays only for its own libraries.
    module, name = state_class(stage)
    state = getattr(importlib.import_module(module), name)(workspace, params)
    from tkcast_pipelines.workspace.raw import raw_source

    with blaming(raw_source(workspace)):
        STAGES[stage].run(state, params)
