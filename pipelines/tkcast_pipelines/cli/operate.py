"""The commands that keep a model accurate: `ingest`, `adapt`, `rollback`, `take-over`, `status`, `replay` and `up`."""

import json
import logging
import os
import shlex
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from tkcast.config.loading import load_params, parse_settings, quickened
from tkcast.config.params import DataParams
from tkcast.data.writing import write_table
from tkcast.errors import InputError, blaming
from tkcast_pipelines.cli.destination import check_out
from tkcast_pipelines.cli.given_data import check_no_selection, given_data
from tkcast_pipelines.cli.loop_summaries import describe_replay, describe_status
from tkcast_pipelines.cli.stopping import until_stopped
from tkcast_pipelines.environment import has_proxy
from tkcast_pipelines.workspace.layout import Workspace

if TYPE_CHECKING:
    from tkcast_pipelines.production.ingestion import IngestResult

log = logging.getLogger(__name__)


def ingest(arguments: Namespace) -> int:
    workspace, status, outcome = Workspace.around(Path.cwd()), 0, None
    named = arguments.file or arguments.data
    for outcome in _ingest_named(workspace, named, arguments) if named else _ingest_waiting(workspace, arguments):
        if outcome.set_aside:
            log.error("tkcast: %s was %s", outcome.file, outcome.summary)
            status = 2
        else:
            print(f"{outcome.file}: {outcome.summary}.")
    if outcome is None:
        print(
            "The source has nothing new. " * bool(load_params(workspace.params).source.url)
            + f"No file is waiting in {workspace.inbox}."
        )
    return status


def _ingest_named(workspace: Workspace, reference: str, arguments: Namespace) -> Iterator["IngestResult"]:
    from tkcast_pipelines.production.ingestion import ingest_file

    with given_data(reference, arguments) as given:
        files = given.files
        if len(files) > 1 and (columns := load_params(workspace.params).data).adds_rows:
            from tkcast_pipelines.sources.fetching import joined_files

            files = [joined_files(files, columns)]
        for path in files:
            yield ingest_file(
                workspace, path, accept=arguments.accept, issued=arguments.issued, again=bool(given.source)
            )


def _ingest_waiting(workspace: Workspace, arguments: Namespace) -> Iterator["IngestResult"]:
    from tkcast_pipelines.production.source_feed import fetch_to_inbox, ingest_waiting

    if arguments.accept or arguments.issued:
        raise InputError("--accept and --issued are for one file. Name it.")
    check_no_selection(arguments)
    params = load_params(workspace.params)
    if arguments.all and not params.source.url:
        raise InputError("--all fetches a source again, and params.yaml names none under source.url.")
    return ingest_waiting(workspace, params, partial(fetch_to_inbox, everything=arguments.all))


def adapt(arguments: Namespace) -> None:
    from tkcast_pipelines.production.upkeep import run_loop
    from tkcast_pipelines.workspace.repository import version_raw_data

    with (workspace := Workspace.around(Path.cwd())).writing():
        version_raw_data(workspace)
        print(run_loop(workspace, due=True).describe())


def take_over(arguments: Namespace) -> None:
    from tkcast_pipelines.production import upkeep

    print(f"This workspace now keeps the champion of {upkeep.take_over(Workspace.around(Path.cwd()))}.")


def rollback(arguments: Namespace) -> None:
    from tkcast_pipelines.production.upkeep import roll_back

    print(roll_back(Workspace.around(Path.cwd())).describe())


def status(arguments: Namespace) -> None:
    from tkcast_pipelines.production.status import gather_status, status_facts

    workspace = Workspace.around(Path.cwd())
    check_out(arguments.out)
    if arguments.out:
        facts, logged = gather_status(workspace, whole_log=True)
        write_table(logged, arguments.out)
    else:
        facts = status_facts(workspace)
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

    def announce(pages: dict[str, str]) -> None:
        print("".join(f"{title:<9}{address}\n" for title, address in pages.items()))
        # Prefect's own command would send its calls to the proxy.
        direct = f"no_proxy={shlex.quote(os.environ['no_proxy'])} " if has_proxy() and "no_proxy" in os.environ else ""
        print(f"`{direct}prefect deploy --all`, typed in {workspace.root}, sets the schedules going.")
        print(f"New files go in {workspace.inbox}. Ctrl-C stops everything.", flush=True)

    workspace = Workspace.around(Path.cwd())
    load_params(workspace.params)
    workspace.inbox.mkdir(parents=True, exist_ok=True)
    log.info("Starting Prefect and MLflow.")
    ports = {name: getattr(arguments, f"{name}_port") for name in ("prefect", "mlflow", "optuna")}
    with until_stopped():
        serve_until_stopped(workspace, ports, announce)


def _time(text: str, columns: DataParams) -> pd.Timestamp:
    from tkcast.data.reading.times.parse import parse_stamps

    try:
        time = parse_stamps(pd.Series([text], name="--from"), columns.day_first, None, columns.time_labels).times[0]
    except InputError:
        time = pd.NaT
    if time is pd.NaT:
        raise InputError(f"--from {text!r} is not a time, or could be more than one. Write it as 2024-03-09 00:00.")
    return time
