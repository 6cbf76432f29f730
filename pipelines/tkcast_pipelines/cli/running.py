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
    from tkcast_pipelines.cli.summaries import describe_run
    from tkcast_pipelines.local_services.orchestration import any_prefect, ensure_work_pool
    from tkcast_pipelines.production.preflight import checked_params

    workspace, settings = Workspace.around(Path.cwd()), parse_settings(arguments.set)
    # The flow checks again under the lock. Here, bad input is answered without waiting for a server.
    checked_params(workspace, settings, quick=arguments.quick)
    log.info("Starting Prefect.")
    with any_prefect(workspace):
        from tkcast_pipelines.flows import retrain

        ensure_work_pool()
        registration = retrain(str(workspace.root), arguments.quick, settings)
    print(describe_run(workspace, registration))


def reproduce(arguments: Namespace) -> int:
    from tkcast_pipelines.production.reproduction import reproduce_run

    metrics = reproduce_run(Workspace.around(Path.cwd()), arguments.run_id)
    print(f"{'metric':<32}{'logged':>16}{'rebuilt':>16}")
    for metric in metrics:
        print(f"{metric.metric:<32}{metric.logged:>16.9g}{metric.rebuilt:>16.9g}{'' if metric.same else '  differs'}")
    differing = sum(not metric.same for metric in metrics)
    print(f"{differing} of {len(metrics)} metrics differ." if differing else "Reproduced: every metric is the same.")
    return int(differing > 0)


def stage(arguments: Namespace) -> None:
    if arguments.name not in ("configure", *STAGES):
        raise InputError(f"there is no stage {arguments.name!r}. Give one of {listing(['configure', *STAGES], 20)}.")
    run_stage(arguments.name)
