"""Running one stage, for `tkcast run` or as the command `tkcast stage NAME`."""

import contextlib
import importlib
import os
from collections.abc import Iterator
from typing import Any

from tkcast.errors import blaming
from tkcast.processes import keep_freed_memory
from tkcast.stages.order import PREPARING
from tkcast_pipelines.cluster.choice import on_any_cluster
from tkcast_pipelines.workspace.fingerprints import STAGES, UNTRACKED_VARIABLE, configure, stage_params, state_class
from tkcast_pipelines.workspace.layout import Workspace


def run_stage(workspace: Workspace, stage: str) -> None:
    keep_freed_memory()
    if stage == "configure":
        configure(workspace)
        return
    params = stage_params(workspace, stage)
    # Imported only now, so that each stage pays only for its own libraries.
    module, name = state_class(stage)
    state = getattr(importlib.import_module(module), name)(workspace, params)
    from tkcast_pipelines.workspace.raw import raw_source

    with _tracked(workspace, stage, state), blaming(raw_source(workspace)), on_any_cluster():
        STAGES[stage].run(state, params)


@contextlib.contextmanager
def _tracked(workspace: Workspace, stage: str, state: Any) -> Iterator[None]:
    """Show the run in MLflow from its first stage that trains, and log its results after the last."""
    if STAGES[stage].module == PREPARING or os.environ.get(UNTRACKED_VARIABLE):
        yield
        return
    from tkcast_pipelines.tracking.live import showing_progress
    from tkcast_pipelines.tracking.runs import track_run

    with showing_progress(workspace) as state.watcher:
        yield
    if stage == "evaluate":
        track_run(workspace)
