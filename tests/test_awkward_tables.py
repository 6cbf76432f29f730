"""Tables that trip forecasters up, from raw rows to the forecast."""

import numpy as np
import pandas as pd
import pytest

from tests.support import TEST_ROW, VALIDATION_ROW, hourly_load, tiny, until
from tkcast import Forecaster, InputError
from tkcast.data.time_grid.public_holidays import holidays_of

TRADING_DAYS = pd.bdate_range("2022-01-01", "2025-01-10").difference(holidays_of("NYSE", range(2022, 2026)))
CALENDARS = {
    "local hours": pd.date_range("2023-03-20", "2024-03-31 08:00", freq="h", tz="Europe/Berlin"),
    "days in UTC": pd.date_range("2023-01-01", "2024-04-05", tz="Europe/Berlin").tz_convert("UTC"),
    "month starts": pd.date_range("2010-01-01", periods=120, freq="MS"),
    "month ends": pd.date_range("2010-01-01", periods=120, freq="ME"),
    "Mondays": pd.date_range("2020-01-01", periods=200, freq="W-MON"),
    "trading days": TRADING_DAYS,
}


@pytest.mark.parametrize("name", CALENDARS)
def test_forecast_stamps_continue_the_rule_after_saving_and_loading(tmp_path, name):
    times, zone = CALENDARS[name], "Europe/Berlin" if name == "local hours" else None
    frame = pd.DataFrame({"time": times.tz_localize(None) if zone else times, "y": 5 + np.arange(len(times)) % 4})[:-12]
    tiny(settings={"data.timezone": zone, "window.lookback": None}).fit(frame).save(tmp_path)
    assert Forecaster.load(tmp_path).predict(frame)["time"].astype(str).tolist() == times[-12:].astype(str).tolist()


def test_a_gap_of_three_weeks_is_not_scored():
    frame = hourly_load(4000).drop(index=range(3300, 3300 + 21 * 24))
    forecaster = tiny().fit(frame)
    table = forecaster.backtest(frame, correct=False)
    assert np.isfinite(table["forecast"]).all()
    assert table["actual"].isna().tolist() == (~table["time"].isin(frame["time"])).tolist()
    mae = (table["forecast"] - table["actual"]).abs().mean()
    assert forecaster.score(frame).metrics["test"]["model"]["mae"] == pytest.approx(mae)


def test_a_target_that_is_constant_in_training_only(load):
    frame = load.assign(y=load["y"].mask(load.index < VALIDATION_ROW + 150, 7.0))
    forecaster = tiny().fit(frame)
    table = forecaster.backtest(frame)
    assert (table["forecast"][table["origin"] < frame["time"][VALIDATION_ROW + 150]] == 7).all()
    assert np.isfinite(table["forecast"]).all()
    assert forecaster.predict(frame)["forecast"].between(60, 160).all()


def test_mape_says_how_many_zeros_it_left_out(load):
    frame = load.assign(y=load["y"].where(load["time"].dt.hour >= 6, 0))
    forecaster = tiny().fit(frame)
    metrics, table = forecaster.score(frame).metrics["test"]["model"], forecaster.backtest(frame, correct=False)
    others = table[table["actual"] != 0]
    assert metrics["mape_left_out"] == pytest.approx(1 - len(others) / len(table))
    assert metrics["mape"] == pytest.approx(100 * (others["forecast"] / others["actual"] - 1).abs().mean())
    assert np.isfinite([metrics[name] for name in ("mae", "mse", "rmse", "smape", "mase")]).all()


def test_only_a_target_that_has_been_negative_is_forecast_below_zero(load):
    frame = load.assign(price=load["y"] - 100, sun=(load["y"] - 110).clip(lower=0))
    lowest = tiny(["price", "sun"]).fit(frame).backtest(frame).groupby("target")["forecast"].min()
    assert lowest["price"] < -5
    assert lowest["sun"] == 0


def test_a_category_never_seen_gives_a_forecast_and_a_notice(load, caplog):
    frame = load.assign(sky=np.where(load["wind"] > 0.5, "clear", "cloudy"))
    table = tiny(known="sky").fit(frame).predict(frame[:1101], future=frame[1101:].assign(sky="hail"))
    assert table["forecast"].between(60, 160).all()
    assert "'sky' has values unseen in training, read as blank: 'hail'" in caplog.text


@pytest.mark.parametrize("name", ["time", "series", "forecast", "actual"])
def test_a_target_may_have_the_name_of_an_output_column(load, name):
    frame = load.rename(columns={"time": "when", "y": name})
    expected = tiny().fit(load).backtest(load, 12).assign(target=name)
    forecaster = tiny(name).fit(frame)
    pd.testing.assert_frame_equal(forecaster.backtest(frame, 12), expected)
    assert forecaster.score(frame).by_series["target"].tolist() == [name]


@pytest.mark.parametrize("gap", [0, 5, 30])
def test_a_longer_horizon_is_rolled_and_marked(load, gap):
    forecaster = tiny(known="temperature", settings={"window.gap": gap, "train.steps": 150}).fit(load)
    table = forecaster.predict(until(load, 1100), horizon=40)
    assert table["time"].tolist() == load["time"][1101 + gap : 1141 + gap].tolist()
    assert table["rolled"].tolist() == [False] * 12 + [True] * 28
    np.testing.assert_allclose(table["forecast"][:12], forecaster.predict(until(load, 1100))["forecast"], rtol=1e-6)
    assert np.abs(table["forecast"] - load["y"][1101 + gap : 1141 + gap].to_numpy()).mean() < 4
    assert len(forecaster.predict(until(load[: 1141 + gap], 1100), horizon=40)) == 40
    with pytest.raises(InputError, match=f"'temperature' has no value for {load['time'][1140 + gap]}"):
        forecaster.predict(until(load[: 1140 + gap], 1100), horizon=40)


