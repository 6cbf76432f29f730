"""Commands on a large catalogue with one Ray node of one core, and with two, on the wall clock."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.processes import cost
from benchmarks.retailer import workspace_of
from tests.pipelines.ray_nodes import RayNodes

MOST_GIB = 8
COMMANDS = {"forecast": ["forecast"], "backtest": ["backtest", "--stride", "7"]}


def measure(series: int, days: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch, RayNodes() as cluster:
        shop = workspace_of(Path(scratch), series, days, MOST_GIB)[0]
        cost(["tkcast", "run", "--quick", "--set", "tune.enabled=false"], shop)
        found: dict[str, dict[str, Any]] = {name: {} for name in COMMANDS}
        for nodes in ("none", "one", "two"):
            if nodes != "none":
                cluster.add(cores=1)
            variables = {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1"} | (
                cluster.variables if nodes != "none" else {}
            )
            for name, command in COMMANDS.items():
                found[name][nodes] = cost(["tkcast", *command, "--out", f"{name} {nodes}.parquet"], shop, **variables)[
                    "wall"
                ]
        for name in COMMANDS:
            alone, *spread = (pd.read_parquet(shop / f"{name} {nodes}.parquet") for nodes in found[name])
            found[name]["same"] = all(alone.equals(own) for own in spread)
    return found
