"""The Prefect flow: a task for each DVC stage, then one that registers the model."""

import logging
from pathlib import Path
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from tkcast.progress import show_progress
from tkcast_pipelines.preflight import checked_params
from tkcast_pipelines.stages.configure import PARAMS_VARIABLE, STAGES
from tkcast_pipelines.tracking.registration import Registration
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.repository import reproduce

log = logging.getLogger(__name__)


# DVC is the only cache: Prefect's would hash a path rather than its content.
@task(cache_policy=NO_CACHE)
def reproduce_stage(root: Path, target: str, params_json: str) -> bool:
    return reproduce(Workspace(root), target, {PARAMS_VARIABLE: params_json})


@task(name="register", cache_policy=NO_CACHE)
def register_model(root: Path) -> Registration:
    # Imported last: torch and MLflow would otherwise sit in memory beside the stages.
    from tkcast_pipelines.tracking.registry import register

    return register(Workspace(root))


@flow(name="tkcast-retrain")
def retrain(workspace: str = ".", quick: bool = False, settings: dict[str, Any] | None = None) -> Registration:
    """Bring every stage up to date, register the model, and promote it if it beats the champion."""
    show_progress()
    place = Workspace.around(Path(workspace))
    with place.writing():
        params_json = checked_params(place, settings or {}, quick=quick).model_dump_json()
        for name, target in (("version data", "data/raw.dvc"), ("configure", "configure")):
            reproduce_stage.with_options(name=name)(place.root, target, params_json)
        for number, stage in enumerate(STAGES, 1):
            log.info("[%d/%d] %s", number, len(STAGES) + 1, stage)
            if not reproduce_stage.with_options(name=stage)(place.root, stage, params_json):
                log.info("Up to date.")
        log.info("[%d/%d] register", len(STAGES) + 1, len(STAGES) + 1)
        return register_model(place.root)
