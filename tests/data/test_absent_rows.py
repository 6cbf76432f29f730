"""A step without a row is a closed hour, a day without a sale or a lost reading."""

import numpy as np
import pandas as pd
import pytest

from tests.support import daily_sales, hourly_load, inspected, quick
from tkcast import Forecaster, InputError

HOURS = pd.date_range("2024-01-01", periods=24 * 7 * 14, freq="h")
OPENINGS = {
    "weekdays": HOURS[(HOURS.hour >= 9) & (HOURS.hour < 17) & (HOURS.day_of_week < 5)],
    "a short Saturday": HOURS[(HOURS.hour >= 8) & (HOURS.hour < np.take([19] * 5 + [13, 0], HOURS.day_of_week))],
    "a lunch break": HOURS[HOURS.hour.isin([9, 10, 11, 14, 15, 16, 17])],
    "all but the weekend": HOURS[HOURS.day_of_week < 5],
    "half-hours": pd.date_range("2024-01-01", periods=48 * 70, freq="30min")
    .to_series()
    .between_time("9:30", "16:00")
    .index,
}


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("name", OPENINGS)
def test_a_forecast_keeps_to_the_opening_hours(tmp_path, name, zone):
    time = OPENINGS[name]
    rows = pd.DataFrame(
        {"time": time, "y": 50 + 20 * np.sin(time.hour / 3) + np.random.default_rng(0).normal(size=len(time))}
    )
    quick({"data.timezone": zone, "train.steps": 10}, horizon=24).fit(rows[:-24].drop(index=[50, 300])).save(tmp_path)
    table = Forecaster.load(tmp_path).predict(rows[:-24])
    assert table["time"].dt.tz_localize(None).tolist() == time[-24:].tolist()
    assert np.abs(table["forecast"].to_numpy() - rows["y"][-24:]).mean() < 3


def test_summed_tills_sell_nothing_at_night():
    random, time = np.random.default_rng(0), OPENINGS["weekdays"]
    time = time.repeat(random.poisson(12, len(time)))
    rows = pd.DataFrame({"time": time + pd.to_timedelta(random.integers(3600, size=len(time)), "s"), "y": 4.0})
    table = quick({"data.freq": "h", "data.aggregate": "sum"}, horizon=96).fit(rows).predict(rows)
    is_open = table["time"].dt.hour.between(9, 16) & (table["time"].dt.day_of_week < 5)
    assert table["forecast"][~is_open].max() == 0
    assert table["forecast"][is_open].between(35, 60).all()


def test_a_market_on_two_days_of_the_week_keeps_to_them():
    rows = daily_sales()[lambda rows: rows["time"].dt.day_of_week.isin([2, 5])]
    assert quick(horizon=4).fit(rows[:-4]).predict(rows[:-4])["time"].tolist() == rows["time"][-4:].tolist()


@pytest.mark.parametrize("means", [[0.3], [20, 0.3], [3, 2]])
def test_counts_without_a_zero_are_zero_where_they_have_no_row(means):
    random = np.random.default_rng(0)
    rows = pd.concat(daily_sales().assign(sku=n, y=random.poisson(mean, 500)) for n, mean in enumerate(means))
    found = inspected(rows[rows["y"] > 0], {"data.series": "sku"})
    np.testing.assert_allclose(
        found.cleaned_table().groupby("series")["y"].mean(), rows.groupby("sku")["y"].mean(), rtol=0.03
    )
    assert found.facts["aggregate"] == "sum"


@pytest.mark.parametrize("kind", ["takings", "closed on Sundays"])
def test_amounts_that_may_be_sales_are_asked_about_and_either_answer_is_taken(kind):
    rows = daily_sales().assign(shop="a")
    if kind == "takings":
        own = rows.assign(shop="b", y=19.99 * np.random.default_rng(0).poisson(0.4, 500)).query("y > 0")
    else:
        own = daily_sales(seed=1).assign(shop="b")[rows["time"].dt.day_of_week < 6]
    with pytest.raises(InputError, match=r"of series 'b' have no row.*--aggregate sum.*--aggregate mean"):
        inspected(pd.concat([rows, own]))
    summed, averaged = (
        inspected(pd.concat([rows, own]), {"data.series": "shop", "data.aggregate": how}) for how in ("sum", "mean")
    )
    assert summed.facts["without_events"] >= averaged.facts["missing"] > 70


@pytest.mark.parametrize(
    "rows", [hourly_load(), daily_sales(), daily_sales().round({"y": 0})], ids=["hours", "days", "whole"]
)
def test_readings_lost_at_random_stay_unknown(rows):
    facts = inspected(rows.sample(frac=0.7, random_state=0)).facts
    assert (facts["open_steps"], facts["without_events"], facts["missing"]) == (
        0,
        0,
        facts["grid_rows"] - facts["rows"],
    )


def test_an_office_beside_a_shop_that_never_closes_is_asked_about():
    random = np.random.default_rng(0)
    rows = pd.concat(
        pd.DataFrame({"time": time, "site": site, "y": random.normal(50, 2, len(time))})
        for site, time in {"shop": HOURS, "office": OPENINGS["weekdays"]}.items()
    )
    with pytest.raises(InputError, match=r"of series 'office' have no row.*--aggregate sum"):
        inspected(rows)


def test_one_written_zero_does_not_turn_the_absent_ones_into_gaps():
    rows = daily_sales().assign(y=np.random.default_rng(0).poisson(0.3, 500))
    written = rows[(rows["y"] > 0) | (rows.index == rows["y"][100:].idxmin())]
    assert inspected(written).cleaned_table()["y"].mean() == pytest.approx(rows["y"].mean(), rel=0.03)
