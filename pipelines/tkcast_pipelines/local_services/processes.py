"""Processes that tkcast starts, which never outlive it. Servers are on loopback, with their output in a file."""

import contextlib
import http.client
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tkcast_pipelines.environment import path_with_tkcast
from tkcast_pipelines.failures import PipelineError
from tkcast_pipelines.workspace.layout import Workspace

HOST = "127.0.0.1"
LAUNCHER = "tkcast_pipelines.local_services.launcher"
START_SECONDS = 180  # generous, since a server's first start also builds its database


@dataclass(frozen=True)
class Service:
    name: str
    process: subprocess.Popen
    output: Path

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise PipelineError(f"the {self.name} has stopped. Its output is in {self.output}.")

    def wait_until_healthy(self, port: int, path: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port, path):
            self.check_running()
            if time.monotonic() > deadline:
                raise PipelineError(f"the {self.name} did not start. Its output is in {self.output}.")
            time.sleep(0.2)


@contextlib.contextmanager
def running(
    workspace: Workspace, name: str, command: Sequence[str], variables: Mapping[str, str | None]
) -> Iterator[Service]:
    """Run `python -m COMMAND` until the block ends. A variable given as None is taken out of its environment."""
    output = workspace.private / "logs" / f"{name.lower().replace(' ', '-')}.log"
    output.parent.mkdir(parents=True, exist_ok=True)
    environment = {**os.environ, "PATH": path_with_tkcast(), **variables}
    place = {"cwd": workspace.root, "env": {key: value for key, value in environment.items() if value is not None}}
    with (
        output.open("wb") as stream,
        watched([sys.executable, "-m", *command], None, stdout=stream, stderr=stream, **place) as process,
    ):
        yield Service(name, process, output)


@contextlib.contextmanager
def watched(command: Sequence[str], holding: Path | None, **options: Any) -> Iterator[subprocess.Popen]:
    """Run a command that ends with the block, or with this process. The lock `holding` is held until it has ended."""
    watchdog = [sys.executable, "-m", "tkcast_pipelines.local_services.watchdog", str(holding or "")]
    with subprocess.Popen([*watchdog, *command], stdin=subprocess.PIPE, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.communicate()


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, preferred))
        except OSError:
            probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _answers(port: int, path: str) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
