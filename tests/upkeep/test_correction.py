import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from tests.upkeep.world import DRIFTING, STEADY
from tkcast.forecasting.forecast import issue_forecast
from tkcast.forecasting.log import ForecastLog
from tkcast.forecasting.request import ForecastRequest
from tkcast.forecasting.residual_regression import _median, next_residuals, predict_recursively

NEXT_DAY = np.ones(24, int)


@given(seed=st.integers(0, 100), gap=st.integers(0, 30), day=st.integers(1, 12), now=st.integers(0, 39))
def test_no_label_is_used_before_its_time_has_passed(seed, gap, day, now):
    residuals, steps = np.random.default_rng(seed).normal(size=(2, 40, 9)), np.arange(gap + 1, gap + 10)
    to_come = np.arange(40)[:, None] * day + steps > now * day
    whole, known = (
        predict_recursively(r[None], -(-steps // day))[0, :, now] for r in (residuals, np.where(to_come, 99, residuals))
    )
    np.testing.assert_array_equal(whole, known)


def test_a_lasting_bias_is_corrected_despite_a_wild_day():
    bias = 3 * np.sin(np.arange(24))
    residuals = bias + np.random.default_rng(0).normal(size=(1, 57, 24))
    residuals[0, -1], residuals[0, -5] = np.nan, 1e9
    assert np.abs(next_residuals(residuals[None], NEXT_DAY, [21])[0, 0] - bias).mean() < 0.5 * np.abs(bias).mean()


def test_it_stays_off_where_residuals_are_noise():
    samples = np.random.default_rng(0).normal(size=(20, 1, 57, 24))
    samples[:, :, -1] = np.nan
    assert not next_residuals(samples, NEXT_DAY, [21] * len(samples)).any()


def test_a_forecast_is_corrected_after_drift_and_left_alone_without(champion):
    model, past = champion.deployed, ForecastLog("load")
    for rows in (STEADY, DRIFTING):
        issue_forecast(model, model.observe(rows[:2400]), ForecastRequest(champion.params), past, 1)
    logged = past.scored(model.observe(DRIFTING).recorded)
    assert logged["forecast"][:24].tolist() == logged["uncorrected"][:24].tolist()
    errors = logged[["forecast", "uncorrected"]].sub(logged["actual"], axis=0)[24:].abs().mean()
    assert errors["forecast"] < 0.5 * errors["uncorrected"]


@given(seed=st.integers(0, 100), count=st.integers(1, 7))
def test_the_quick_median_is_that_of_pandas(seed, count):
    random = np.random.default_rng(seed)
    values = np.where(random.random((count, 50)) < 0.4, np.nan, random.normal(size=(count, 50)))
    np.testing.assert_allclose(_median(list(values)), pd.DataFrame(values).median())
