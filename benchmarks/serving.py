"""`tkcast serve` under load across a promotion, beside `mlflow models serve`. Clients share the cores with both."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import psutil
from mlflow import MlflowClient

from tkcast.data.sample import sample_load
from tkcast_pipelines.local_services.processes import HOST, free_port, running
from tkcast_pipelines.workspace.layout import Workspace

CLIENTS, REQUESTS, PEER_REQUESTS, WARM_UP, HISTORY, HORIZON = 16, 10_000, 2000, 64, 400, 24
# The default model. How long it trained has no bearing on how long it takes to forecast.
UNTRAINED = ["--set=tune.enabled=false", "--set=train.steps=1", "--set=train.member_gain=0"]
SAMPLE = sample_load().dropna().astype({"time": "str"})
PAST, AHEAD = ([json.dumps(row) for row in rows.to_dict("records")] for rows in (SAMPLE, SAMPLE.assign(load=None)))


def body(key: str, number: int) -> bytes:
    """No two are the same, so none is answered from memory."""
    turn, place = divmod(number, len(PAST) - 2 * HISTORY)
    end = HISTORY + turn + place
    return f'{{"{key}": [{",".join(PAST[place:end] + AHEAD[end : end + HORIZON])}]}}'.encode()


def load(port: int, path: str, bodies: Callable[[int], bytes], numbers: range) -> dict[str, Any]:
    def client(own: range) -> list[tuple[int, str | None, float]]:
        replies = []
        with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=120)) as connection:
            for number in own:
                started = time.perf_counter()
                connection.request("POST", path, bodies(number), {"Content-Type": "application/json"})
                reply = connection.getresponse()
                status = reply.status if reply.read().count(b'"forecast"') == HORIZON else 0
                replies.append((status, reply.getheader("X-Model-Version"), time.perf_counter() - started))
        return replies

    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        replies = [reply for own in pool.map(client, (numbers[i::CLIENTS] for i in range(CLIENTS))) for reply in own]
    statuses, versions, seconds = zip(*replies, strict=True)
    return {
        "requests": len(replies),
        "per_second": len(replies) / (time.perf_counter() - started),
        "failures": len(replies) - statuses.count(200),
        "p99_seconds": float(np.quantile(seconds, 0.99)),
        "versions": Counter(map(str, versions)),
    }


@contextlib.contextmanager
def warmed(
    workspace: Workspace, command: list[str], health: str, path: str, key: str
) -> Iterator[tuple[int, Callable]]:
    port = free_port()
    with running(workspace, "server", [*command, "--port", str(port)], {"MLFLOW_TRACKING_URI": None}) as server:
        server.wait_until_healthy(port, health)
        load(port, path, lambda number: body(key, number), range(2 * REQUESTS, 2 * REQUESTS + WARM_UP))
        tree = psutil.Process(server.process.pid)
        yield port, lambda: sum(process.memory_full_info().pss for process in tree.children(recursive=True)) / 2**20


def ours(workspace: Workspace, promote: Callable[[], None]) -> dict[str, Any]:
    memory: list[float] = []
    with warmed(workspace, ["tkcast_pipelines", "serve"], "/health", "/forecast", "rows") as (port, megabytes):

        def bodies(number: int) -> bytes:
            if number == REQUESTS // 2:
                promote()
            if (number + 1) % (REQUESTS // 10) == 0:
                memory.append(megabytes())
            return body("rows", number)

        found = load(port, "/forecast", bodies, range(REQUESTS))
        repeated = load(port, "/forecast", lambda number: b"{}", range(PEER_REQUESTS))
    return found | {"megabytes": memory, "repeated_per_second": repeated["per_second"]}


def peer(workspace: Workspace, workers: int) -> dict[str, Any]:
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        "models:/bench@champion",
        "--env-manager=local",
        f"--workers={workers}",
    ]
    with warmed(workspace, command, "/ping", "/invocations", "dataframe_records") as (port, megabytes):
        found = load(port, "/invocations", lambda number: body("dataframe_records", number), range(PEER_REQUESTS))
        return found | {"megabytes": [megabytes()]}


def measure() -> dict[str, Any]:
    del os.environ["LOKY_MAX_CPU_COUNT"]
    with tempfile.TemporaryDirectory() as scratch:
        workspace, tkcast = Workspace(Path(scratch) / "bench"), [sys.executable, "-m", "tkcast_pipelines"]
        subprocess.run([*tkcast, "init", workspace.root, "--sample", *UNTRAINED], check=True)
        for seed in (0, 1):
            subprocess.run([*tkcast, "run", f"--set=seed={seed}"], cwd=workspace.root, check=True)
        registry = MlflowClient(f"sqlite:///{workspace.root}/mlflow.db")
        registry.set_registered_model_alias("bench", "champion", "1")
        return {
            "tkcast": ours(workspace, lambda: registry.set_registered_model_alias("bench", "champion", "2")),
            "mlflow": peer(workspace, 1),
            "mlflow, a worker for each core": peer(workspace, joblib.cpu_count()),
        }
