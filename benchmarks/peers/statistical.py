"""statsforecast's ETS with a daily season, fitted on the last weeks before the test part and rolled forward."""

import time

import numpy as np
from statsforecast.models import AutoETS

from benchmarks.protocol import load_task

HISTORY = 8 * 168


def measure(data: str) -> dict[str, float]:
    task, started = load_task(data), time.process_time()
    y = task.frame["y"].to_numpy(float)
    # Additive, since a multiplicative model cannot take the zeros that later rows may hold.
    model = AutoETS(season_length=24, model="AZA").fit(y[task.test - HISTORY : task.test])
    forecasts = [model.forward(y[first - HISTORY : first], h=24)["mean"] for first in task.first_rows(24)]
    return task.errors(np.array(forecasts)[..., None]) | {"fit_seconds": time.process_time() - started}
