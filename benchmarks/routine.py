"""Sixty days of the daily routine in a real workspace, on a simulated clock, across a clock change.

Meters come a day late and weather is forecast twice a day. One weather feed is missed, one meter file is corrupt, one
comes a day later still, the registry is broken for a morning, and a retrain holds the lock across a deadline.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.protocol import SHARED
from tkcast.config.loading import load_params
from tkcast.forecasting.request import parse_day
from tkcast_pipelines.production.ingestion import ingest_inbox
from tkcast_pipelines.production.status import gather_status
from tkcast_pipelines.production.submitting import Submission, submit
from tkcast_pipelines.workspace.layout import Workspace

ZONE, FIRST_ISSUE, DAYS = "Australia/Melbourne", pd.Timestamp("2014-03-08"), 60
MISSED_WEATHER, CORRUPT_METERS, LATE_METERS, BROKEN_REGISTRY, RETRAIN = 12, 20, 33, 41, 50
OPTIONS = ["--target", "Demand", "--known", "Temperature,Holiday", "--timezone", ZONE]
OPTIONS += ["--issue-time", "10:00", "--delay", "24h", "--issued", "Issued"]
DAY = pd.Timedelta(days=1)
TKCAST = [sys.executable, "-m", "tkcast_pipelines"]


def measure() -> dict[str, Any]:
    rows = pd.read_csv(SHARED / "data" / "as_saved" / "vic_electricity.csv", usecols=lambda name: name != "Date")
    rows["Time"] = pd.to_datetime(rows["Time"]).dt.tz_convert(ZONE)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows[rows["Time"] < _at(-2, 10)].to_csv("history.csv", index=False)
        subprocess.run([*TKCAST, "init", "site", "--data", "history.csv", *OPTIONS], check=True)
        site = Workspace(Path(folder) / "site")
        subprocess.run([*TKCAST, "run", "--quick"], cwd=site.root, check=True)
        _drop(site, "weather.csv", _weather(rows, _at(-1, 18)))
        days = [_one_day(site, rows, day) for day in range(DAYS)]
        _drop(site, "meters.csv", rows[rows["Time"].between(_at(DAYS - 2, 10), _at(DAYS + 1, 0), "left")])
        list(ingest_inbox(site, _at(DAYS + 2, 9)))
        files = [pd.read_csv(day.path) for day in days]
        facts, logged = gather_status(site, whole_log=True)
    sent = logged[logged["submitted"]]
    hours = [(_at(day + 2, 0) - _at(day + 1, 0)) / pd.Timedelta(hours=1) for day in range(DAYS)]
    return {
        "complete": sum(bool(len(f) == f["forecast"].count() == 2 * n) for f, n in zip(files, hours, strict=True)),
        "longest": max(map(len, files)),
        "marked": {
            day: sorted(set(file["fallback"].dropna())) for day, file in enumerate(files) if file["fallback"].count()
        },
        "degraded": [day for day, submission in enumerate(days) if submission.faults],
        "set_aside": len(facts["set_aside"]),
        "mae": float((sent["forecast"] - sent["actual"]).abs().mean()),
        "coverage": float(sent["actual"].between(sent["q0.1"], sent["q0.9"]).mean()),
        "scored_rows": int(sent["actual"].count()),
    }


def _one_day(site: Workspace, rows: pd.DataFrame, day: int) -> Submission:
    with contextlib.ExitStack() as stack:
        if day == RETRAIN:
            retrain = stack.enter_context(subprocess.Popen([*TKCAST, "run", "--quick"], cwd=site.root))
            while not (site.private / "writing").exists():
                assert retrain.poll() is None
                time.sleep(0.2)
        if day != MISSED_WEATHER:
            _drop(site, f"weather-{day}-morning.csv", _weather(rows, _at(day, 6)))
        # A file that is missed or spoilt is made up for in the next one.
        first = day - 3 if day - 1 in (CORRUPT_METERS, LATE_METERS) else day - 2
        meters = rows[rows["Time"].between(_at(first, 10), _at(day - 1, 10), "left")]
        if day == CORRUPT_METERS:
            _drop(site, f"meters-{day}.csv", meters.assign(Demand="\x00#"))
        elif day != LATE_METERS:
            _drop(site, f"meters-{day}.csv", meters)
        if day != RETRAIN:
            list(ingest_inbox(site, _at(day, 9)))
        if day == BROKEN_REGISTRY:
            stack.callback((site.root / "mlartifacts").rename(site.root / "away").rename, site.root / "mlartifacts")
        params = load_params(site.params)
        submission = submit(site, params, parse_day("tomorrow", params, _at(day, 9.75)))
        assert day != RETRAIN or retrain.poll() is None, "the retrain ended before the forecast did"
    assert day != RETRAIN or retrain.returncode == 0
    _drop(site, f"weather-{day}-evening.csv", _weather(rows, _at(day, 18)))
    return submission


def _at(day: int, hour: float) -> pd.Timestamp:
    return (FIRST_ISSUE + day * DAY + pd.Timedelta(hours=hour)).tz_localize(ZONE)


def _weather(rows: pd.DataFrame, issued: pd.Timestamp) -> pd.DataFrame:
    """Three days of the observed temperature, with an error that wanders to about 1.5 degrees after two."""
    rows = rows[rows["Time"].between(issued, issued + 3 * DAY)].drop(columns="Demand")
    error = np.random.default_rng(issued.value).normal(0, 0.15, len(rows)).cumsum()
    return rows.assign(Temperature=(rows["Temperature"] + error).round(1), Issued=issued)


def _drop(site: Workspace, name: str, rows: pd.DataFrame) -> None:
    rows.to_csv(site.inbox / name, index=False)
    os.utime(site.inbox / name, (0, 0))  # it has long stopped growing
