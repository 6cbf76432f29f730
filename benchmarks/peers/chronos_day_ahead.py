"""Chronos-2's day-ahead quantiles, zero-shot, from the inputs that the day-ahead scorer gives it."""

import time
from typing import Any

import numpy as np
import torch
from chronos import Chronos2Pipeline

from benchmarks.protocol import LATENCY_HISTORY, LEVELS, Task, load_task


def load_model() -> Chronos2Pipeline:
    torch.set_num_threads(1)
    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def inputs_for(task: Task, first: int) -> dict[str, Any]:
    past, future = task.frame[first - LATENCY_HISTORY : first], task.frame[first : first + 24]
    return {
        "target": past["y"].to_numpy("float32"),
        "past_covariates": {name: past[name].to_numpy("float32") for name in task.known},
        "future_covariates": {name: future[name].to_numpy("float32") for name in task.known},
    }


def measure(data: str) -> dict[str, float]:
    model, task, started = load_model(), load_task(data), time.process_time()
    inputs = [inputs_for(task, first) for first in task.first_rows(24)]
    days, _ = model.predict_quantiles(inputs, 24, quantile_levels=list(LEVELS), batch_size=32)
    quantiles = np.stack([day.numpy()[0] for day in days])
    errors = task.errors(quantiles[..., 1:2]) | task.quantile_errors(quantiles)
    return errors | {"fit_seconds": time.process_time() - started}
