"""The Prefect flows. Each imports its heavy libraries only when it has work for them."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, State

from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.errors import InputError
from tkcast.progress import show_progress
from tkcast_pipelines.credentials import redact_output
from tkcast_pipelines.local_services.orchestration import follow_issue_time
from tkcast_pipelines.production.ingestion import ingest_inbox
from tkcast_pipelines.production.notices import notify, notify_decisions, notify_failure
from tkcast_pipelines.production.preflight import checked_params
from tkcast_pipelines.stages.heading import stage_heading
from tkcast_pipelines.tracking.registration import Registration
from tkcast_pipelines.workspace.fingerprints import PARAMS_VARIABLE, STAGES
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.repository import push, reproduce, version_raw_data

if TYPE_CHECKING:
    from tkcast.upkeep.loop import LoopResult

log = logging.getLogger(__name__)
# A worker runs these flows without the command line.
redact_output()


# DVC is the only cache: Prefect's would hash a path rather than its content.
@task(cache_policy=NO_CACHE)
def reproduce_stage(root: Path, target: str, params_json: str) -> bool:
    return reproduce(Workspace(root), target, {PARAMS_VARIABLE: params_json})


@task(name="version data", cache_policy=NO_CACHE)
def version_data(root: Path) -> None:
    version_raw_data(Workspace(root))


@task(name="register", cache_policy=NO_CACHE)
def register_model(root: Path, params_json: str) -> Registration:
    from tkcast_pipelines.production.upkeep import register

    push(Workspace(root), everything=True)
    return register(Workspace(root), Params.model_validate_json(params_json))


@flow(name="tkcast-retrain", on_failure=[notify_failure], on_crashed=[notify_failure])
def retrain(workspace: str = ".", quick: bool = False, settings: dict[str, Any] | None = None) -> Registration:
    """Bring every stage up to date, register the model, and put it to the gate."""
    show_progress()
    place = Workspace.around(Path(workspace))
    with place.writing():
        params_json = checked_params(place, settings or {}, quick=quick).model_dump_json()
        follow_issue_time(place)
        version_data(place.root)
        reproduce_stage.with_options(name="configure")(place.root, "configure", params_json)
        for number, stage in enumerate(STAGES, 1):
            log.info(stage_heading(stage, number, len(STAGES) + 1))
            if not reproduce_stage.with_options(name=stage)(place.root, stage, params_json):
                log.info("Up to date.")
        log.info(stage_heading("register", len(STAGES) + 1, len(STAGES) + 1))
        registration = register_model(place.root, params_json)
    notify_decisions(place, filter(None, [registration.decision]))
    return registration


@flow(name="tkcast-ingest", on_failure=[notify_failure], on_crashed=[notify_failure])
def ingest(workspace: str = ".") -> None:
    """Take in the drop folder, then judge the champion on the new rows. It fails if a file was set aside."""
    place = Workspace.around(Path(workspace))
    follow_issue_time(place)
    outcomes = list(ingest_inbox(place))
    for outcome in outcomes:
        get_run_logger().info("%s: %s", outcome.file, outcome.summary)
    if any(outcome.changed for outcome in outcomes):
        from tkcast_pipelines.production.upkeep import registry_with_champion, run_loop

        if registry_with_champion(place):
            _report(place, run_loop(place, due=False))
    if refused := [f"{outcome.file} was {outcome.summary}" for outcome in outcomes if outcome.set_aside]:
        raise InputError(" ".join(refused))


@flow(name="tkcast-adapt", on_failure=[notify_failure], on_crashed=[notify_failure])
def adapt(workspace: str = ".") -> None:
    """Fine-tune a copy of the champion, and put it to the gate."""
    from tkcast_pipelines.production.upkeep import run_loop

    place = Workspace.around(Path(workspace))
    _report(place, run_loop(place, due=True))


@flow(name="tkcast-forecast", on_failure=[notify_failure], on_crashed=[notify_failure])
def forecast(workspace: str = ".", day: str = "tomorrow") -> State | None:
    """Forecast with the champion, into the outbox: `day` if there is an issue time. It waits for no other run."""
    from tkcast.forecasting.request import ClosedDay, parse_day
    from tkcast_pipelines.production.submitting import submit, submit_next

    place = Workspace.around(Path(workspace))
    params = load_params(place.params)
    target_day = parse_day(day, params)
    try:
        submission = submit(place, params, target_day) if params.window.issue_time else submit_next(place, params)
    except ClosedDay:
        get_run_logger().info("Nothing is due for %s, which is not a working day.", target_day.day)
        return None
    get_run_logger().info(submission.describe())
    follow_issue_time(place)
    if not submission.faults:
        return None
    only_late_data = len(submission.faults) == 1 and submission.is_stale
    notify(place, "stale-data" if only_late_data else "fallback", submission.describe())
    return Completed(name="Degraded", message=submission.describe())


def _report(place: Workspace, done: "LoopResult") -> None:
    get_run_logger().info(done.describe())
    # Drift lasts for days, and is told only when the loop acts on it.
    if any(decision.drift for decision in done.decisions):
        notify(place, "drift", f"Drift: {done.drift.describe()}.")
    notify_decisions(place, done.decisions)
