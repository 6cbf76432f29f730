"""Peaks that are data stay, and are forecast. A meter's lone spike is still repaired."""

import numpy as np
import pandas as pd
import pytest

from tests.support import SHARED_DATA, daily_sales, hourly_load, inspected, needs_shared_data, quick, repairs_of
from tkcast.data.reading.files import read_file


def with_peaks(rows, times, factor=4):
    return rows.assign(y=rows["y"] * np.where(rows["time"].isin(pd.to_datetime(times)), factor, 1))


def changed_values(rows, settings=None):
    found = inspected(rows, settings)
    return int((repairs_of(found).values != found.panel.targets).sum())


@pytest.mark.parametrize("factor", [4, 0.1, 20])
@pytest.mark.parametrize(
    "times",
    [
        pytest.param(["2022-07-12", "2023-07-11"], id="a sale each July"),
        pytest.param(["2022-12-24"], id="the only Christmas"),
        pytest.param(["2022-11-25"], id="Black Friday"),
        pytest.param(["2023-04-08"], id="Easter"),
        pytest.param(pd.date_range("2022-01-01", "2024", freq="ME"), id="month ends"),
        pytest.param(pd.date_range("2022-01-01", "2024", freq="BMS"), id="pay days"),
    ],
)
def test_a_daily_peak_that_the_calendar_explains_is_kept(times, factor):
    assert changed_values(with_peaks(daily_sales(700), times, factor)) == 0


def test_a_lone_daily_peak_is_repaired_unless_a_holiday_is_near_or_other_series_have_it():
    rows = with_peaks(daily_sales(), ["2022-07-02"])
    assert changed_values(rows) == 1
    assert changed_values(rows, {"data.holidays": "US"}) == 0
    others = [daily_sales(level=10 * n, seed=n).assign(store=n) for n in range(1, 6)]
    assert changed_values(pd.concat([rows.assign(store=0), *others])) == 1
    assert changed_values(with_peaks(pd.concat(others), ["2022-07-02"])) == 0


def test_a_weekly_rush_in_hourly_rows_is_kept_and_a_glitch_beside_it_is_not():
    rows = hourly_load(24 * 70)
    rows = with_peaks(rows, [*rows["time"][33::168], rows["time"][1000]], 3)
    assert np.flatnonzero(repairs_of(inspected(rows)).spikes).tolist() == [1000]


@pytest.mark.parametrize("summed_by", ["tkcast", "the user"])
def test_large_orders_are_sales(summed_by):
    random = np.random.default_rng(0)
    time = pd.date_range("2022-01-03", periods=700).repeat(random.poisson(7, 700) + 1)
    rows = pd.DataFrame({"time": time, "y": random.lognormal(4, 1.6, len(time)).round(2)})
    rows, how = (rows, "sum") if summed_by == "tkcast" else (rows.groupby("time", as_index=False).sum(), None)
    assert inspected(rows, {"data.aggregate": how}).cleaned_table()["y"].sum() == pytest.approx(rows["y"].sum())


@pytest.mark.parametrize(
    ("time", "is_peak"),
    [
        (pd.date_range("2019-01-07", "2023-11-06", freq="W-MON"), lambda time: time.dt.isocalendar().week == 51),
        (pd.date_range("2021-01-03", "2023-05-07", freq="W"), lambda time: time.dt.isocalendar().week == 22),
        (pd.date_range("2021-01-01", "2023-12-20"), lambda time: time.dt.strftime("%m-%d") == "12-24"),
    ],
)
def test_a_yearly_peak_is_forecast_on_its_date(time, is_peak):
    rows = pd.DataFrame({"time": time})
    rows["y"] = 100.0 + 300 * is_peak(rows["time"]) + np.random.default_rng(0).normal(0, 3, len(rows))
    table = quick(horizon=8).fit(rows).predict(rows)
    np.testing.assert_allclose(table["forecast"], 100 + 300 * is_peak(table["time"]).astype(int), atol=25)
    assert is_peak(table["time"]).sum() == 1


@needs_shared_data
def test_walmarts_thanksgiving_and_christmas_are_kept():
    assert (
        changed_values(read_file(SHARED_DATA / "as_saved" / "walmart_stores.csv"), {"data.target": "Weekly_Sales"}) == 0
    )


HOURS, WEEKS = pd.date_range("2024", periods=2400, freq="h"), pd.date_range("2019-01-07", periods=260, freq="W-MON")


@pytest.mark.parametrize(
    ("time", "is_peak", "factor"),
    [
        pytest.param(HOURS, (HOURS.hour >= 8) & (HOURS.hour < 12), 100, id="a machine's shift"),
        pytest.param(HOURS, (HOURS.hour > 14) & (HOURS.hour < 19) & (HOURS.day_of_week == 5), 12, id="a stadium"),
        pytest.param(WEEKS, WEEKS.isocalendar().week == 51, 80, id="turkeys"),
    ],
)
def test_a_recurring_peak_is_trusted_however_high(time, is_peak, factor):
    noise = np.random.default_rng(0).normal(1, 0.05, len(time))
    rows = pd.DataFrame({"time": time, "y": 10 * noise * np.where(is_peak, factor, 1)})
    found = inspected(rows)
    assert found.facts["untrusted"] == 0
    np.testing.assert_allclose(found.cleaned_table()["y"], rows["y"], rtol=0.25)


def test_a_peak_on_a_moving_feast_is_forecast_on_its_day():
    fridays = [pd.Timestamp(year, 11, 22) + pd.offsets.Week(weekday=4) for year in range(2019, 2024)]
    rows = with_peaks(daily_sales(1792, start="2019-01-01"), fridays)
    table = quick(horizon=7).fit(rows[:-7]).predict(rows[:-7])
    np.testing.assert_allclose(table["forecast"], rows["y"][-7:], rtol=0.2)
    assert table["time"][table["forecast"].idxmax()] == fridays[-1]


def test_the_last_of_summed_orders_may_be_of_any_size():
    rows = daily_sales(300).loc[np.arange(300).repeat(7)].reset_index(drop=True)
    rows["y"] = np.append(np.random.default_rng(0).lognormal(4, 0.3, len(rows) - 1), 20_000)
    assert inspected(rows, {"data.aggregate": "sum"}).cleaned_table()["y"].sum() == pytest.approx(rows["y"].sum())
