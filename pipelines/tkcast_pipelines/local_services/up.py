"""`tkcast up`: the Prefect server, a worker and the MLflow UI, together until they are stopped."""

import contextlib
import os
import time
from collections.abc import Callable

from filelock import Timeout

from tkcast.errors import InputError
from tkcast.files import write_text
from tkcast_pipelines.credentials import redacted
from tkcast_pipelines.local_services.orchestration import (
    WORK_POOL,
    ensure_work_pool,
    follow_issue_time,
    prefect_server,
    repoint_deployments,
    use_workspace_prefect,
)
from tkcast_pipelines.local_services.processes import HOST, Service, free_port, running
from tkcast_pipelines.workspace.create import template
from tkcast_pipelines.workspace.layout import Workspace

LOCK_TIMEOUT_SECONDS = 2  # other commands hold the lock for a moment, to see whether `up` is running


def serve_until_stopped(workspace: Workspace, ports: tuple[int, int], announce: Callable[[str, str], None]) -> None:
    """Run Prefect's server, a worker and the MLflow UI until interrupted.

    A server that the user has named in PREFECT_API_URL or MLFLOW_TRACKING_URI is used, not started.
    """
    prefect_url, mlflow_url = os.environ.get("PREFECT_API_URL"), os.environ.get("MLFLOW_TRACKING_URI")
    use_workspace_prefect(workspace)
    services: list[Service] = []
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(workspace.up_lock.acquire(timeout=LOCK_TIMEOUT_SECONDS))
        except Timeout:
            raise InputError("`tkcast up` is already running in this workspace. Stop that one first.") from None
        workspace.up_profile.unlink(missing_ok=True)
        if not prefect_url:
            services.append(stack.enter_context(prefect_server(workspace, free_port(ports[0]), lasting=True)))
            # Otherwise `prefect deploy` would start a second server on the same database.
            address = os.environ["PREFECT_API_URL"]
            write_text(workspace.up_profile, f'active = "up"\n[profiles.up]\nPREFECT_API_URL = "{address}"\n')
            stack.callback(workspace.up_profile.unlink, missing_ok=True)
        ensure_work_pool()
        if not prefect_url:
            repoint_deployments(workspace)
        worker = ["prefect", "worker", "start", "--pool", WORK_POOL, "--type", "process", "--install-policy", "never"]
        variables = {"MLFLOW_TRACKING_URI": mlflow_url, "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": None}
        services.append(stack.enter_context(running(workspace, "Prefect worker", worker, variables)))
        if not mlflow_url:
            port = free_port(ports[1])
            services.append(stack.enter_context(_mlflow_ui(workspace, port)))
            services[-1].wait_until_healthy(port, "/health")
            mlflow_url = f"http://{HOST}:{port}"
        follow_issue_time(workspace)
        announce(os.environ["PREFECT_API_URL"].removesuffix("/api"), redacted(mlflow_url))
        settings = workspace.params.read_bytes()
        while True:
            for service in services:
                service.check_running()
            with contextlib.suppress(FileNotFoundError):  # an editor is replacing it
                if (edited := workspace.params.read_bytes()) != settings:
                    settings = edited
                    follow_issue_time(workspace)
            time.sleep(1)


def _mlflow_ui(workspace: Workspace, port: int) -> contextlib.AbstractContextManager[Service]:
    from tkcast_pipelines.tracking.store import connect

    store = connect(workspace).tracking_uri
    variables = dict(line.split("=", 1) for line in template("mlflow.env").splitlines() if not line.startswith("#"))
    command = ["mlflow", "server", "--backend-store-uri", store, "--host", HOST, "--port", str(port)]
    return running(workspace, "MLflow UI", command, variables)
