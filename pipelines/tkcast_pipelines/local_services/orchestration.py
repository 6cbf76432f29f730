"""Which Prefect a workspace talks to: the one in PREFECT_API_URL, that of `tkcast up`, or a temporary one."""

import contextlib
import os
from collections.abc import Iterator

from filelock import FileLock

from tkcast_pipelines.local_services.addresses import prefect_of_up
from tkcast_pipelines.local_services.processes import HOST, LAUNCHER, Service, free_port, running
from tkcast_pipelines.workspace.file_system import check_file_system
from tkcast_pipelines.workspace.layout import Workspace


def use_workspace_prefect(workspace: Workspace) -> None:
    """Point Prefect at the workspace's own folder. Call this first: Prefect reads its settings on import."""
    (workspace.private / "prefect").mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("PREFECT_HOME", str(workspace.private / "prefect"))
    # tkcast prints its own progress, and errors without a traceback.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


@contextlib.contextmanager
def any_prefect(workspace: Workspace) -> Iterator[None]:
    use_workspace_prefect(workspace)
    if address := os.environ.get("PREFECT_API_URL") or prefect_of_up(workspace):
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
    check_file_system(workspace.root)
    home, address = workspace.private / "prefect", f"http://{HOST}:{port}"
    os.environ["PREFECT_API_URL"] = f"{address}/api"
    command = [LAUNCHER, "prefect", "server", "start", "--host", HOST, "--port", str(port)]
    command += [] if lasting else ["--no-ui", "--no-scheduler", "--no-late-runs"]
    # By default any web page that the user visits could call the server, and so run commands on its worker.
    variables = {"PREFECT_SERVER_CORS_ALLOWED_ORIGINS": address, "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": "true"}
    variables["PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT"] = "false"
    # Kept in memory, the lease of a run that was killed would be lost with the server, and its slot never freed.
    variables["PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE"] = "prefect.server.concurrency.lease_storage.filesystem"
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
