"""Replays, day-ahead: Luxembourg through its lockdown, and the test parts of files without such a shift."""

from typing import Any

import pandas as pd

from benchmarks.protocol import SHARED, load_task
from tkcast.config.loading import make_params
from tkcast.upkeep.replay import replay

LOCKDOWN, HALF_YEAR = pd.Timestamp("2020-03-09"), 26 * 168
# A quarter of the default's networks, since a replay fits a dozen times.
SETTINGS = {"data.target": "y", "train.members": 2, "tune.enabled": False}


def measure(data: str, policies: list[str]) -> dict[str, Any]:
    if data == "luxembourg":
        frame, start = pd.read_csv(SHARED / "data" / "drift" / "luxembourg_2020.csv"), LOCKDOWN
    else:
        task = load_task(data)
        frame, start = task.frame[: task.test + HALF_YEAR], task.frame["time"][task.test]
    params = make_params(SETTINGS | {"data.known": list(frame.columns.drop(["time", "y"]))})
    return {
        played.policy: {
            "mae": played.errors["y"],
            "half_year_mae": (played.table["forecast"] - played.table["actual"])[:HALF_YEAR].abs().mean(),
            "coverage": played.coverage,
            "seconds": played.cpu_seconds,
            "updates": played.updates,
            "decisions": [f"{decision.rows_until} {decision.describe()}" for decision in played.decisions],
        }
        for played in replay(frame, params, start, policies)
    }
