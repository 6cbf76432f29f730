import numpy as np
import pandas as pd
import pytest

from tests.support import BLEND, TEST_ROW, hourly_load, tiny, until
from tkcast import InputError
from tkcast.data.features.windows import reach_of

COLUMNS = ["series", "target", "origin", "time", "step", "forecast", "q0.1", "q0.5", "q0.9", "mean"]


def test_a_forecast_follows_the_last_target_value(fitted, load):
    table = fitted.predict(until(load, 1100))
    assert table.columns.tolist() == COLUMNS
    assert (table["origin"] == load["time"][1100]).all()
    assert table["time"].tolist() == load["time"][1101:1113].tolist()
    assert table["step"].tolist() == list(range(1, 13))
    assert np.abs(table["forecast"] - load["y"][1101:1113].to_numpy()).mean() < 4


def test_future_rows_any_order_and_only_the_rows_in_reach_give_the_same_forecast(fitted, load):
    expected = fitted.predict(until(load, 1100))
    history = load[1101 - reach_of(fitted.deployed.preparation, fitted.deployed.params.window) : 1101]
    history = history.sample(frac=1, random_state=0).iloc[:, ::-1].astype(str)
    pd.testing.assert_frame_equal(fitted.predict(history, future=load[1101:]), expected)


def test_a_history_of_two_look_backs_costs_the_blend_little(load):
    forecaster = tiny(known="temperature", settings=BLEND | {"train.steps": 100}).fit(load[:960])

    def error(rows):
        tables = [
            forecaster.predict(until(load, end)[end - rows : end + 13], correct=False) for end in range(970, 1180, 20)
        ]
        forecast = pd.concat(tables).set_index("time")["forecast"]
        return (forecast - load.set_index("time")["y"]).abs().mean()

    assert error(96) < 0.8 * forecaster.score(load).metrics["test"]["linear"]["mae"]
    assert error(385) < 1.1 * error(900)


def test_missing_future_covariates_are_named_with_the_first_missing_time(fitted, load):
    with pytest.raises(InputError, match=r"'temperature' has no value for 2024-02-16 02:00:00.*--future"):
        fitted.predict(until(load[:1106], 1100))


def test_a_backtest_starts_at_the_first_test_row(fitted, load):
    table = fitted.backtest(load, stride=12)
    assert table.columns.tolist() == [*COLUMNS, "actual"]
    assert table["time"].tolist() == load["time"][TEST_ROW:].tolist()


def test_a_gap_shifts_the_steps(load):
    forecaster = tiny(known="temperature", settings={"window.gap": 5}).fit(load)
    table = forecaster.predict(until(load, 1100))
    assert table["step"].tolist() == list(range(6, 18))
    assert table["time"][0] == load["time"][1106]
    first = forecaster.backtest(load, 12).iloc[0]
    assert (first["origin"], first["time"]) == (load["time"][TEST_ROW - 6], load["time"][TEST_ROW])


def test_many_series_and_targets_with_every_kind_of_covariate(caplog):
    def site(name, size, seed):
        rows = hourly_load(seed=seed)
        sky = np.where(rows["wind"] > 0.5, "Clear", "Cloudy")
        return rows.assign(site=name, y=size * rows["y"], price=5 - rows["y"], size=size, kind=name[0], sky=sky)

    frame = pd.concat([site("north", 1, 1), site("south", 1000, 2)[200:]])
    columns = {"series": "site", "known": ["temperature", "sky"], "observed": "wind", "static": ["size", "kind"]}
    forecaster = tiny(["y", "price"], settings={"train.steps": 100}, **columns).fit(frame)
    frame = pd.concat([frame, site("west", 30, 3)[900:]])
    table = forecaster.predict(until(frame, 1100, ["y", "price", "wind"]))
    actual = frame.melt(["site", "time"], ["y", "price"]).set_index(["site", "variable", "time"])["value"]
    ratio = (
        table.set_index(["series", "target", "time"])["forecast"]
        / actual[zip(*map(table.get, ["series", "target", "time"]), strict=True)].to_numpy()
    )
    assert len(table) == 3 * 2 * 12
    assert (ratio - 1).abs().groupby(["series", "target"]).mean().max() < 0.1
    assert "Series 'west' are new to the model" in caplog.text
    assert "'kind' has values unseen in training" in caplog.text


