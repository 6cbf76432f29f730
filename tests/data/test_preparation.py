import numpy as np
import pytest

from tests.support import VALIDATION_ROW, examples_of, hourly_load, prepared, tiny_params
from tkcast.data.periods import autocorrelation_peaks
from tkcast.data.windows import every_target


def test_components_add_up_and_the_profile_is_the_daily_cycle(load):
    panel, preparation, _ = prepared(load, tiny_params())
    parts = preparation.decomposition.components(panel, panel.targets)
    np.testing.assert_allclose(sum(parts.values()), panel.targets)
    assert preparation.decomposition.moving_average == 25
    assert np.abs(parts["seasonal"][:24, 0] - 20 * np.sin(2 * np.pi * np.arange(24) / 24)).max() < 4


def test_the_residual_is_z_scored_and_the_trend_min_max_scaled(load):
    examples, _ = examples_of(load)
    batch = examples.windows.batch(*every_target(examples.training[48:], 1))
    assert batch.past_residual.std().item() == pytest.approx(1, abs=0.05)
    assert -0.01 < batch.past_trend.min() < 0.2
    assert 0.8 < batch.past_trend.max() < 1.01


def test_empty_and_constant_covariates_are_dropped(load):
    frame = load.assign(blank=np.nan, flat=3, late=(load.index > VALIDATION_ROW) * 1.0)
    _, preparation, _ = prepared(frame, tiny_params({"data.known": "temperature,blank,flat,late"}))
    assert preparation.encoding.dropped == {"blank": "empty", "flat": "constant", "late": "constant"}


def test_windows_take_no_more_memory_for_a_longer_look_back():
    def held(lookback):
        windows = examples_of(hourly_load(20_000), {"window.lookback": lookback})[0].windows
        return sum(table.nbytes for table in windows._tables.values())

    assert held(480) < 1.05 * held(48)


def test_the_autocorrelation_finds_a_period_that_the_calendar_lacks(load):
    panel, _, _ = prepared(load.assign(y=np.sin(2 * np.pi * load.index / 17) + load["wind"]), tiny_params())
    assert autocorrelation_peaks(panel, panel.targets)[0] == 17
