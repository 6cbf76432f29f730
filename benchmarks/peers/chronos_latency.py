"""One day-ahead forecast by a loaded Chronos-2."""

from benchmarks.peers.chronos_day_ahead import inputs_for, load_model
from benchmarks.protocol import LEVELS, load_task
from benchmarks.timing import median_seconds


def measure() -> dict[str, float]:
    model, task = load_model(), load_task("victoria")
    inputs = [inputs_for(task, task.test)]
    return {"seconds": median_seconds(lambda: model.predict_quantiles(inputs, 24, quantile_levels=list(LEVELS)), 5)}
