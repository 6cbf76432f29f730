import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import VALIDATION_ROW, examples_of, hourly_load, prepared, tiny_params
from tkcast.data.features.box_cox import box_cox, inverse_box_cox
from tkcast.data.features.pairs import every_target
from tkcast.data.features.periods import autocorrelation_peaks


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


def test_a_centred_trend_does_not_lag_and_stays_within_its_window(load):
    ramp, origin = load.assign(y=load.index * 1.0), np.array([400])
    trailing, centred = (
        examples_of(ramp, {"decompose.profile": False, "decompose.centred": centred})[0].windows.batch(
            *every_target(origin, 1)
        )
        for centred in (False, True)
    )
    assert trailing.past_residual.min() > 1
    assert centred.past_residual[0, :-12].abs().max() < 0.01
    assert centred.past_residual[0, -1] > 0.1


@given(values=st.lists(st.floats(-1e6, 1e6), min_size=1), power=st.floats(0.05, 1), unit=st.floats(0.01, 100))
def test_the_box_cox_transform_is_undone(values, power, unit):
    values, powers = np.array(values), np.array([power, unit])
    np.testing.assert_allclose(inverse_box_cox(box_cox(values, powers), powers), values, atol=1e-6)


def test_box_cox_acts_only_where_swings_grow_with_the_level(load):
    level, swing = np.exp(load.index / 300), np.sin(load.index * np.pi / 12)
    frame = load.assign(y=level * (2 + swing), steady=level + 2 + swing)
    _, preparation, _ = prepared(frame, tiny_params({"data.target": "y,steady", "decompose.box_cox": True}))
    assert preparation.decomposition.powers[0, :, 0] == pytest.approx([0, 1], abs=0.1)


def test_the_time_of_year_is_used_where_the_rows_repeat_it():
    days, noise = pd.date_range("2015-01-01", periods=2000), np.random.default_rng(0).normal(size=2000)
    for y, expected in ((10 * np.sin(days.day_of_year / 58.1) + noise, True), (noise.cumsum(), False)):
        assert prepared(pd.DataFrame({"time": days, "y": y}), tiny_params())[1].encoding.yearly is expected


def test_the_profile_has_a_weekly_shape_only_where_the_weeks_agree(load):
    def weekly_part(frame):
        days = prepared(frame, tiny_params())[1].decomposition.profile.reshape(7, 24)
        return np.abs(days - days.mean(0)).max()

    assert weekly_part(load) < 1e-9
    assert weekly_part(load.assign(y=load["y"] - 60 * (load["time"].dt.day_of_week >= 5))) > 30
