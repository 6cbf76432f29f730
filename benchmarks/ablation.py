"""One variant of a preset over several seeds."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.ours import NO_CLEANING, fit, forecasts_of
from benchmarks.protocol import load_task

GAP_LENGTH = 12


def measure(data: str, settings: dict[str, Any], seeds: int, stride: int | None = None, blank: float = 0) -> dict:
    """`blank` hides that share of the values from the model, in runs too long to interpolate. All are scored."""
    task = load_task(data, stride)
    hidden = np.random.default_rng(0).random((len(task.frame) // GAP_LENGTH + 1, len(task.targets))) < blank
    hidden[[0, -2, -1]] = False
    frame = task.frame.copy()
    frame[task.targets] = frame[task.targets].mask(hidden.repeat(GAP_LENGTH, axis=0)[: len(frame)])
    runs = []
    for seed in range(seeds):
        started = time.process_time()
        model, panel = fit(replace(task, frame=frame), settings | {"seed": seed} | NO_CLEANING)
        fitted = time.process_time()
        forecasts = forecasts_of(model, panel, task)
        seconds = {"fit_seconds": fitted - started, "forecast_seconds": time.process_time() - fitted}
        runs.append(task.errors(forecasts) | seconds)
    return {name: [run[name] for run in runs] for name in runs[0]}
