"""The commands `run`, `reproduce` and `stage`."""

import contextlib
import logging
import os
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import psutil

from tkcast.config.loading import parse_settings
from tkcast.errors import InputError, listing
from tkcast.processes import exit_with
from tkcast_pipelines.stages.run import run_stage
from tkcast_pipelines.workspace.fingerprints import STAGES
from tkcast_pipelines.workspace.layout import Workspace

if TYPE_CHECKING:
    from tkcast_pipelines.tracking.registration import Registration

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    from tkcast_pipelines.local_services.addresses import mlflow_address
    from tkcast_pipelines.production.last_run import inputs_of_a_run, note_run, repeated_run

    workspace, settings = Workspace.around(Path.cwd()), parse_settings(arguments.set)
    inputs = inputs_of_a_run(workspace, settings, quick=arguments.quick), mlflow_address(workspace)
    if summary := repeated_run(workspace, inputs):
        log.info("Every stage is up to date.")
        print(summary)
        return
    registration = _run_the_flow(workspace, settings, quick=arguments.quick)
    from tkcast_pipelines.cli.run_summary import describe_run

    print(describe_run(workspace, registration))
    note_run(workspace, inputs, describe_run(workspace, replace(registration, is_new=False, decision=None)))


def _run_the_flow(workspace: Workspace, settings: dict[str, Any], *, quick: bool) -> "Registration":
    from tkcast_pipelines.local_services.orchestration import any_prefect
    from tkcast_pipelines.production.preflight import checked_params

    # The flow checks again under the lock. Here, bad input is answered without waiting for a server.
    try:
        checked_params(workspace, settings, quick=quick)
    except InputError:
        from tkcast_pipelines.stages.pipeline import plan_stages

        if not plan_stages(workspace).early:  # or they may yet bring the data
            raise
    log.info("Starting Prefect.")
    with any_prefect(workspace):
        from tkcast_pipelines.flows import retrain
        from tkcast_pipelines.local_services.deployments import ensure_work_pool

        ensure_work_pool()
        # Prefect hands back the data of the state that a flow returns.
        return cast("Registration", retrain(str(workspace.root), quick, settings))


def reproduce(arguments: Namespace) -> int:
    from tkcast_pipelines.cli.tables import format_table
    from tkcast_pipelines.production.reproduction import reproduce_run

    metrics = reproduce_run(Workspace.around(Path.cwd()), arguments.run_id)
    rows = [(m.metric, f"{m.logged:.9g}", f"{m.rebuilt:.9g}", "" if m.same else "differs") for m in metrics]
    print(format_table(rows, header=["metric", "logged", "rebuilt", ""], right=(1, 2)))
    differing = sum(not metric.same for metric in metrics)
    print(f"{differing} of {len(metrics)} metrics differ." if differing else "Reproduced: every metric is the same.")
    return int(differing > 0)


def stage(arguments: Namespace) -> None:
    if arguments.name not in ("configure", *STAGES):
        raise InputError(f"there is no stage {arguments.name!r}. Give one of {listing(['configure', *STAGES], 20)}.")
    exit_with(_caller())
    run_stage(Workspace(Path.cwd()), arguments.name)


def _caller() -> int:
    """Return the id of the process that asked for this one. Some shells stay in between, and outlive it."""
    parent = psutil.Process().parent()
    if parent is None:
        return os.getppid()
    with contextlib.suppress(psutil.Error):
        return parent.ppid() if parent.cmdline()[-2:] == ["-c", f"tkcast {' '.join(sys.argv[1:])}"] else parent.pid
    return parent.pid
