import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import examples_of
from tkcast.data.features.past import nan_median
from tkcast.models.statistical.intermittent import Intermittent
from tkcast.models.statistical.smoothing import ETS, Theta

MONTHS = np.arange(132)


def forecast(contender, values, freq="MS"):
    """Forecast twelve steps from the end of the training rows, and return them with what came."""
    rows = pd.DataFrame({"time": pd.date_range("2000-01-01", periods=len(values), freq=freq), "y": values})
    split = {"split.validation_start": str(rows["time"].iloc[-14]), "split.test_start": str(rows["time"].iloc[-2])}
    examples, _ = examples_of(rows, split | {"window.lookback": 12, "clean.outliers": False, "clean.faults": False})
    pair = examples.validation_origins[:1], np.zeros(1, int)
    return contender.predict(examples.windows, *pair).forecast[0], examples.windows.actual(*pair)[0]


@pytest.mark.parametrize(
    "values",
    [(100 + 2 * MONTHS) * (1 + 0.3 * np.sin(2 * np.pi * MONTHS / 12)), 2 * MONTHS - 50 + 40 * (MONTHS % 12 == 3)],
    ids=["multiplied", "added"],
)
def test_ets_follows_a_trend_and_a_season(values):
    made, actual = forecast(ETS(), values + np.random.default_rng(0).normal(size=132))
    assert np.abs(made - actual).mean() < 4


def test_theta_carries_half_of_a_lines_slope():
    made, _ = forecast(Theta(), 10.0 + 2 * MONTHS, "YS")
    assert np.diff(made) == pytest.approx(1)
    assert made[0] == pytest.approx(10 + 2 * 117 + 1, abs=0.05)


@pytest.mark.parametrize("kind", [ETS, Theta])
def test_noise_is_not_taken_for_a_season_or_a_trend(kind):
    made, _ = forecast(kind(), 50 + np.random.default_rng(1).normal(size=132))
    assert np.abs(made - 50).max() < 0.7


def test_the_intermittent_median_is_a_usual_sale_while_it_sells_and_0_once_it_has_stopped():
    selling = np.resize([3.0, 0, 4, 3], 132)
    assert set(forecast(Intermittent(8), selling)[0]) == {3}
    assert set(forecast(Intermittent(8), np.where(MONTHS < 105, selling, 0))[0]) == {0}


@given(st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), min_size=1, max_size=12))
def test_the_quick_median_is_that_of_pandas(values):
    assert nan_median(np.array([values]))[0] == pytest.approx(pd.Series(values).dropna().median(), nan_ok=True)
