import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import daily_sales, hourly_load, quick, tiny, until
from tkcast import Forecaster, InputError
from tkcast.config.params import WindowParams
from tkcast.forecasting.forecast import issue_forecast
from tkcast.forecasting.log import ForecastLog
from tkcast.forecasting.request import ForecastRequest
from tkcast.forecasting.tracker import Tracker
from tkcast.models.examples import gather_examples
from tkcast.models.interval_fit import calibrated

HOURS = np.arange(24 * 250)


def noisy(spread):
    noise = spread * np.random.default_rng(0).normal(size=len(HOURS))
    time = pd.date_range("2024-01-01", periods=len(HOURS), freq="h")
    return pd.DataFrame({"time": time, "y": 100 + 20 * np.sin(HOURS * np.pi / 12) + noise})


def coverage(table, low="q0.1", high="q0.9"):
    return table["actual"].between(table[low], table[high]).mean()


@pytest.fixture(scope="module")
def steady():
    return tiny(settings={"train.steps": 300}).fit(noisy(2))


def test_bands_are_wide_where_the_noise_is_and_hold_what_they_promise():
    frame = noisy(np.where(HOURS % 24 < 12, 1, 5))
    table = tiny(settings={"train.steps": 400}).fit(frame).backtest(frame, 5, quantiles=[0.025, 0.1, 0.9, 0.975])
    for rows, spread in ((table[table["time"].dt.hour < 12], 1), (table[table["time"].dt.hour >= 12], 5)):
        assert coverage(rows) == pytest.approx(0.8, abs=0.06)
        assert (rows["q0.9"] - rows["q0.1"]).mean() == pytest.approx(2.56 * spread, rel=0.4)
    assert coverage(table, "q0.025", "q0.975") == pytest.approx(0.95, abs=0.025)


@given(levels=st.lists(st.floats(0.001, 0.999), min_size=1, max_size=9), origin=st.integers(100, 1180))
def test_any_quantiles_are_in_order_and_leave_the_forecast_alone(fitted, levels, origin):
    rows = until(hourly_load(), origin)
    table = fitted.predict(rows, quantiles=[*levels, 0.5])
    assert (np.diff(table.filter(regex=r"^q\d"), axis=1) >= 0).all()
    assert table["q0.5"].equals(fitted.predict(rows, quantiles=[])["forecast"])


def test_quantiles_respect_a_floor_and_a_constant_has_no_band(load):
    frame = load.assign(y=(load["y"] - 110).clip(lower=0), flat=3.0)
    table = tiny(["y", "flat"]).fit(frame).backtest(frame, quantiles=[0.001, 0.999]).set_index("target")
    assert table["q0.001"]["y"].min() == 0
    assert set(table.loc["flat", ["q0.001", "q0.999"]].to_numpy().ravel()) == {3}


def test_a_quantile_outside_the_range_is_refused(fitted, load):
    with pytest.raises(InputError, match=r"intervals\.quantiles cannot be 90"):
        fitted.backtest(load, quantiles=[90])


def test_a_backtests_bands_follow_a_rise_in_noise_but_never_foresee_it(steady, tmp_path):
    rise = 24 * 210
    frame = noisy(np.where(rise > HOURS, 2, 2 + 30 * (HOURS % 24 < 3)))
    calm, tracked = (steady.backtest(rows, 12) for rows in (noisy(2), frame))
    early = tracked["origin"] < frame["time"][rise]
    assert tracked[early].drop(columns="actual").equals(calm[early].drop(columns="actual"))
    assert coverage(tracked[tracked["origin"] > frame["time"][24 * 230]]) == pytest.approx(0.8, abs=0.04)
    steady.save(tmp_path)
    assert Forecaster.load(tmp_path).backtest(frame, 12).equals(tracked)


@pytest.mark.parametrize("spread", [0.4, 3])
def test_the_tracker_finds_each_edge_once_a_value_is_known(spread):
    origins, steps = np.arange(0, 24 * 300, 24).repeat(24), np.tile(np.arange(49, 73), 300)
    errors = spread * np.random.default_rng(0).normal(0.3, 1, len(steps))
    tracker = Tracker(1, WindowParams(gap=48, horizon=24), day=24, reference=0)
    widths = tracker.tracked(origins, 0 * origins, steps, errors, np.ones((len(steps), 2)))
    assert (widths[: 3 * 24] == 1).all()
    assert (widths[3 * 24 : 4 * 24] != 1).all()
    np.testing.assert_allclose(widths[-2400:].mean(axis=0), spread * np.array([0.98, 1.58]), rtol=0.12)


