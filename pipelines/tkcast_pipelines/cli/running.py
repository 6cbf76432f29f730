"""The commands `run`, `reproduce` and `stage`."""

import logging
from argparse import Namespace
from pathlib import Path

from tkcast.config.loading import parse_settings
from tkcast.errors import InputError, listing
from tkcast_pipelines.stages.run import run_stage
from tkcast_pipelines.workspace.fingerprints import STAGES
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    from tkcast_pipelines.local_services.orchestration import any_prefect, ensure_work_pool
    from tkcast_pipelines.production.preflight import checked_params

    workspace, settings = Workspace.around(Path.cwd()), parse_settings(arguments.set)
    # The flow checks again under the lock. Here, bad input is answered without waiting for a server.
    checked_params(workspace, settings, quick=arguments.quick)
    log.info("Starting Prefect.")
    with any_prefect(workspace):
        from tkcast_pipelines.cli.run_summary import describe_run
        from tkcast_pipelines.flows import retrain

        ensure_work_pool()
        registration = retrain(str(workspace.root), arguments.quick, settings)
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
    run_stage(arguments.name)
