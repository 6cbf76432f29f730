"""neuralforecast's models, fitted once on the training part."""

import logging
import time
from typing import Any

import numpy as np
import pandas as pd
import torch
from neuralforecast import NeuralForecast, models

from benchmarks.protocol import load_task


def measure(
    data: str, model: str, lookback: int, horizon: int, options: dict[str, Any], stride: int | None = None
) -> dict[str, float]:
    """`options` are the only departures from the model's defaults, besides covariates where it takes them."""
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    task, design = load_task(data, stride), getattr(models, model)
    known = task.known if design.EXOGENOUS_FUTR else []
    rows = task.frame.melt(["time", *known], task.targets, "unique_id", "value")
    rows = rows.rename(columns={"time": "ds", "value": "y"})
    if design.MULTIVARIATE:
        options = options | {"n_series": len(task.targets)}
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False, "accelerator": "cpu"}
    network = design(h=horizon, input_size=lookback, futr_exog_list=known or None, **options, **quiet)
    times = task.frame["time"]
    peer = NeuralForecast([network], freq=pd.infer_freq(times[:10]))
    started = time.process_time()
    # Without early stopping, which is off by default, validation rows would only add to its time.
    peer.fit(rows[rows["ds"] < times[task.validation]])
    fit_seconds = time.process_time() - started
    firsts = task.first_rows(horizon)
    table = peer.cross_validation(
        rows[rows["ds"] <= times[firsts[-1] + horizon - 1]],
        n_windows=len(firsts),
        step_size=task.stride,
        use_fitted=True,
        refit=False,
    )
    assert table["ds"].min() == times[task.test]
    by_target = [table[table["unique_id"] == name].sort_values(["cutoff", "ds"])[model] for name in task.targets]
    forecasts = np.stack(by_target, axis=-1).reshape(-1, horizon, len(task.targets))
    return task.errors(forecasts) | {"fit_seconds": fit_seconds}