def test_issued_bands_learn_from_the_log_of_forecasts(steady):
    frame = noisy(2)
    later = frame.assign(
        time=frame["time"] + pd.Timedelta(days=250), y=frame["y"] + 25 * (HOURS % 5 == 0) * (HOURS % 7 - 3)
    )
    rows, forecast_log, model = pd.concat([frame, later]), ForecastLog("load"), steady.deployed
    request = ForecastRequest(steady.params)
    issued = [
        issue_forecast(model, model.observe(rows[: len(frame) + 24 * day]), request, forecast_log, 1).table
        for day in range(25)
    ]
    first, last = (steady.predict(rows[: len(frame) + 24 * day]) for day in (0, 24))
    assert issued[0].equals(first)
    assert issued[-1]["forecast"].equals(last["forecast"])
    logged = forecast_log.scored(model.observe(rows).recorded)
    assert logged["q0.9"][-12:].tolist() == issued[-1]["q0.9"].tolist() != last["q0.9"].tolist()


def test_interval_scores_equal_those_worked_out_from_the_backtest(fitted, load):
    table, metrics = fitted.backtest(load, correct=False), fitted.score(load).metrics["test"]["model"]
    excess, levels = (
        table[["actual"]].to_numpy() - table[["q0.1", "q0.5", "q0.9"]].to_numpy(),
        np.array([0.1, 0.5, 0.9]),
    )
    assert metrics["pinball"] == pytest.approx(np.maximum(levels * excess, (levels - 1) * excess).mean())
    assert (metrics["coverage"], metrics["width"]) == pytest.approx(
        (coverage(table), (table["q0.9"] - table["q0.1"]).mean())
    )
    assert metrics["smape"] == pytest.approx(200 * (excess[:, 1] / (table["actual"] + table["forecast"])).abs().mean())


def test_an_outage_does_not_narrow_the_band(steady):
    frame = noisy(2)[:2073]
    whole, after_outage = (steady.predict(rows) for rows in (frame, frame.drop(index=range(2000, 2072))))
    assert (after_outage["q0.9"] - after_outage["q0.1"]).mean() > 0.8 * (whole["q0.9"] - whole["q0.1"]).mean()


def test_a_first_christmas_in_the_validation_weeks_does_not_blow_up_the_deployed_bands():
    random, weeks = np.random.default_rng(0), pd.date_range("2023-03-06", periods=55, freq="W-MON")
    rush = np.where((weeks >= "2023-11-27") & (weeks < "2023-12-25"), 1.8, 1)
    rows = pd.concat(
        pd.DataFrame({"time": weeks, "store": store, "y": 1000 * rush * (1 + 0.03 * random.normal(size=55))})
        for store in range(40)
    )
    forecaster = tiny(series="store", settings={"window.lookback": 8, "window.horizon": 4}).fit(rows)
    evaluated, deployed = (model.calibration.by_step.mean() for model in (forecaster.evaluated, forecaster.deployed))
    assert evaluated > 10 > 4 > deployed


def test_a_short_tables_band_is_no_wider_than_that_of_repeating_its_values():
    """The held-out rows have a pattern that is new to the evaluated model, and that the deployed one has learned."""
    rows = daily_sales(200)
    rows["y"] += 40 * np.cos(np.arange(200) * 6 * np.pi / 7) * (rows.index >= 140)
    model = quick({"ensemble.contenders": "linear", "window.lookback": 4, "adapt.correct": False}, horizon=7).fit(rows)
    held_out = gather_examples(
        model.evaluated.observe(rows).recorded,
        model.evaluated.preparation,
        model.evaluated.params,
        model.evaluated.split.held_out_part,
    )
    assert model.deployed.calibration.by_step.max() < calibrated(model.evaluated, held_out).by_step.mean() / 2
