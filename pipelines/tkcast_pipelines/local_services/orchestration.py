"""Which Prefect a workspace talks to: the one in PREFECT_API_URL, that of `tkcast up`, or a temporary one."""

import contextlib
import logging
import os
import tomllib
from collections.abc import Iterator

from filelock import FileLock, Timeout

from tkcast.config.loading import load_params
from tkcast.files import write_text
from tkcast_pipelines.failures import first_line
from tkcast_pipelines.local_services.processes import HOST, Service, free_port, running
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.schedules import Schedule, followed

log = logging.getLogger(__name__)

WORK_POOL = "tkcast"


def use_workspace_prefect(workspace: Workspace) -> None:
    """Point Prefect at the workspace's own folder. Call this first: Prefect reads its settings on import."""
    (workspace.private / "prefect").mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("PREFECT_HOME", str(workspace.private / "prefect"))
    # tkcast prints its own progress, and errors without a traceback.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


@contextlib.contextmanager
def any_prefect(workspace: Workspace) -> Iterator[None]:
    use_workspace_prefect(workspace)
    if address := os.environ.get("PREFECT_API_URL") or _address_of_up(workspace):
        os.environ["PREFECT_API_URL"] = address
        yield
        return
    with prefect_server(workspace, free_port(), lasting=False):
        try:
            yield
        finally:
            from prefect.events.worker import EventsWorker
            from prefect.logging.handlers import APILogWorker

            # Otherwise they would be sent at exit, when the server has gone.
            EventsWorker.drain_all()
            APILogWorker.drain_all()


@contextlib.contextmanager
def prefect_server(workspace: Workspace, port: int, *, lasting: bool) -> Iterator[Service]:
    """Run a Prefect server on the workspace's own database, and set PREFECT_API_URL to it."""
    home, address = workspace.private / "prefect", f"http://{HOST}:{port}"
    os.environ["PREFECT_API_URL"] = f"{address}/api"
    command = ["prefect", "server", "start", "--host", HOST, "--port", str(port)]
    command += [] if lasting else ["--no-ui", "--no-scheduler", "--no-late-runs"]
    # By default any web page that the user visits could call the server, and so run commands on its worker.
    variables = {"PREFECT_SERVER_CORS_ALLOWED_ORIGINS": address, "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": "true"}
    variables["PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT"] = "false"
    with contextlib.ExitStack() as stack:
        with FileLock(home / "start.lock"):
            # A database whose making was cut short holds nothing, and cannot be migrated.
            for half_made in home.glob("prefect.db*") if (home / "making").exists() else []:
                half_made.unlink()
            if not (home / "prefect.db").exists():
                (home / "making").touch()
            name = "Prefect server" if lasting else "temporary Prefect server"
            service = stack.enter_context(running(workspace, name, command, variables))
            service.wait_until_healthy(port, "/api/health")
            (home / "making").unlink(missing_ok=True)
        yield service


def ensure_work_pool() -> None:
    """Make the pool that prefect.yaml names. `prefect work-pool create` would ask GitHub for its template."""
    from prefect import get_client
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
    from prefect.workers.process import ProcessWorker

    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(WORK_POOL)
        except ObjectNotFound:
            template = ProcessWorker.get_default_base_job_template()
            with contextlib.suppress(ObjectAlreadyExists):
                client.create_work_pool(WorkPoolCreate(name=WORK_POOL, type="process", base_job_template=template))


def repoint_deployments(workspace: Workspace) -> None:
    """Point the deployments on the workspace's own server at its present path, which a move or a copy changes."""
    from prefect import get_client
    from prefect.client.schemas.actions import DeploymentUpdate
    from prefect.client.schemas.filters import FlowRunFilter

    here = {"workspace": str(workspace.root)}
    with get_client(sync_client=True) as client:
        for deployment in client.read_deployments():
            if deployment.parameters.get("workspace", here["workspace"]) != here["workspace"]:
                client.update_deployment(deployment.id, DeploymentUpdate(parameters=deployment.parameters | here))
                waiting = {"deployment_id": {"any_": [deployment.id]}, "state": {"type": {"any_": ["SCHEDULED"]}}}
                for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(waiting)):
                    client.update_flow_run(run.id, parameters=run.parameters | here)


def follow_issue_time(workspace: Workspace) -> None:
    """Move the forecast's schedule in Prefect and in prefect.yaml, if the issue time or the zone has changed."""
    path = workspace.root / "prefect.yaml"
    try:
        if schedule := followed(path.read_text(encoding="utf-8"), load_params(workspace.params)):
            # Prefect first: the file is the record that both are done.
            _reschedule(workspace, schedule)
            write_text(path, schedule.text)
            log.info("The forecast now runs at `%s`, in %s.", schedule.cron, schedule.zone)
    except Exception as error:  # no run should fail for this, and the next one tries again
        log.warning("The forecast's schedule could not follow params.yaml: %s.", first_line(error))


def _reschedule(workspace: Workspace, schedule: Schedule) -> None:
    from prefect import get_client
    from prefect.client.schemas.schedules import CronSchedule

    with get_client(sync_client=True) as client:
        for deployment in client.read_deployments():
            is_ours = deployment.parameters.get("workspace") == str(workspace.root)
            if is_ours and deployment.entrypoint == "tkcast_pipelines.flows.forecast":
                for own in deployment.schedules[:1]:
                    cron = CronSchedule(cron=schedule.cron, timezone=schedule.zone)
                    client.update_deployment_schedule(deployment.id, own.id, schedule=cron)


def _address_of_up(workspace: Workspace) -> str | None:
    try:
        with workspace.up_lock.acquire(timeout=0):
            workspace.up_profile.unlink(missing_ok=True)  # left by one that was killed
            return None
    except Timeout:
        if not workspace.up_profile.exists():
            return None
        return str(tomllib.loads(workspace.up_profile.read_text())["profiles"]["up"]["PREFECT_API_URL"])
