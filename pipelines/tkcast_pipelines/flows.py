"""The Prefect flows. Each imports its heavy libraries only when it has work for them."""

import logging
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE

from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.data.write import write_table
from tkcast.errors import InputError
from tkcast.progress import show_progress
from tkcast_pipelines.ingestion import ingest_inbox
from tkcast_pipelines.preflight import checked_params
from tkcast_pipelines.stages.configure import PARAMS_VARIABLE, STAGES
from tkcast_pipelines.tracking.registration import Registration
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.repository import reproduce, version_raw_data

log = logging.getLogger(__name__)


# DVC is the only cache: Prefect's would hash a path rather than its content.
@task(cache_policy=NO_CACHE)
def reproduce_stage(root: Path, target: str, params_json: str) -> bool:
    return reproduce(Workspace(root), target, {PARAMS_VARIABLE: params_json})


@task(name="version data", cache_policy=NO_CACHE)
def version_data(root: Path) -> None:
    version_raw_data(Workspace(root))


@task(name="register", cache_policy=NO_CACHE)
def register_model(root: Path, params_json: str) -> Registration:
    from tkcast_pipelines.upkeep import register

    return register(Workspace(root), Params.model_validate_json(params_json))


@flow(name="tkcast-retrain")
def retrain(workspace: str = ".", quick: bool = False, settings: dict[str, Any] | None = None) -> Registration:
    """Bring every stage up to date, register the model, and put it to the gate."""
    show_progress()
    place = Workspace.around(Path(workspace))
    with place.writing():
        params_json = checked_params(place, settings or {}, quick=quick).model_dump_json()
        version_data(place.root)
        reproduce_stage.with_options(name="configure")(place.root, "configure", params_json)
        for number, stage in enumerate(STAGES, 1):
            log.info("[%d/%d] %s", number, len(STAGES) + 1, stage)
            if not reproduce_stage.with_options(name=stage)(place.root, stage, params_json):
                log.info("Up to date.")
        log.info("[%d/%d] register", len(STAGES) + 1, len(STAGES) + 1)
        return register_model(place.root, params_json)


@flow(name="tkcast-ingest")
def ingest(workspace: str = ".") -> None:
    """Take in the drop folder, then judge the champion on the new rows. It fails if a file was set aside."""
    place = Workspace.around(Path(workspace))
    outcomes = list(ingest_inbox(place))
    for outcome in outcomes:
        get_run_logger().info("%s: %s", outcome.file, outcome.summary)
    if any(outcome.changed for outcome in outcomes):
        from tkcast_pipelines.upkeep import registry_with_champion, run_loop

        if registry_with_champion(place):
            get_run_logger().info(run_loop(place, due=False).describe())
    if refused := [f"{outcome.file} was {outcome.summary}" for outcome in outcomes if outcome.set_aside]:
        raise InputError(" ".join(refused))


@flow(name="tkcast-adapt")
def adapt(workspace: str = ".") -> None:
    """Fine-tune a copy of the champion, and put it to the gate."""
    from tkcast_pipelines.upkeep import run_loop

    get_run_logger().info(run_loop(Workspace.around(Path(workspace)), due=True).describe())


@flow(name="tkcast-forecast")
def forecast(workspace: str = ".") -> None:
    """Forecast with the champion, into the outbox. It waits for no other run."""
    from tkcast_pipelines import upkeep

    place = Workspace.around(Path(workspace))
    table, _ = upkeep.forecast(place, load_params(place.params))
    out = place.outbox / f"forecast-{table['origin'].max():%Y%m%dT%H%M%S}.csv"
    write_table(table, out)
    get_run_logger().info("Wrote %d rows to %s.", len(table), out)
