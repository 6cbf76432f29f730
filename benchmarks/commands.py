"""Every command and scheduled flow on one table, and a forecast through each interface that stays loaded."""

import http.client
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.generated import catalogue, meters
from benchmarks.processes import cost, torch_unit
from benchmarks.timing import median_seconds
from tkcast.config.loading import QUICK_CEILINGS
from tkcast_pipelines.local_services.orchestration import any_prefect
from tkcast_pipelines.local_services.processes import HOST, free_port, running
from tkcast_pipelines.workspace.layout import Workspace

HELD_BACK_DAYS = 12
# That of --quick. A small fit shows what is spent around it.
BUDGET = [f"--set={key}={value}" for key, value in QUICK_CEILINGS.items()]
FIT = """
from pathlib import Path
from tkcast import Forecaster
from tkcast.config.loading import load_params
from tkcast.data.reading.files import read_file

Forecaster(settings=load_params(Path("params.yaml")).flat()).fit(read_file(Path("../rows.parquet")))
"""


@dataclass(frozen=True)
class Case:
    rows: Callable[[], pd.DataFrame]
    time: str
    targets: list[str]
    options: str
    horizon: int


CASES = {
    "a year of hours": Case(lambda: meters(8760), "time", ["meter0"], "--known temperature", 24),
    "38 targets": Case(lambda: meters(17_520, 38), "time", [f"meter{n}" for n in range(38)], "", 24),
    "1,000 series": Case(
        lambda: catalogue(1000, 730),
        "date",
        ["sales"],
        "--series item,store --known price,event --static department",
        28,
    ),
}


def measure(case: str, only: list[str] | None = None, keep: str | None = None) -> dict[str, Any]:
    """`only` and `keep` are for profiling: some of the steps, in a folder that stays."""
    with tempfile.TemporaryDirectory() as scratch:
        site, found = Workspace(Path(keep or scratch) / "site"), {}
        for name, command, folder in _steps(CASES[case], site):
            if not only or name in only:
                found[name] = cost(command, folder)
                print(name, found[name], file=sys.stderr)
        return {"T": torch_unit(), "commands": found, "loaded": {} if only else _loaded(CASES[case], site)}


def _steps(case: Case, site: Workspace) -> Iterator[tuple[str, list[object], Path]]:
    rows, top = case.rows(), site.root.parent
    times = rows[case.time].drop_duplicates().sort_values()
    day = pd.Timedelta(days=1)
    ends = [times.iloc[-case.horizon - 1] - back * day for back in (HELD_BACK_DAYS, HELD_BACK_DAYS - 1, 0)]
    ahead = case.horizon * (times.iloc[1] - times.iloc[0]) * int("--known" in case.options)
    for name, start, end in zip(("rows", "day", "days"), (times.iloc[0] - day, *ends), ends, strict=False):
        own = rows[rows[case.time].between(start, end + ahead, "right")]
        own.assign(**{n: own[n].where(own[case.time] <= end) for n in case.targets}).to_parquet(top / f"{name}.parquet")
    columns = ["--target", ",".join(case.targets), *case.options.split()]
    yield "inspect", ["tkcast", "inspect", "rows.parquet", *columns], top
    yield (
        "init",
        ["tkcast", "init", "site", "--data", "rows.parquet", *columns, "--horizon", case.horizon, *BUDGET],
        top,
    )
    yield "the same fit in Python", [sys.executable, "-c", FIT], site.root
    lines = {
        "run": "run",
        "run, nothing changed": "run",
        "forecast": "forecast --out ../out.csv",
        "forecast --cumulative": "forecast --cumulative --out ../out.csv",
        "ingest of a day": "ingest ../day.parquet",
        "status": "status",
        "status again": "status",
        "leaderboard": "leaderboard",
        "backtest": f"backtest --stride {case.horizon} --out ../out.parquet",
        "anomalies": "anomalies --out ../out.parquet",
        "report": "report --out ../out.html",
        "export": "export --out ../out.onnx",
    }
    for name, line in lines.items():
        yield name, ["tkcast", *line.split()], site.root
    yield "the stage evaluate", ["tkcast", "stage", "evaluate"], site.root
    (site.inbox / "days.parquet").write_bytes((top / "days.parquet").read_bytes())
    # The server is not counted, as under `tkcast up`.
    with any_prefect(site):
        for flow in ("ingest", "forecast", "adapt"):
            yield (
                f"the flow {flow}",
                [sys.executable, "-c", f"from tkcast_pipelines import flows; flows.{flow}()"],
                site.root,
            )


def _loaded(case: Case, site: Workspace) -> dict[str, float]:
    """Time one forecast from the whole table, in seconds."""
    import mlflow

    from tkcast import Forecaster
    from tkcast_pipelines.tracking.store import connect

    rows = pd.read_parquet(site.root.parent / "rows.parquet")
    forecaster, _ = Forecaster.load(site.model), connect(site)
    model = mlflow.pyfunc.load_model("models:/site/1")
    found = {"Python": median_seconds(lambda: forecaster.predict(rows), 3)}
    found["MLflow model"] = median_seconds(lambda: model.predict(rows), 3)
    command = ["tkcast_pipelines", "serve", "--workers", "1", "--port", str(port := free_port())]
    with running(site, "server", command, {}) as server:
        server.wait_until_healthy(port, "/health")
        found["HTTP"] = statistics.median(_request_seconds(port, level) for level in (0.2, 0.3, 0.4, 0.6))
    return found


def _request_seconds(port: int, level: float) -> float:
    """Ask for a forecast from the server's own data. A new quantile keeps it from answering from memory."""
    connection, started = http.client.HTTPConnection(HOST, port), time.perf_counter()
    connection.request("POST", "/forecast", json.dumps({"quantiles": [level]}), {"Content-Type": "application/json"})
    reply = connection.getresponse()
    assert reply.status == 200, reply.read()
    reply.read()
    return time.perf_counter() - started
