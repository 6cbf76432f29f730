"""`tkcast stage NAME`, which dvc.yaml calls."""

import importlib
import os
from pathlib import Path

from tkcast.processes import exit_with, keep_freed_memory
from tkcast_pipelines.workspace.fingerprints import STAGES, configure, stage_params
from tkcast_pipelines.workspace.layout import Workspace


def run_stage(stage: str) -> None:
    exit_with(os.getppid())
    keep_freed_memory()
    workspace = Workspace(Path.cwd())
    if stage == "configure":
        configure(workspace)
        return
    params = stage_params(workspace, stage)
    # Imported by name, so that each stage pays only for its own libraries.
    module = importlib.import_module(f"{__package__}.{STAGES[stage].module}")
    getattr(module, stage)(workspace, params)
