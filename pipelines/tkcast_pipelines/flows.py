"""The Prefect flows. Each imports its heavy libraries only when it has work for them.

A flow's `minutes` is the time limit of each of its tasks. Waiting for the workspace's lock does not count.
"""

import logging
from pathlib import Path
from typing import Any

import pandas as pd
from prefect import flow
from prefect.states import Completed, State

from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.errors import InputError
from tkcast.processes import collect_less_often
from tkcast_pipelines.credentials import redact_output
from tkcast_pipelines.environment import with_variables
from tkcast_pipelines.local_services.deployments import follow_workspace
from tkcast_pipelines.production import artifacts
from tkcast_pipelines.production.ingestion import FETCHED, IngestResult, ingest_dropped
from tkcast_pipelines.production.notices import notify, notify_decisions, notify_failure
from tkcast_pipelines.production.preflight import checked_params
from tkcast_pipelines.production.source_feed import fetch_to_inbox, ingest_waiting
from tkcast_pipelines.production.tasks import as_task, explaining, log_to_prefect, run_name
from tkcast_pipelines.stages.heading import stage_heading
from tkcast_pipelines.workspace.fingerprints import PARAMS_VARIABLE
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.migrations import migrate_dvc_yaml
from tkcast_pipelines.workspace.repository import push, version_raw_data

log = logging.getLogger(__name__)
# A worker runs these flows without the command line.
redact_output()
collect_less_often()
MOST_NAMED = 5  # files, in the message of an ingest
USUAL: dict[str, Any] = {
    "flow_run_name": run_name,
    "on_failure": [notify_failure],
    "on_crashed": [notify_failure],
    "persist_result": False,
}


@flow(name="tkcast-retrain", **USUAL)
@explaining
def retrain(
    workspace: str = ".", quick: bool = False, settings: dict[str, Any] | None = None, minutes: float | None = None
) -> State:
    """Bring every stage up to date, register the model, and put it to the gate."""
    from tkcast_pipelines.production.upkeep import count_decisions, register
    from tkcast_pipelines.stages.pipeline import plan_stages, reproduce

    place = _opened(workspace)

    def run_stage(stage: str, heading: str, variables: dict[str, str]) -> None:
        log.info(heading)
        try:
            if not as_task(stage, reproduce, minutes)(place, stage, variables):
                log.info("Up to date.")
        finally:
            if stage == "validate":
                artifacts.publish_validation(place, params.name)

    with place.writing():
        migrate_dvc_yaml(place)
        plan = plan_stages(place)
        for stage in plan.early:
            run_stage(stage, stage, {})
        params = checked_params(place, settings or {}, quick=quick)
        follow_workspace(place)
        as_task("version data", version_raw_data, minutes)(place)
        variables, stages = (
            {PARAMS_VARIABLE: params.model_dump_json()},
            [own for own in plan.rest if own != "configure"],
        )
        as_task("configure", reproduce, minutes)(place, "configure", variables)
        for number, stage in enumerate(stages, 1):
            run_stage(stage, stage_heading(stage, number, len(stages) + 1), variables)
        log.info(stage_heading("register", len(stages) + 1, len(stages) + 1))
        push(place, everything=True)
        with with_variables(variables):
            registration = as_task("register", register, minutes)(place, params, count_decisions(place))
    artifacts.publish_leaderboard(registration)
    notify_decisions(place, filter(None, [registration.decision]))
    return Completed(message=registration.describe(), data=registration)


@flow(name="tkcast-ingest", **USUAL)
@explaining
def ingest(workspace: str = ".", minutes: float = 120) -> State:
    """Take in the source and the drop folder, then judge the champion. It fails if a file was set aside."""
    place = _opened(workspace)
    params, outcomes = load_params(place.params), list[IngestResult]()
    follow_workspace(place)

    def take_in(place: Workspace, path: Path, now: pd.Timestamp | None) -> IngestResult:
        outcome = as_task(f"take in {path.name.removeprefix(FETCHED)}", ingest_dropped, minutes)(place, path, now)
        log.info("%s: %s.", outcome.file, outcome.summary.rstrip("."))
        return outcome

    try:
        outcomes += ingest_waiting(place, params, as_task("fetch from the source", fetch_to_inbox, minutes), take_in)
    finally:
        if outcomes:
            artifacts.publish_ingest(params.name, outcomes)
    if any(outcome.changed for outcome in outcomes):
        from tkcast_pipelines.production.upkeep import registry_with_champion

        if (registry := registry_with_champion(place)) and registry.keeper:
            log.warning("The champion is not judged, since %s", registry.keeper)
        elif registry:
            _run_loop(place, params, minutes, due=False)
    if refused := [f"{outcome.file} was {outcome.summary}" for outcome in outcomes if outcome.set_aside]:
        raise InputError(" ".join(refused))
    return Completed(
        message=" ".join(f"{own.file}: {own.summary}." for own in outcomes[-MOST_NAMED:]) or "Nothing new."
    )


@flow(name="tkcast-adapt", **USUAL)
@explaining
def adapt(workspace: str = ".", minutes: float = 360) -> State:
    """Fine-tune a copy of the champion, and put it to the gate."""
    place = _opened(workspace)
    return Completed(message=_run_loop(place, load_params(place.params), minutes, due=True))


@flow(name="tkcast-forecast", **USUAL)
@explaining
def forecast(workspace: str = ".", day: str = "tomorrow", minutes: float = 45) -> State:
    """Forecast with the champion, into the outbox: `day` if there is an issue time. It waits for no other run."""
    from tkcast.forecasting.labels import as_written
    from tkcast.forecasting.request import ClosedDay, parse_day
    from tkcast_pipelines.production.submitting import Submission, submit, submit_next

    place = _opened(workspace)
    params = load_params(place.params)

    def write_forecast() -> Submission | None:
        try:
            return (
                submit(place, params, parse_day(day, params))
                if params.window.issue_time
                else submit_next(place, params)
            )
        except ClosedDay:
            return None

    if not (submission := as_task("forecast into the outbox", write_forecast, minutes)()):
        return Completed(message=f"Nothing is due for {parse_day(day, params).day}, which is not a working day.")
    log.info(said := submission.describe())
    artifacts.publish_forecast(params.name, said, as_written(submission.forecast.table, submission.forecast.panel))
    if submission.faults:
        notify(place, "stale-data" if len(submission.faults) == 1 and submission.is_stale else "fallback", said)
    follow_workspace(place)
    if params.submit.url:
        log.info(as_task("write to the database", submission.to_database, minutes)(params))
    return Completed(name="Degraded" if submission.faults else "Completed", message=said)


def _opened(workspace: str) -> Workspace:
    log_to_prefect()
    return Workspace.around(Path(workspace))


def _run_loop(place: Workspace, params: Params, minutes: float, *, due: bool) -> str:
    from tkcast_pipelines.production.upkeep import count_decisions, run_loop

    with place.writing():
        as_task("version data", version_raw_data, minutes)(place)
        earlier = as_task("read the registry", count_decisions, minutes)(place)
        done = as_task("judge the champion" + ", and adapt" * due, run_loop, minutes)(place, due=due, since=earlier)
    log.info(done.describe())
    artifacts.publish_decisions(params.name, done)
    # Drift lasts for days, and is told only when the loop acts on it.
    if any(decision.drift for decision in done.decisions):
        notify(place, "drift", f"Drift: {done.drift.describe()}.")
    notify_decisions(place, done.decisions)
    return " ".join(done.describe().splitlines())
