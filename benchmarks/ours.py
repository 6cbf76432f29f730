"""tkcast's evaluated model on a public data set."""

import time
from typing import Any

import numpy as np
import torch

from benchmarks.protocol import DAY_AHEAD, LEVELS, Task, load_task
from tkcast.config.loading import changed, make_params
from tkcast.data.dataset import load_dataset
from tkcast.data.features.chunks import in_chunks
from tkcast.data.features.preparing import Training, prepare
from tkcast.data.series.panel import Panel
from tkcast.evaluation.backtest import backtest
from tkcast.forecasting.rolling import roll
from tkcast.models.fit import fit_evaluated
from tkcast.models.fitted import FittedModel
from tkcast.models.recipe import resolve
from tkcast.processes import keep_freed_memory
from tkcast.search.lookback import search_lookback

NO_CLEANING = {"clean.outliers": False, "clean.faults": False, "clean.level_shifts": False}


def measure(data: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Default settings but for `settings`, and no search beyond `tune.lookbacks`."""
    task = load_task(data)
    started = time.process_time()
    model, panel = fit(task, ({} if data in DAY_AHEAD else NO_CLEANING) | settings)
    fitted = time.process_time()
    forecasts = forecasts_of(model, panel, task)
    seconds = time.process_time() - fitted
    return (
        task.errors(forecasts)
        | (interval_errors(model, panel, task) if data in DAY_AHEAD else {})
        | {
            "fit_seconds": fitted - started,
            "forecast_seconds": seconds,
            "lookback": model.params.window.lookback,
            "kept_step": model.contender.histories[0].kept_steps[0],
        }
    )


def fit(task: Task, settings: dict[str, Any]) -> tuple[FittedModel, Panel]:
    torch.set_num_threads(1)
    keep_freed_memory()
    times = task.frame["time"]
    described = {
        "data.target": task.targets,
        "data.known": task.known,
        "split.validation_start": times[task.validation],
        "split.test_start": times[task.test],
    }
    params = make_params(described | settings)
    panel, split = load_dataset(task.frame, params)
    training = split.training_rows(panel)
    preparation = prepare(Training(panel, split.training_end(panel)), params)
    if params.tune.lookbacks:
        params = changed(params, search_lookback(panel, preparation, split, params).winner.settings)
    return fit_evaluated(panel, preparation, split, resolve(params, training)), panel


def forecasts_of(model: FittedModel, panel: Panel, task: Task) -> np.ndarray:
    """[window, step, target]."""
    rolling = roll(model, panel, range(model.split.test, model.split.end), task.stride)
    chunks = [model.forecast(rolling.windows, *c).astype("f4") for c in in_chunks(rolling.origins, rolling.windows)]
    return np.concatenate(chunks).reshape(len(rolling.origins), len(task.targets), -1).transpose(0, 2, 1)


def interval_errors(model: FittedModel, panel: Panel, task: Task) -> dict[str, float]:
    def errors(*, track: bool) -> dict[str, float]:
        # The peers do not correct themselves either.
        settings = {"intervals.quantiles": list(LEVELS), "intervals.track": track, "adapt.correct": False}
        stretch, params = range(model.split.test, model.split.end), changed(model.params, settings)
        quantiles = backtest(model, panel, stretch, task.stride, params).filter(regex=r"^q\d").to_numpy()
        return task.quantile_errors(quantiles.reshape(-1, model.params.window.horizon, len(LEVELS)))

    return errors(track=True) | {"untracked_coverage": errors(track=False)["coverage"]}
