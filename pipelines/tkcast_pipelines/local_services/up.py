"""`tkcast up`: the Prefect server, a worker, the MLflow UI and Optuna's dashboard, until they are stopped."""

import contextlib
import importlib.util
import logging
import os
import time
from collections.abc import Callable, Mapping

from filelock import Timeout

from tkcast.config.loading import load_params
from tkcast.errors import InputError
from tkcast.files import write_text
from tkcast_pipelines.credentials import redacted
from tkcast_pipelines.environment import FAIL_FAST_VARIABLES, OPTUNA_VARIABLE, with_variables
from tkcast_pipelines.failures import PipelineError, first_line
from tkcast_pipelines.local_services.addresses import forget_addresses
from tkcast_pipelines.local_services.orchestration import prefect_server, use_workspace_prefect
from tkcast_pipelines.local_services.processes import HOST, Service, free_port, running
from tkcast_pipelines.workspace.create import template
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)
LOCK_TIMEOUT_SECONDS = 2  # other commands hold the lock for a moment, to see whether `up` is running


def serve_until_stopped(
    workspace: Workspace, ports: Mapping[str, int], announce: Callable[[dict[str, str]], None]
) -> None:
    """Run the servers and a worker until interrupted. `announce` gets the address of each page, by its title.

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
        forget_addresses(workspace)
        stack.callback(forget_addresses, workspace)
        if not prefect_url:
            services.append(stack.enter_context(prefect_server(workspace, free_port(ports["prefect"]), lasting=True)))
            # Otherwise `prefect deploy` would start a second server on the same database.
            address = os.environ["PREFECT_API_URL"]
            write_text(workspace.up_profile, f'active = "up"\n[profiles.up]\nPREFECT_API_URL = "{address}"\n')
        # Only now, since Prefect reads its address on import.
        from tkcast_pipelines.local_services import deployments

        deployments.ensure_work_pool()
        if not prefect_url:
            deployments.repoint_deployments(workspace)
        deployments.follow_workspace(workspace)
        deployments.free_slots(workspace, only_worker=not prefect_url)
        worker = [
            "prefect",
            "worker",
            "start",
            "--pool",
            deployments.WORK_POOL,
            "--type",
            "process",
            "--install-policy",
            "never",
        ]
        variables = {"MLFLOW_TRACKING_URI": mlflow_url, "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": None}
        services.append(stack.enter_context(running(workspace, "Prefect worker", worker, variables)))
        if not mlflow_url:
            services.append(stack.enter_context(_mlflow_ui(workspace, port := free_port(ports["mlflow"]))))
            services[-1].wait_until_healthy(port, "/health")
            write_text(workspace.mlflow_address, mlflow_url := f"http://{HOST}:{port}")
        pages = {"Prefect": os.environ["PREFECT_API_URL"].removesuffix("/api"), "MLflow": redacted(mlflow_url)}
        announce(pages | _ranking(workspace, pages["MLflow"]) | _dashboard(workspace, ports["optuna"], stack))
        settings = workspace.params.read_bytes()
        while True:
            for service in services:
                service.check_running()
            with contextlib.suppress(FileNotFoundError):  # an editor is replacing it
                if (edited := workspace.params.read_bytes()) != settings:
                    settings = edited
                    deployments.follow_workspace(workspace)
            time.sleep(1)


def _mlflow_ui(workspace: Workspace, port: int) -> contextlib.AbstractContextManager[Service]:
    from tkcast_pipelines.tracking.store import connect

    store = connect(workspace).tracking_uri
    variables = dict(line.split("=", 1) for line in template("mlflow.env").splitlines() if not line.startswith("#"))
    command = ["mlflow", "server", "--backend-store-uri", store, "--host", HOST, "--port", str(port)]
    return running(workspace, "MLflow UI", command, variables)


def _ranking(workspace: Workspace, address: str) -> dict[str, str]:
    """Give the link to the ranked runs. The worker must go on if a shared MLflow is down."""
    from tkcast_pipelines.tracking.store import connect
    from tkcast_pipelines.tracking.views import open_ranked_experiment, ranked_link

    if not address.startswith("http"):
        return {}
    try:
        with with_variables(FAIL_FAST_VARIABLES):
            experiment = open_ranked_experiment(connect(workspace), workspace, load_params(workspace.params).name)
    except Exception as error:
        log.warning("MLflow does not answer: %s.", first_line(error))
        return {}
    return {"Models": ranked_link(address, experiment)}


def _dashboard(workspace: Workspace, port: int, stack: contextlib.ExitStack) -> dict[str, str]:
    """Start Optuna's dashboard if it is installed. Nothing else stops if it fails."""
    if not importlib.util.find_spec("optuna_dashboard"):
        return {"Optuna": "not shown: install tkcast with the extra `dashboard`"}
    command = ["tkcast_pipelines.local_services.dashboard", str(port := free_port(port))]
    service = stack.enter_context(
        running(workspace, "Optuna dashboard", command, {OPTUNA_VARIABLE: workspace.studies_url()})
    )
    try:
        service.wait_until_healthy(port, "/api/meta")
    except PipelineError as error:
        return {"Optuna": f"not shown: {error}"}
    return {"Optuna": f"http://{HOST}:{port}"}
