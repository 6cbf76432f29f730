"""Keeping Prefect's work pool and deployments in step with the workspace."""

import contextlib
import logging
from typing import Any

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentUpdate, GlobalConcurrencyLimitUpdate, WorkPoolCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyOptions, FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.states import Crashed

from tkcast.config.loading import load_params
from tkcast.files import write_text
from tkcast_pipelines.failures import first_line
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.migrations import COLLISIONS, is_outdated, migrate_prefect_yaml
from tkcast_pipelines.workspace.schedules import Schedule, followed

log = logging.getLogger(__name__)
WORK_POOL = "tkcast"


def ensure_work_pool() -> None:
    """Make the pool that prefect.yaml names. `prefect work-pool create` would ask GitHub for its template."""
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(WORK_POOL)
        except ObjectNotFound:
            from prefect.workers.process import ProcessWorker

            template = ProcessWorker.get_default_base_job_template()
            with contextlib.suppress(ObjectAlreadyExists):
                client.create_work_pool(WorkPoolCreate(name=WORK_POOL, type="process", base_job_template=template))


def repoint_deployments(workspace: Workspace) -> None:
    """Point the deployments on the workspace's own server at its present path, which a move or a copy changes."""
    here = {"workspace": str(workspace.root)}
    with get_client(sync_client=True) as client:
        for deployment in _paged(client.read_deployments):
            if deployment.parameters.get("workspace", here["workspace"]) != here["workspace"]:
                client.update_deployment(deployment.id, DeploymentUpdate(parameters=deployment.parameters | here))
                for run in _runs(client, deployment, "SCHEDULED"):
                    client.update_flow_run(run.id, parameters=run.parameters | here)


def free_slots(workspace: Workspace, *, only_worker: bool) -> None:
    """Free what the runs of a worker that was stopped still hold. The `only_worker` also marks them as crashed."""
    with get_client(sync_client=True) as client:
        for deployment in _own(client, workspace):
            if (unfinished := _runs(client, deployment, "PENDING", "RUNNING")) and not only_worker:
                continue  # another worker may have them; if not, their leases run out
            for run in unfinished:
                client.set_flow_run_state(run.id, Crashed(message="`tkcast up` was stopped during it."), force=True)
            if (limit := deployment.global_concurrency_limit) and limit.active_slots:
                client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))


def follow_workspace(workspace: Workspace) -> None:
    """Update Prefect and prefect.yaml for a new issue time or zone, and limit deployments that have no limit yet."""
    path = workspace.root / "prefect.yaml"
    try:
        # Each time Prefect comes first: the file is the record that both are done.
        if schedule := followed(path.read_text(encoding="utf-8"), load_params(workspace.params)):
            _reschedule(workspace, schedule)
            write_text(path, schedule.text)
            log.info("The forecast now runs at `%s`, in %s.", schedule.cron, schedule.zone)
        if is_outdated(path):
            _limit(workspace)
            migrate_prefect_yaml(workspace)
    except Exception as error:  # no run should fail for this, and the next one tries again
        log.warning("The deployments could not follow the workspace: %s.", first_line(error))


def _reschedule(workspace: Workspace, schedule: Schedule) -> None:
    with get_client(sync_client=True) as client:
        for deployment in _own(client, workspace):
            for own in deployment.schedules[:1] if deployment.entrypoint == "tkcast_pipelines.flows.forecast" else []:
                cron = CronSchedule(cron=schedule.cron, timezone=schedule.zone)
                client.update_deployment_schedule(deployment.id, own.id, schedule=cron)


def _limit(workspace: Workspace) -> None:
    with get_client(sync_client=True) as client:
        for deployment in _own(client, workspace):
            if not deployment.global_concurrency_limit:
                options = ConcurrencyOptions.model_validate(
                    {"collision_strategy": COLLISIONS[str(deployment.entrypoint)]}
                )
                client.update_deployment(
                    deployment.id, DeploymentUpdate(concurrency_limit=1, concurrency_options=options)
                )


def _own(client: SyncPrefectClient, workspace: Workspace) -> list[DeploymentResponse]:
    found = _paged(client.read_deployments)
    return [
        own for own in found if own.parameters.get("workspace") == str(workspace.root) and own.entrypoint in COLLISIONS
    ]


def _runs(client: SyncPrefectClient, deployment: DeploymentResponse, *states: str) -> list[FlowRun]:
    wanted = FlowRunFilter.model_validate(
        {"deployment_id": {"any_": [deployment.id]}, "state": {"type": {"any_": states}}}
    )
    return _paged(client.read_flow_runs, flow_run_filter=wanted)


def _paged(read: Any, **options: object) -> list[Any]:
    found: list[Any] = []
    while page := read(offset=len(found), **options):
        found += page
    return found
