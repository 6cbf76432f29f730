"""The commands of a workspace on its first day, and after years of daily batches and logged forecasts.

The days between are written by the functions that `ingest` and a forecast use, without their checks and their model.
"""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.generated import meters
from benchmarks.processes import cost, torch_unit
from tkcast.data.batches.checks import CheckedBatch
from tkcast.data.series.merge import Arrival, Changes
from tkcast.forecasting.log import ForecastLog
from tkcast_pipelines.tracking.store import connect, open_experiment, upkeep_name
from tkcast_pipelines.workspace.batches import batch_paths, store_batch
from tkcast_pipelines.workspace.bundles import bundle_batches
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.repository import version_raw_data

FIRST_DAYS, WEATHER_HOURS, REPEATS = 365, 48, 3
SMALL = ["--set=tune.enabled=false", "--set=train.steps=100", "--set=train.members=2"]


def measure(days: int, weather: bool, keep: str | None = None) -> dict[str, Any]:
    """With `weather`, each day also brings a forecast of the temperature, which later ones and the readings revise."""
    rows = meters(24 * (FIRST_DAYS + days + 2 * REPEATS) + WEATHER_HOURS).astype({"time": "M8[us]"})
    with tempfile.TemporaryDirectory() as scratch:
        site = Workspace(Path(keep or scratch) / "site")
        _from_day(rows, 0, FIRST_DAYS, weather).to_parquet(site.root.with_name("rows.parquet"))
        columns = ["--target", "meter0", *["--known", "temperature"] * weather]
        cost(["tkcast", "init", "site", "--data", "rows.parquet", *columns, *SMALL], site.root.parent)
        cost(["tkcast", "run"], site.root)
        young = _commands(site, rows, FIRST_DAYS, weather)
        logged = _live(site, rows, range(FIRST_DAYS + REPEATS, FIRST_DAYS + REPEATS + days), weather)
        # As after a monthly retraining. Otherwise each forecast would be corrected, as that of a stale model is.
        cost(["tkcast", "run"], site.root)
        connect(site).set_registered_model_alias("site", "champion", "2")
        old = _commands(site, rows, FIRST_DAYS + REPEATS + days, weather)
        cost(["tkcast", "status", "--out", "../log.parquet"], site.root)
        lost = logged + 2 * REPEATS * 24 - len(pd.read_parquet(site.root.with_name("log.parquet")))
        cost(["tkcast", "reproduce", "1"], site.root)
        return {"T": torch_unit(), "young": young, "old": old, "files": len(batch_paths(site)), "lost": lost}


def _from_day(rows: pd.DataFrame, day: int, days: int, weather: bool) -> pd.DataFrame:
    own = rows[24 * day : 24 * (day + days) + WEATHER_HOURS * weather]
    own = own.assign(meter0=own["meter0"].where(own.index < 24 * (day + days)))
    error = np.random.default_rng(day).normal(size=len(own)).round(1) * own["meter0"].isna()
    return own.assign(temperature=own["temperature"] + error) if weather else own.drop(columns="temperature")


def _commands(site: Workspace, rows: pd.DataFrame, first: int, weather: bool) -> dict[str, float]:
    """Time the routine of a few days, and return each command's median."""
    seconds = []
    for day in range(first, first + REPEATS):
        _from_day(rows, day, 1, weather).to_parquet(site.root.with_name("day.parquet"))
        lines = {"ingest": "ingest ../day.parquet", "forecast": "forecast", "status": "status"}
        seconds.append({name: cost(["tkcast", *line.split()], site.root)["cpu"] for name, line in lines.items()})
    return pd.DataFrame(seconds).median().to_dict()


def _live(site: Workspace, rows: pd.DataFrame, days: range, weather: bool) -> int:
    """Write a batch, its MLflow run and a logged forecast for each day. Return the count of rows logged."""
    client = connect(site)
    experiment = open_experiment(client, site, upkeep_name("site"))
    with contextlib.closing(ForecastLog("site", site.forecast_log)) as log:
        for day in days:
            own, end = _from_day(rows, day, 1, weather), rows["time"][24 * day + 23]
            batch = CheckedBatch(
                own, Changes(np.ones(len(own), bool), 24, 24, 0), ["meter0"], end - pd.Timedelta("1D"), end
            )
            name = store_batch(site, batch, "day.csv", f"{day:016x}", Arrival(pd.Timestamp.now("UTC"), False))
            bundle_batches(site)
            client.create_run(experiment, tags={"kind": "ingest", "batch": name})
            ahead = rows[24 * (day + 1) :][:24].rename(columns={"meter0": "forecast"})
            figures = dict.fromkeys(["q0.1", "q0.9", "uncorrected", "median", "mean"], ahead["forecast"])
            keys = {
                "series": "all",
                "target": "meter0",
                "origin": end,
                "step": np.arange(1, 25),
                "below": 1.0,
                "above": 1.0,
            }
            log.append(ahead.assign(**keys, **figures), 1, name)
    version_raw_data(site)
    return 24 * len(days)
