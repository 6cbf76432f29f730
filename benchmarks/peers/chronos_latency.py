"""One day-ahead forecast by a loaded Chronos-2, with the inputs that the day-ahead scorer gives it."""

import torch
from chronos import Chronos2Pipeline

from benchmarks.protocol import LATENCY_HISTORY, load_task
from benchmarks.timing import median_seconds


def measure() -> dict[str, float]:
    torch.set_num_threads(1)
    model, task = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu"), load_task("victoria")
    past, future = task.frame[task.test - LATENCY_HISTORY : task.test], task.frame[task.test : task.test + 24]
    inputs = {
        "target": past["y"].to_numpy("float32"),
        "past_covariates": {name: past[name].to_numpy("float32") for name in task.known},
        "future_covariates": {name: future[name].to_numpy("float32") for name in task.known},
    }
    return {"seconds": median_seconds(lambda: model.predict_quantiles([inputs], 24, quantile_levels=[0.5]), 5)}
