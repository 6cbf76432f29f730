"""A loaded Chronos-2's forecast for a sample of the catalogue. Its cost is the same for every series."""

import time

from benchmarks.generated import catalogue
from benchmarks.peers.chronos_day_ahead import load_model
from benchmarks.protocol import LEVELS

KNOWN = ("price", "event")


def measure(series: int, days: int, horizon: int) -> dict[str, float]:
    model, rows = load_model(), catalogue(series, days)
    values = {name: rows[name].to_numpy("float32").reshape(series, days) for name in ("sales", *KNOWN)}
    inputs = [
        {
            "target": values["sales"][own, :-horizon],
            "past_covariates": {name: values[name][own, :-horizon] for name in KNOWN},
            "future_covariates": {name: values[name][own, -horizon:] for name in KNOWN},
        }
        for own in range(series)
    ]
    started = time.process_time()
    model.predict_quantiles(inputs, horizon, quantile_levels=list(LEVELS), batch_size=48)
    return {"seconds_a_series": (time.process_time() - started) / series}
