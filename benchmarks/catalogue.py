"""A loaded model's forecast for a catalogue, and for one of ten times as many series."""

import resource
import time
import tracemalloc
from typing import Any

import pandas as pd

from benchmarks.generated import catalogue
from benchmarks.timing import median_seconds
from tkcast import Forecaster
from tkcast.models.fitted import FittedModel
from tkcast.processes import keep_freed_memory

SERIES, DAYS, HORIZON = 1000, 730, 28
ROLES: dict[str, Any] = {"series": ["item", "store"], "known": ["price", "event"], "static": ["department"]}
# A forecast's cost depends on how many networks there are, and not on how long they trained.
BRIEF = {"tune.enabled": False, "train.steps": 100, "train.member_gain": 0}


def measure() -> dict[str, dict[str, float]]:
    keep_freed_memory()
    return {str(series): _costs(series) for series in (SERIES, 10 * SERIES)}


def _costs(series: int) -> dict[str, float]:
    rows = catalogue(series, DAYS)
    rows["sales"] = rows["sales"].mask(rows["date"] > rows["date"].max() - pd.Timedelta(days=HORIZON))
    started = time.process_time()
    forecaster = Forecaster("sales", horizon=HORIZON, settings=BRIEF, **ROLES).fit(rows)
    found = {"fit_seconds": time.process_time() - started}
    found["fit_gib"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    model = forecaster.deployed
    found["seconds"] = median_seconds(lambda: forecaster.predict(rows), 3)
    found["preparing_seconds"] = median_seconds(lambda: _prepare(model, rows), 3)
    tracemalloc.start()
    forecaster.predict(rows)
    found["gib"] = tracemalloc.get_traced_memory()[1] / 2**30
    tracemalloc.stop()
    return found


def _prepare(model: FittedModel, rows: pd.DataFrame) -> None:
    for _, own, panel in model.for_partitions(model.observe(rows).recorded):
        own.windows(panel, panel.end)
