"""A catalogue of M5's size through the commands, each under a cap on its memory."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.generated import HORIZON, catalogue_errors, write_catalogue
from benchmarks.processes import cost

ROLES = ["--target", "sales", "--series", "item,store", "--known", "price,event", "--static", "department"]


def workspace_of(folder: Path, series: int, days: int, gib: float) -> tuple[Path, pd.DataFrame, dict[str, float]]:
    """Make a workspace of a catalogue. Also return the sales that it hides, and the cost."""
    hidden = write_catalogue(folder / "sales.parquet", series, days)
    command = ["tkcast", "init", "shop", "--data", "sales.parquet", *ROLES, "--horizon", HORIZON]
    return folder / "shop", hidden, cost(command, folder, gib)


def measure(series: int, days: int, gib: float, quick: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        shop, hidden, made = workspace_of(Path(scratch), series, days, gib)
        commands = {"run": ["run", *["--quick"] * quick], "forecast": ["forecast", "--out", "ahead.parquet"]}
        costs = {name: cost(["tkcast", *own], shop, gib, LOKY_MAX_CPU_COUNT="1") for name, own in commands.items()}
        forecasts = pd.read_parquet(shop / "ahead.parquet").rename(columns={"time": "date"})
    return {"init": made, **costs, **catalogue_errors(forecasts, hidden)}
