"""One day-ahead forecast by a loaded default model, from raw rows to the table."""

from benchmarks.protocol import LATENCY_HISTORY, load_task
from benchmarks.timing import median_seconds
from tkcast import Forecaster


def measure() -> dict[str, float]:
    task = load_task("victoria")
    # How long a network trained has no bearing on how long it takes to forecast.
    settings = {"tune.enabled": False, "train.steps": 1}
    forecaster = Forecaster(task.targets, known=task.known, settings=settings).fit(task.frame)
    rows = task.frame[task.test - LATENCY_HISTORY : task.test + 24]
    rows = rows.assign(y=rows["y"].where(rows.index < task.test))
    return {"seconds": median_seconds(lambda: forecaster.predict(rows), 50)}
