import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from tests.adaptation.world import DRIFTING, STEADY, seen
from tkcast.forecasting.forecast import issue_forecast
from tkcast.forecasting.log import ForecastLog
from tkcast.forecasting.residual_regression import next_residuals, predict_recursively

NEXT_DAY = np.ones(24, int)


@given(seed=st.integers(0, 100), gap=st.integers(0, 30), day=st.integers(1, 12), now=st.integers(0, 39))
def test_no_label_is_used_before_its_time_has_passed(seed, gap, day, now):
    residuals, steps = np.random.default_rng(seed).normal(size=(2, 40, 9)), np.arange(gap + 1, gap + 10)
    to_come = np.arange(40)[:, None] * day + steps > now * day
    whole, known = (
        predict_recursively(r, -(-steps // day))[:, now] for r in (residuals, np.where(to_come, 99, residuals))
    )
    np.testing.assert_array_equal(whole, known)


def test_a_lasting_bias_is_corrected_despite_a_wild_day():
    bias = 3 * np.sin(np.arange(24))
    residuals = bias + np.random.default_rng(0).normal(size=(1, 57, 24))
    residuals[0, -1], residuals[0, -5] = np.nan, 1e9
    assert np.abs(next_residuals(residuals, NEXT_DAY, 21)[0] - bias).mean() < 0.5 * np.abs(bias).mean()


def test_it_stays_off_where_residuals_are_noise():
    samples = np.random.default_rng(0).normal(size=(20, 1, 57, 24))
    samples[:, :, -1] = np.nan
    assert not any(next_residuals(residuals, NEXT_DAY, 21).any() for residuals in samples)


def test_a_forecast_is_corrected_after_drift_and_left_alone_without(champion):
    forecast_log = ForecastLog("load")
    pd.testing.assert_frame_equal(
        issue_forecast(champion, 1, seen(STEADY, 100), forecast_log), champion.predict(STEADY[:2400])
    )
    issue_forecast(champion, 1, seen(DRIFTING, 100), forecast_log)
    logged = forecast_log.scored(seen(DRIFTING, 101).recorded(champion.deployed))[24:]
    errors = logged[["forecast", "uncorrected"]].sub(logged["actual"], axis=0).abs().mean()
    assert errors["forecast"] < 0.5 * errors["uncorrected"]
