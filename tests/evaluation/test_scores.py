import numpy as np
import pandas as pd
import pytest

from tests.support import ROWS, TEST_ROW, VALIDATION_ROW, tiny
from tkcast.report.forecasts import forecasts_section


def test_scores_equal_those_worked_out_from_every_backtest_row(fitted, load):
    table, scores = fitted.backtest(load, correct=False), fitted.score(load)
    assert table["origin"].nunique() == ROWS - TEST_ROW - 12 + 1
    error, test = (table["forecast"] - table["actual"]).abs(), scores.metrics["test"]
    assert test["model"]["mae"] == pytest.approx(error.mean())
    assert test["model"]["rmse"] == pytest.approx(np.sqrt((error**2).mean()))
    unit = load["y"][:VALIDATION_ROW].diff(scores.naive_period).abs().mean()
    assert test["model"]["mase"] == pytest.approx(error.mean() / unit)
    np.testing.assert_allclose(scores.by_step["model"], error.groupby(table["step"]).mean())
    earlier = load.set_index("time")["y"].shift(scores.naive_period)[table["time"]].to_numpy()
    assert test["seasonal_naive"]["mae"] == pytest.approx(np.abs(earlier - table["actual"]).mean(), rel=1e-4)


def test_the_model_learns_the_covariate_that_the_baselines_lack(fitted, load):
    errors = {method: values["mae"] for method, values in fitted.score(load).metrics["test"].items()}
    assert errors["model"] < 0.5 * errors["linear"] < 0.5 * errors["seasonal_naive"]


def test_a_series_that_ends_early_is_named_and_the_rest_are_scored(load):
    frame = pd.concat([load.assign(site="whole"), load[:900].assign(site="closed")])
    scores = tiny(series="site").fit(frame).score(frame)
    assert (scores.unscored, scores.by_series["series"].tolist()) == (["closed"], ["whole"])


def test_a_large_table_is_scored_on_origins_from_all_through_the_day(fitted, load, monkeypatch):
    whole = fitted.score(load)
    monkeypatch.setattr("tkcast.evaluation.scores.MOST_SCORED", 12 * 40)
    thinned = fitted.score(load)
    assert thinned.by_time["count"].sum() < whole.by_time["count"].sum() / 4
    assert thinned.metrics["test"]["model"]["mae"] == pytest.approx(whole.metrics["test"]["model"]["mae"], rel=0.1)
    assert thinned.end_to_end["time"].equals(whole.end_to_end["time"])


def test_forecasts_that_are_days_apart_still_meet_every_hour_and_are_drawn_apart(fitted, load, monkeypatch):
    origins = len(fitted.backtest(load, 1)) // 12
    # One origin in 24 would always be at the same hour.
    monkeypatch.setattr("tkcast.evaluation.scores.MOST_SCORED", 12 * -(-origins // 24))
    scores = fitted.score(load)
    assert scores.end_to_end["time"].dt.hour.nunique() == 24
    note, explorer = forecasts_section(fitted.evaluated, scores).blocks[:2]
    assert note.text.startswith("Each scored forecast")
    assert explorer.series[0]["forecast"][12::13] == [None] * (scores.end_to_end["origin"].nunique() - 1)
