"""The commands that keep a model accurate: `ingest`, `adapt`, `rollback`, `status`, `replay` and `up`."""

import json
import logging
from argparse import Namespace
from pathlib import Path

import pandas as pd

from tkcast.config.loading import load_params, parse_settings, quickened
from tkcast.config.params import DataParams
from tkcast.data.writing import write_table
from tkcast.errors import InputError, blaming
from tkcast_pipelines.cli.destination import check_out
from tkcast_pipelines.cli.loop_summaries import describe_replay, describe_status
from tkcast_pipelines.cli.stopping import until_stopped
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)


def ingest(arguments: Namespace) -> int:
    from tkcast_pipelines.production.ingestion import ingest_file, ingest_inbox

    workspace, status, outcome = Workspace.around(Path.cwd()), 0, None
    if (arguments.accept or arguments.issued) and not arguments.file:
        raise InputError("--accept and --issued are for one file. Name it.")
    options = {"accept": arguments.accept, "issued": arguments.issued}
    given = [ingest_file(workspace, arguments.file, **options)] if arguments.file else None
    for outcome in given or ingest_inbox(workspace):
        if outcome.set_aside:
            log.error("tkcast: %s was %s", outcome.file, outcome.summary)
            status = 2
        else:
            print(f"{outcome.file}: {outcome.summary}.")
    if outcome is None:
        print(f"No file is waiting in {workspace.inbox}.")
    return status


def adapt(arguments: Namespace) -> None:
    from tkcast_pipelines.production.upkeep import run_loop

    print(run_loop(Workspace.around(Path.cwd()), due=True).describe())


def rollback(arguments: Namespace) -> None:
    from tkcast_pipelines.production.upkeep import roll_back

    print(roll_back(Workspace.around(Path.cwd())).describe())


def status(arguments: Namespace) -> None:
    from tkcast_pipelines.production.status import gather_status

    workspace = Workspace.around(Path.cwd())
    check_out(arguments.out)
    facts, logged = gather_status(workspace, whole_log=bool(arguments.out))
    if arguments.out:
        write_table(logged, arguments.out)
    print(json.dumps(facts, indent=2, ensure_ascii=False) if arguments.json else describe_status(facts))


def replay(arguments: Namespace) -> None:
    from tkcast.processes import keep_freed_memory
    from tkcast.upkeep import replay as replaying
    from tkcast_pipelines.workspace.raw import read_raw

    workspace = Workspace.around(Path.cwd())
    check_out(arguments.out)
    params = load_params(workspace.params, parse_settings(arguments.set))
    policies = [name.strip().lower() for name in arguments.policy.split(",") if name.strip()]
    policies, start = replaying.checked_policies(policies, params), _time(arguments.start, params.data)
    keep_freed_memory()
    frame = read_raw(workspace, params.data)
    with blaming(frame.source):
        plays = replaying.replay(
            frame, quickened(params) if arguments.quick else params, start, policies, arguments.stride
        )
    write_table(pd.concat([played.table.assign(policy=played.policy) for played in plays]), arguments.out)
    print(describe_replay(plays))


def up(arguments: Namespace) -> None:
    from tkcast_pipelines.local_services.up import serve_until_stopped

    def announce(prefect: str, mlflow: str) -> None:
        print(f"Prefect  {prefect}\nMLflow   {mlflow}\n")
        print(f"`prefect deploy --all`, typed in {workspace.root}, sets the schedules going.")
        print(f"New files go in {workspace.inbox}. Ctrl-C stops everything.", flush=True)

    workspace = Workspace.around(Path.cwd())
    load_params(workspace.params)
    workspace.inbox.mkdir(parents=True, exist_ok=True)
    log.info("Starting Prefect and MLflow.")
    with until_stopped():
        serve_until_stopped(workspace, (arguments.prefect_port, arguments.mlflow_port), announce)


def _time(text: str, columns: DataParams) -> pd.Timestamp:
    from tkcast.data.reading.times.parse import parse_stamps

    try:
        time = parse_stamps(pd.Series([text], name="--from"), columns.day_first, None, columns.time_labels).times[0]
    except InputError:
        time = pd.NaT
    if time is pd.NaT:
        raise InputError(f"--from {text!r} is not a time, or could be more than one. Write it as 2024-03-09 00:00.")
    return time
