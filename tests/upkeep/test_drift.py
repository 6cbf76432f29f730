import numpy as np
import pytest

from tests.support import drifting_load
from tests.upkeep.world import DAYS, DRIFTING, FITTED_DAYS, STEADY, loop_with, seen, trained


def test_stationary_seasonal_data_rarely_raises_drift():
    raised = []
    for seed in range(3):
        rows = drifting_load(DAYS + 60, seed=seed)
        loop = loop_with(trained(rows))
        raised += [loop.drift(seen(rows, day)).found for day in range(FITTED_DAYS + 1, DAYS + 60, 3)]
    assert np.mean(raised) < 0.05


def test_a_yearly_season_with_a_noisy_winter_is_not_drift():
    rows = drifting_load(1000)
    winter = np.cos(2 * np.pi * rows.index / (24 * 365))
    rows["y"] += 25 * winter + 3 * (1 + winter) * np.random.default_rng(0).normal(size=len(rows))
    loop = loop_with(trained(rows, 700))
    assert np.mean([loop.drift(seen(rows, day)).found for day in range(707, 1000, 7)]) < 0.05


@pytest.mark.parametrize("factor", [0.8, 1.2])
def test_a_level_shift_raises_drift_within_a_week(champion, factor):
    rows = STEADY.assign(y=STEADY["y"] * np.where(STEADY.index >= 24 * 90, factor, 1))
    loop = loop_with(champion)
    assert not loop.drift(seen(rows, 90)).found
    assert "the level of 'y'" in loop.drift(seen(rows, 97)).describe()


def test_a_changed_daily_shape_raises_drift_within_a_week(champion):
    drift = loop_with(champion).drift(seen(DRIFTING, FITTED_DAYS + 7))
    assert drift.error_drifted
    assert [(shift.column, shift.what) for shift in drift.shifts] == [("y", "daily shape")]
