"""Learning-rate schedules: a warm-up, then a decay."""

import math

from tkcast.config.params import TrainParams

ONE_CYCLE_START = 1 / 25
RESTARTS = (0.0, 1 / 7, 3 / 7, 1.0)  # three cycles, each twice the last


def rate_factor(step: int, steps: int, params: TrainParams) -> float:
    """Return the share of the peak learning rate at `step`, counted from 0."""
    warmup = round(params.warmup * steps)
    if step < warmup:
        risen = (step + 1) / warmup
        return 1 - (1 - ONE_CYCLE_START) * _falling(risen) if params.schedule == "one_cycle" else risen
    done = (step - warmup) / max(steps - warmup, 1)
    if params.schedule == "restarts" and done < 1:
        start, end = max(edge for edge in RESTARTS if edge <= done), min(edge for edge in RESTARTS if edge > done)
        done = (done - start) / (end - start)
    return _falling(done)


def _falling(done: float) -> float:
    return 0.5 * (1 + math.cos(math.pi * done))
