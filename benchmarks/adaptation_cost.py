"""The dearest pass of the loop (drift check, trial, contest and refit), beside one fit without a search."""

import time

from benchmarks.drift import SETTINGS
from benchmarks.protocol import load_task
from tkcast import Forecaster
from tkcast.upkeep.live_data import LiveData
from tkcast.upkeep.loop import Loop
from tkcast.upkeep.registry import MemoryRegistry


def measure() -> dict[str, float]:
    task, loop = load_task("victoria"), Loop(MemoryRegistry())
    started = time.process_time()
    forecaster = Forecaster(known=task.known, settings=SETTINGS).fit(task.frame[: task.test])
    fit_seconds = time.process_time() - started
    # Three weeks with a new evening peak, so that the adapter wins and is refitted.
    rows = task.frame[: task.test + 3 * 168].copy()
    rows["y"] *= 1 + 0.3 * ((rows.index >= task.test) & rows["time"].dt.hour.between(17, 20))
    live = LiveData(lambda: rows, forecaster.params.adapt)
    loop.consider(loop.registry.add(forecaster, None), live)
    started = time.process_time()
    (decision,) = loop.run(live, due=True).decisions
    assert decision.action == "promoted", decision.describe()
    return {"fit_seconds": fit_seconds, "pass_seconds": time.process_time() - started}
