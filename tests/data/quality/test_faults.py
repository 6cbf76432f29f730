"""Values that cannot be trusted are masked as of each origin, named, and never learned from or scored."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    TEST_ROW,
    band_width,
    daily_sales,
    drifting_load,
    examples_of,
    hourly_load,
    inspected,
    quick,
    repairs_of,
    tiny,
    until,
)
from tkcast.data.quality.clean import fit_cleaner
from tkcast.data.quality.faults import is_masked

STEADY = drifting_load(90)
END = 24 * 80


@pytest.fixture(scope="module")
def model():
    return quick(horizon=24).fit(STEADY[: 24 * 70])


def spoiled(rows, first, count, how):
    rows, last = rows.copy(), first + count - 1
    values = rows.loc[first:last, "y"].to_numpy()
    rows.loc[first:last, "y"] = FAULTS[how](values) if how in FAULTS else how
    return rows


FAULTS = {
    "stuck": lambda y: y[0],
    "watts": lambda y: 1000 * y,
    "gigawatts": lambda y: y / 1000,
    "shuffled": lambda y: np.random.default_rng(0).permutation(y),
    "blank": lambda y: np.nan,
    "doubled": lambda y: 2 * y,
}


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("value", [-9999, -999.9, -99, 9999, 65535, -1, -200, 0, 1e7, 9.96921e36])
def test_last_readings_that_are_no_values_leave_the_forecast_where_it_was(model, caplog, value, count):
    sound, table = model.predict(STEADY[:END]), model.predict(spoiled(STEADY[:END], END - count, count, float(value)))
    assert table["time"].equals(sound["time"])
    np.testing.assert_allclose(table["forecast"], sound["forecast"], atol=5)
    assert band_width(table[:3]) > band_width(sound[:3])
    assert f"Untrusted values are masked: {count} of 'y'" in caplog.text


@pytest.mark.parametrize("days", [2, 7, 12])
@pytest.mark.parametrize("how", ["stuck", 0.0, -9999.0, "watts", "gigawatts", "shuffled"])
def test_after_days_of_a_fault_the_forecast_keeps_its_shape_and_its_band_covers(model, caplog, how, days):
    table, actual = model.predict(spoiled(STEADY[:END], END - 24 * days, 24 * days, how)), STEADY["y"][END : END + 24]
    assert np.abs(table["forecast"].to_numpy() - actual).mean() < 4
    assert actual.reset_index(drop=True).between(table["q0.1"], table["q0.9"]).mean() >= 0.6
    assert 1.3 < band_width(table) / band_width(model.predict(STEADY[:END])) < 6
    assert "Untrusted values are masked" in caplog.text


@pytest.mark.parametrize("code", [-9999, 99999, -200])
def test_a_third_of_the_values_as_placeholders_are_neither_learned_nor_scored(load, code):
    lost = np.random.default_rng(0).random(len(load)) < 0.3
    coded, blank = load.assign(y=load["y"].mask(lost, code)), load.assign(y=load["y"].mask(lost))
    first, second = (tiny().fit(rows).score(rows) for rows in (coded, blank))
    for method in ("model", "linear", "seasonal_naive"):
        assert first.metrics["test"][method]["mae"] == pytest.approx(second.metrics["test"][method]["mae"], rel=0.03)
    assert first.untrusted == lost[TEST_ROW:].sum()
    found = inspected(coded)
    assert (found.facts["untrusted"], found.facts["faults"][0]["kind"]) == (lost.sum(), "placeholder")
    assert (found.panel.targets == code).sum() == lost.sum()


def test_placeholders_in_covariates_and_in_rows_that_are_averaged_count_as_blank(fitted, load):
    coded = load.assign(
        **{name: load[name].mask(load.index == row, -9999) for name, row in (("wind", 1099), ("temperature", 1104))}
    )
    expected = fitted.predict(until(coded.replace(-9999, np.nan), 1100))
    pd.testing.assert_frame_equal(fitted.predict(until(coded, 1100)), expected)
    found = inspected(spoiled(load, 100, 1, -9999.0), {"data.freq": "D"})
    assert found.panel.targets[4, 0] == pytest.approx(load["y"][96:120].drop(100).mean())
    assert found.facts["placeholders"] == {"y": 1}


@pytest.mark.parametrize(
    "y",
    [
        pytest.param(lambda day: np.select([day < 200, day < 420], [799, 899], 999), id="a price that rises to 999"),
        pytest.param(
            lambda day: np.random.default_rng(0).poisson(0.3, 500) * (1 + 20 * (day == 450)), id="a big order"
        ),
        pytest.param(lambda day: daily_sales()["y"] * ~np.isin(day, range(430, 444)), id="a shop that closes"),
        pytest.param(lambda day: np.exp(day / 30) * daily_sales()["y"], id="growth"),
        pytest.param(lambda day: (25 - day / 12 + daily_sales()["y"] / 20).round(), id="a first frost"),
    ],
)
def test_real_values_are_trusted(y):
    assert inspected(daily_sales().assign(y=y(np.arange(500)))).facts["untrusted"] == 0


def test_faults_can_be_switched_off(load):
    assert inspected(spoiled(load, 1100, 30, "stuck"), {"clean.faults": False}).facts["untrusted"] == 0


stretches = st.tuples(
    st.integers(900, 1190), st.sampled_from([1, 2, 4, 9, 30, 100]), st.sampled_from([*FAULTS, 0.0, -9999.0])
)


@given(st.lists(stretches, min_size=1, max_size=4), st.integers(-2, 110))
def test_a_verdict_depends_on_no_reading_after_its_origin(faults, after):
    rows, origin = STEADY[:1400], faults[0][0] + after
    for fault in faults:
        rows = spoiled(rows, *fault)
    found = inspected(rows)
    cleaner = fit_cleaner(found.panel.before(found.panel.first[0] + 800), tiny().params.clean)
    whole, then = (
        cleaner.faults(panel) for panel in (found.panel, found.panel.before(found.panel.first[0] + origin + 1))
    )
    ages = (origin - np.arange(len(rows)))[:, None]
    np.testing.assert_array_equal(is_masked(ages, whole.since, whole.until, whole.held)[: origin + 1], then.untrusted)


@pytest.mark.parametrize("how", ["stuck", "watts", -9999.0, "shuffled", "doubled"])
def test_a_backtest_through_a_fault_gives_what_predict_would_have_given(model, how):
    rows = spoiled(STEADY[:END], 24 * 66 + 5, 24 * 6, how)
    table, live = model.backtest(rows), model.deploying(model.evaluated)
    for origin in 24 * 66 + np.array([5, 7, 12, 50, 100, 148, 152, 200]):
        then = table["forecast"][table["origin"] == rows["time"][origin]]
        np.testing.assert_allclose(then, live.predict(rows[: origin + 1])["forecast"], rtol=1e-4)


@pytest.mark.parametrize("fitted_through_it", [False, True])
@pytest.mark.parametrize(("times", "plus", "days"), [(3, 0, 14), (1, 200, 7), (0.3, 0, 14), (10, 0, 25)])
def test_a_level_shift_is_followed(fitted_through_it, times, plus, days):
    rows = daily_sales(507)
    rows.loc[500 - days :, "y"] = times * rows["y"] + plus
    table = quick(horizon=7).fit(rows[: 500 if fitted_through_it else 450]).predict(rows[:500])
    np.testing.assert_allclose(table["forecast"], rows["y"][500:], rtol=0.25 if times == 10 else 0.13)
    assert table["forecast"].mean() == pytest.approx(rows["y"][500:].mean(), rel=0.07)


def test_an_hourly_level_shift_is_followed_and_a_dip_that_has_ended_is_not(model):
    actual = STEADY["y"][END : END + 24]
    np.testing.assert_allclose(
        model.predict(spoiled(STEADY[:END], END - 96, 96, "doubled"))["forecast"], 2 * actual, rtol=0.1
    )
    rows = daily_sales(507)
    rows.loc[486:495, "y"] *= 0.3
    table = quick(horizon=7).fit(rows[:450]).predict(rows[:500])
    assert table["forecast"].mean() > 80


@pytest.mark.parametrize("days_closed", [2, 5])
@pytest.mark.parametrize(("freq", "lookback"), [("h", 168), ("10min", 576)])
def test_a_weekend_or_a_heat_wave_is_no_level_shift_and_a_longer_closure_is(freq, lookback, days_closed):
    time = pd.date_range("2024", "2024-03-01", freq=freq)
    day = np.asarray((time - time[0]) / pd.Timedelta("1D"))
    cycle, noise = np.sin(np.pi * day) ** 2, np.random.default_rng(0).normal(0, 1, len(time))
    heat, closed = 60 * np.exp(-(((day - 20) / 2) ** 2)), (day > 45) & (day < 45 + days_closed)
    rows = pd.DataFrame({"time": time, "y": (100 + (30 + heat) * cycle) * np.where(closed, 0.5, 1) + noise})
    windows = examples_of(rows, {"window.lookback": lookback})[0].windows
    first_rows = [] if windows._shifts is None else windows._shifts.row[1:]
    days = windows.panel.grid.times(windows.panel.positions[first_rows]).strftime("%F").tolist()
    assert days[:1] == ["2024-02-15"] * (days_closed == 5)


def test_a_shift_that_a_known_column_explains_is_left_to_it():
    rows = daily_sales(507).assign(promo=lambda rows: (rows.index % 70 < 10) * 1.0)
    rows["y"] += 100 * rows["promo"]
    table = quick({"train.steps": 300}, known="promo", horizon=7).fit(rows[:500]).predict(until(rows, 499))
    np.testing.assert_allclose(table["forecast"], rows["y"][500:], atol=20)


def test_anomalies_still_see_the_faults():
    rows = spoiled(hourly_load(), 1100, 1, -9999.0)
    flags = tiny().fit(rows).anomalies(rows).set_index("time")["flag"]
    assert flags[rows["time"][1100]]


@pytest.mark.parametrize("way", [[1, 1, 1, 3, 3, 3, np.nan], [np.nan] * 3, [1.5, 2, 2.5]], ids=["blank", "gap", "ramp"])
def test_a_level_shift_is_followed_through_blanks_and_up_a_ramp(way):
    rows = daily_sales(507)
    rows.loc[483:, "y"] *= np.array([*way, *[3] * (24 - len(way))])
    table = quick(horizon=7).fit(rows[:480]).predict(rows[:500])
    np.testing.assert_allclose(table["forecast"], rows["y"][500:], rtol=0.13)


@pytest.mark.parametrize("code", [6553.5, -7777.7, -5000])
def test_a_far_value_that_keeps_coming_back_is_a_placeholder_whatever_its_digits(code):
    rows = daily_sales(level=1000)
    coded = np.random.default_rng(0).random(len(rows)) < 0.3
    found = inspected(rows.assign(y=rows["y"].mask(coded, code)))
    np.testing.assert_array_equal(repairs_of(found).faults.untrusted[:, 0], coded)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([0] * 28 + [1, 0, 0, 1, 1, 1, 1, 0, 1, 0, 1, 3, 0, 6, 1, 3, 0, 6, 0, 1, 2, 1], id="small counts"),
        pytest.param([*np.linspace(100, 110, 70), *[250, 400, 700, 400, 600, 400] * 5], id="growth"),
    ],
)
def test_values_that_repeat_by_chance_are_trusted(values):
    rows = pd.DataFrame({"time": pd.date_range("2010", periods=len(values), freq="MS"), "y": values})
    assert inspected(rows).facts["untrusted"] == 0


def test_a_hotel_that_is_full_for_days_is_not_stuck():
    rows = daily_sales()
    rows["y"] = np.minimum(rows["y"] + 90 * (rows.index > 480), 115)
    assert inspected(rows).facts["untrusted"] == 0
