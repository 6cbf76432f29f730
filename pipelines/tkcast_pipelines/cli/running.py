"""The commands `run`, `reproduce` and `stage`."""

import contextlib
import logging
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import psutil

from tkcast.config.loading import load_params, parse_settings
from tkcast.errors import InputError, listing
from tkcast.processes import exit_with
from tkcast_pipelines.stages.run import run_stage
from tkcast_pipelines.workspace.fingerprints import STAGES
from tkcast_pipelines.workspace.layout import Workspace

if TYPE_CHECKING:
    from tkcast_pipelines.tracking.registration import Registration

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    from tkcast_pipelines.local_services.orchestration import any_prefect
    from tkcast_pipelines.production.preflight import checked_params

    workspace, settings = Workspace.around(Path.cwd()), parse_settings(arguments.set)
    # The flow checks again under the lock. Here, bad input is answered without waiting for a server.
    try:
        checked_params(workspace, settings, quick=arguments.quick)
    except InputError:
        from tkcast_pipelines.stages.pipeline import plan_stages

        load_params(workspace.params, settings)
        if not plan_stages(workspace).early:  # or they may yet bring the data
            raise
    log.info("Starting Prefect.")
    with any_prefect(workspace):
        from tkcast_pipelines.cli.run_summary import describe_run
        from tkcast_pipelines.flows import retrain
        from tkcast_pipelines.local_services.deployments import ensure_work_pool

        ensure_work_pool()
        # Prefect hands back the data of the state that a flow returns.
        registration = cast("Registration", retrain(str(workspace.root), arguments.quick, settings))
    print(describe_run(workspace, registration))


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
