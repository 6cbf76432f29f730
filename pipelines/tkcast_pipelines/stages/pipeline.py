"""Bringing the stages of dvc.yaml up to date. DVC decides which are stale, and caches what they write.

tkcast's own stages run in this process, where DVC would start a shell. So they end when it does, their errors and
notices reach Prefect, and the large libraries are imported once.
"""

import collections
import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import dvc.stage.run
import networkx
from dvc.exceptions import ReproductionError
from dvc.repo import Repo
from dvc.repo.reproduce import get_active_graph, plan_repro

from tkcast_pipelines.environment import path_with_tkcast, with_variables
from tkcast_pipelines.failures import PipelineError
from tkcast_pipelines.local_services.processes import watched
from tkcast_pipelines.stages.run import run_stage
from tkcast_pipelines.workspace.fingerprints import STAGES
from tkcast_pipelines.workspace.layout import RAW, Workspace
from tkcast_pipelines.workspace.repository import quiet_dvc

OWN_COMMANDS = {f"tkcast stage {name}": name for name in ("configure", *STAGES)}
LAST_LINES = 5  # of a failed command's output, which usually hold its cause


@dataclass(frozen=True)
class Plan:
    early: list[str]
    """The user's stages that `validate` waits for, and that need nothing of tkcast's. They may bring the raw data."""
    rest: list[str]
    """In the order of their dependencies."""


def plan_stages(workspace: Workspace) -> Plan:
    with quiet_dvc(workspace.root), Repo(str(workspace.root)) as repo:
        graph = get_active_graph(repo.index.graph)
        stages = plan_repro(graph, repo.stage.collect("dvc.yaml"))
        # An edge leads from a stage to one that it needs.
        needs = {stage: networkx.descendants(graph, stage) for stage in stages}
        ours = {stage for stage in stages if stage.addressing in ("configure", *STAGES, f"{RAW}.dvc")}
        before: set[Any] = next((needs[stage] for stage in stages if stage.addressing == "validate"), set())
        early = [stage for stage in stages if stage in before and not ours & {stage, *needs[stage]}]
        rest = [stage.addressing for stage in stages if stage not in early and stage.addressing != f"{RAW}.dvc"]
        return Plan([stage.addressing for stage in early], rest)


def reproduce(workspace: Workspace, target: str, variables: Mapping[str, str]) -> bool:
    """Bring one stage up to date, and say whether it was out of date."""
    with (
        quiet_dvc(workspace.root),
        with_variables({**variables, "PATH": path_with_tkcast()}),
        _running_commands(workspace) as failures,
        Repo(str(workspace.root)) as repo,
    ):
        try:
            return bool(repo.reproduce(target, single_item=True))
        except ReproductionError:
            if not failures:
                raise
    raise failures[0]


@contextlib.contextmanager
def _running_commands(workspace: Workspace) -> Iterator[list[Exception]]:
    """Take over the running of stages' commands from DVC, which has no setting for that. Yield their errors."""
    original, failures = dvc.stage.run.cmd_run, list[Exception]()

    def run_commands(stage: Any, **_: object) -> None:
        try:
            for command in stage.cmd if isinstance(stage.cmd, list) else stage.cmd.splitlines():
                if command in OWN_COMMANDS:
                    run_stage(workspace, OWN_COMMANDS[command])
                else:
                    _run_in_a_shell(workspace, stage, command)
        except Exception as error:
            failures.append(error)
            raise

    dvc.stage.run.cmd_run = run_commands
    try:
        yield failures
    finally:
        dvc.stage.run.cmd_run = original


def _run_in_a_shell(workspace: Workspace, stage: Any, command: str) -> None:
    given, last = dvc.stage.run.prepare_kwargs(stage), collections.deque[str](maxlen=LAST_LINES)
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    place = {"cwd": given["cwd"], "env": given["env"]}
    with watched([_shell(), "-c", command], holding=workspace.command_lock, **place, **output) as process:
        for line in process.stdout or ():
            sys.stderr.write(line)
            last.append(line.strip())
    if process.returncode:
        said = f": {' '.join(last)}" if last else "."
        raise PipelineError(f"the stage {stage.addressing!r} exited with {process.returncode}{said}")


def _shell() -> str:
    """Return the user's shell, as DVC would take it, unless that runs nothing, as a service account's does not."""
    shell = os.environ.get("SHELL") or "/bin/sh"
    with contextlib.suppress(OSError):
        if not subprocess.run([shell, "-c", "true"], stdin=subprocess.DEVNULL, capture_output=True).returncode:
            return shell
    return "/bin/sh"
