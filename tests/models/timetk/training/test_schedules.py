import numpy as np
import pytest

from tkcast.config.params import TrainParams
from tkcast.models.timetk.training.schedules import rate_factor


def factors(schedule):
    return np.array([rate_factor(step, 1000, TrainParams(schedule=schedule, warmup=0.1)) for step in range(1000)])


@pytest.mark.parametrize(("schedule", "restarts"), [("cosine", 0), ("one_cycle", 0), ("restarts", 2)])
def test_the_rate_rises_through_the_warm_up_then_decays(schedule, restarts):
    rates = factors(schedule)
    assert (np.diff(rates[:100]) > 0).all()
    assert rates[99] == pytest.approx(1)
    assert (np.diff(rates[100:]) > 0).sum() == restarts
    assert rates[-1] < 0.001


def test_one_cycle_starts_above_zero():
    assert (factors("one_cycle")[0], factors("cosine")[0]) == pytest.approx((0.04, 0.01), abs=0.001)