def test_zoned_times_stay_zoned(load):
    frame = load.assign(time=load["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    first = tiny().fit(frame).predict(frame)["time"][0]
    assert (str(first.tz), first) == ("Asia/Tokyo", frame["time"].iloc[-1] + pd.Timedelta(hours=1))


@pytest.mark.parametrize("constant", [0.0, -3.7, 1e9])
def test_a_constant_target_is_forecast_as_that_constant(load, constant):
    frame = load.assign(y=constant)
    forecaster = tiny(known="temperature", settings={"tune.enabled": True, "tune.trials": 2, "tune.steps": 4}).fit(
        frame
    )
    assert (forecaster.predict(until(frame, 1100))["forecast"] == constant).all()
    assert forecaster.score(frame).metrics["test"]["model"]["mae"] == 0


def test_a_dropped_covariate_is_noticed_and_not_needed_again(load, caplog):
    forecaster = tiny(known="flat").fit(load.assign(flat=1 + (load.index > 1000)))
    assert "'flat' is dropped: it is constant" in caplog.text
    assert len(forecaster.predict(load)) == 12


def test_a_large_offset_costs_no_accuracy(load):
    plain, offset = (tiny().fit(frame).predict(frame)["forecast"] for frame in (load, load.assign(y=load["y"] + 1e9)))
    np.testing.assert_allclose(offset - 1e9, plain, atol=0.05)


def test_long_gaps_and_scattered_blanks_give_finite_forecasts(load):
    load.loc[(load.index.to_series().between(300, 500)) | (load["wind"] < 0.3), "y"] = np.nan
    load.loc[1000:1100, "y"] = np.nan
    table = tiny(known="temperature").fit(load).backtest(load)
    assert table["forecast"].between(40, 200).all()


@pytest.mark.parametrize(("freq", "rows", "horizon"), [("MS", 60, 12), ("D", 40, 1), ("YS", 30, 2), ("7min", 500, 5)])
def test_short_or_unusual_series_are_forecast_with_automatic_settings(freq, rows, horizon):
    times = pd.date_range("1990-01-01", periods=rows + horizon, freq=freq)
    frame = pd.DataFrame({"time": times[:rows], "y": 50 + np.arange(rows) % 3})
    table = tiny(settings={"window.lookback": None, "window.horizon": horizon}).fit(frame).predict(frame)
    assert table["time"].tolist() == times[rows:].tolist()
    assert table["forecast"].between(48, 54).all()


def test_too_few_rows_are_refused_with_the_number_needed(load):
    with pytest.raises(InputError, match=r"too few rows.*needs 4, so 6 in all"):
        tiny().fit(load[:5])
    assert len(tiny().fit(load[:6]).predict(load)) == 12


def test_an_unfitted_forecaster_says_so(load):
    with pytest.raises(InputError, match="not fitted"):
        tiny().predict(load)


def test_a_retired_series_is_named_and_does_not_stop_the_rest(load, caplog):
    frame = pd.concat([until(load, 1187).assign(site="open"), load[:600].assign(site="closed")])
    table = tiny(series="site", known="temperature").fit(frame).predict(frame)
    assert set(table["series"]) == {"open"}
    assert "ended early: 'closed'" in caplog.text


def test_series_that_leave_nothing_to_score_are_refused_before_training(load):
    with pytest.raises(InputError, match="nothing could be scored"):
        tiny(series="meter", settings={"split.related": True}).fit(
            pd.concat([load[:100].assign(meter="old"), load[1160:].assign(meter="new")])
        )


def test_an_event_column_absent_from_the_future_is_not_read_as_no_event(load):
    frame = load.assign(event=np.where(load.index % 50 == 0, "fair", None))
    forecaster = tiny(known=["temperature", "event"]).fit(frame)
    assert len(forecaster.predict(frame[:1101], future=frame[1101:])) == 12
    with pytest.raises(InputError, match="no column 'event'"):
        forecaster.predict(frame[:1101], future=load[1101:])


def test_finer_rows_are_averaged_into_the_models_step(fitted, load):
    hours = until(load, 1100, ["y", "wind"])
    quarters = pd.concat([hours.assign(time=hours["time"] + pd.Timedelta(minutes=m)) for m in (0, 15, 30, 45)])
    pd.testing.assert_frame_equal(fitted.predict(quarters), fitted.predict(hours))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows.rename(columns={"temperature": "temprature"}),
        lambda rows: rows.assign(time=rows["time"] + pd.DateOffset(years=180)),
        lambda rows: rows.assign(time=rows["time"] - pd.DateOffset(years=1)),
    ],
)
def test_future_rows_that_would_go_unused_are_refused_even_if_the_history_has_its_own(fitted, load, spoil):
    with pytest.raises(InputError, match=r"(has no value of 'temperature' from 2024|begins at 2204)-02-11 17:00"):
        fitted.predict(until(load, 1000), spoil(load[1001:1013]))