def test_a_model_with_observed_covariates_cannot_roll(fitted, load):
    assert len(fitted.predict(until(load, 1100), horizon=3)) == 3
    with pytest.raises(InputError, match="cannot roll on to 13: it reads 'wind'"):
        fitted.predict(until(load, 1100), horizon=13)


def test_short_and_late_series_are_forecast_or_named_and_never_sink_the_rest(caplog):
    def site(name, rows, size=1):
        return hourly_load(seed=len(name)).assign(site=name, y=lambda frame: size * frame["y"])[rows]

    main = site("main", slice(None))
    others = [site("just in training", slice(VALIDATION_ROW - 2, None), 1e4), site("late", slice(TEST_ROW + 20, None))]
    frame = pd.concat([main, *others, site("one row", slice(-1, None)), site("empty", slice(50)).assign(y=np.nan)])
    times = {"split.validation_start": main["time"][VALIDATION_ROW], "split.test_start": main["time"][TEST_ROW]}
    forecaster = tiny(series="site", settings=times).fit(frame)
    scores, alone = forecaster.score(frame), tiny().fit(main).score(main)
    by_series = scores.by_series.set_index("series")
    assert set(by_series.index) == {"main", "just in training", "late"}
    assert sorted(scores.unscored) == ["empty", "one row"]
    assert by_series["model"]["main"] < 1.05 * alone.metrics["test"]["model"]["mae"]
    assert (by_series["model"] < [1, 1.5, 1] * by_series["seasonal_naive"]).all()  # the late one has two days to go by
    assert (by_series["mase"] > 0).all()
    table = forecaster.predict(frame)
    assert set(table["series"]) == {"main", "just in training", "late", "one row"}
    assert np.isfinite(table["forecast"]).all()
    assert "without a target value: 'empty'" in caplog.text


def test_a_late_series_is_scaled_by_nothing_after_its_origin(load):
    frame = pd.concat([load.assign(site="old"), load[1000:].assign(site="new")])
    forecaster, origin = tiny(series="site").fit(frame), load["time"][1047]
    changed = frame.assign(y=frame["y"].where(frame["time"] <= origin, 5 * frame["y"]))
    before, after = (forecaster.backtest(rows).query("series == 'new'")[:12] for rows in (frame, changed))
    assert (before["origin"] == origin).all()
    assert before["forecast"].tolist() == after["forecast"].tolist()


def test_years_without_any_series_do_not_count_in_the_split(load):
    frame = pd.concat([load.assign(site="old", time=load["time"] - pd.Timedelta(days=3000)), load.assign(site="new")])
    assert tiny(series="site").fit(frame).backtest(frame)["time"][0] == load["time"][720]


def test_a_new_series_without_future_covariates_is_named_and_shared_weather_serves_all(load, caplog):
    forecaster = tiny(series="site", known="temperature").fit(load.assign(site="old"))
    history = pd.concat([load[:1101].assign(site="old"), load[900:1101].assign(site="new")])
    assert set(forecaster.predict(history, load[1101:].assign(site="old"))["series"]) == {"old", "new"}
    assert "in series 'new'. They are forecast without it" in caplog.text
    assert set(forecaster.predict(history, load[1101:])["series"]) == {"old", "new"}


def test_few_years_of_growing_months_beat_seasonal_naive():
    months = np.arange(150)
    noise = np.random.default_rng(0).normal(0, 0.02, 150)
    y = np.exp(months / 100 + (0.1 + months / 600) * np.sin(np.pi * months / 6) + noise)
    frame = pd.DataFrame({"time": pd.date_range("2010", periods=150, freq="MS"), "y": y})
    metrics = tiny(settings={"window.lookback": None}).fit(frame).score(frame).metrics["test"]
    assert metrics["model"]["mae"] < 0.8 * metrics["seasonal_naive"]["mae"]


def test_too_few_rows_to_score_or_to_fill_a_step(load):
    with pytest.raises(InputError, match="need the training rows"):
        tiny().fit(load).score(load[900:])
    daily = tiny(settings={"data.freq": "D", "data.aggregate": "sum", "window.lookback": 7}).fit(load)
    with pytest.raises(InputError, match="no whole step"):
        daily.predict(load[:10])


@pytest.mark.parametrize("known", [[], ["price"]])
def test_few_rows_with_a_plain_signal_of_their_own_are_not_smoothed_away(known):
    random = np.random.default_rng(0)
    price = random.normal(size=200) if known else np.sin(np.arange(200) * np.pi / 2)
    frame = pd.DataFrame({"time": pd.date_range("2020", periods=200, freq="W"), "price": price})
    frame = frame.assign(y=100 - 20 * price + random.normal(size=200))
    forecaster = tiny(known=known, settings={"window.lookback": 26, "train.steps": 200}).fit(frame)
    assert forecaster.score(frame).metrics["test"]["model"]["mae"] < 3
