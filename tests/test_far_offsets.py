"""What lies beyond the look-back: last year, each series' own response to a covariate, and days that are closed."""

import numpy as np
import pandas as pd
import pytest

from tests.support import daily_sales, prepared, quick, tiny_params
from tkcast.data.features.earlier_times import earlier_times


def counterparts(freq, settings=None):
    times = pd.date_range("2022-01-02", "2025-01-31", freq=freq)
    rows = pd.DataFrame({"time": times, "y": np.random.default_rng(0).random(len(times))})
    panel = prepared(rows, tiny_params(settings))[0]
    earlier = panel.grid.times(panel.positions - earlier_times(panel, 1000)["last year"])
    return pd.Series(earlier.strftime("%F"), times.strftime("%F"))


def test_last_year_keeps_the_weekday_and_holidays_meet_themselves():
    days = counterparts("D", {"data.holidays": "US"})
    assert days["2024-02-14"] == "2023-02-15"
    assert days["2024-03-31"] == "2023-04-09"  # Easter
    assert days["2024-11-29"] == "2023-11-24"  # Black Friday
    assert days["2024-07-04"] == "2023-07-04"
    assert days["2024-04-07"] == "2023-04-02"  # an ordinary Sunday, 52 weeks after Easter
    assert days["2024-01-01":"2024-12-20"].is_unique
    assert counterparts("W-MON")["2024-11-25"] == "2023-11-20"


def weekly_stores(weeks):
    """Each store has a shape of the year of its own, and grows by a tenth a year."""
    random, steps = np.random.default_rng(0), np.arange(weeks)
    sales = np.exp(0.2 * random.normal(size=(12, 52)))[:, steps % 52] * 1.1 ** (steps / 52)
    sales *= 100 * np.arange(1, 13)[:, None] * (1 + 0.02 * random.normal(size=sales.shape))
    times = pd.date_range("2021-05-03", periods=weeks, freq="W-MON")
    return pd.concat(pd.DataFrame({"time": times, "store": f"s{n}", "y": own}) for n, own in enumerate(sales))


@pytest.mark.parametrize("contenders", ["timetk", "auto"])
def test_three_years_of_weeks_beat_last_years_value_whatever_the_look_back(contenders):
    rows, settings = weekly_stores(160), {"ensemble.contenders": contenders, "window.lookback": 13, "train.steps": 150}
    scores = quick(settings, horizon=13, series="store").fit(rows).score(rows).metrics["test"]
    assert scores["model"]["mae"] < 0.8 * scores["seasonal_naive"]["mae"]


def stores(days=400):
    """A promotion doubles the sales of one store and does nothing for the other. Both close on random days."""
    random, tables = np.random.default_rng(0), []
    for store, level, lift in (("small", 20, 1.0), ("large", 2000, 0.0)):
        rows = daily_sales(days, level, seed=level).assign(store=store, promotion=random.random(days) < 0.3)
        rows["open"] = random.random(days) > 0.15
        tables.append(rows.assign(y=rows["y"] * (1 + lift * rows["promotion"]) * rows["open"]))
    return pd.concat(tables, ignore_index=True)


@pytest.fixture(scope="module", params=["timetk", "auto"])
def planner(request):
    settings = {"ensemble.contenders": request.param, "train.steps": 200}
    return quick(settings, horizon=14, series="store", known=["promotion", "open"]).fit(stores())


def planned(planner, rows=None, **plan):
    ahead = stores(414).groupby("store").tail(14).drop(columns="y").assign(**plan)
    return planner.predict(stores() if rows is None else rows, ahead).set_index("series")


def test_each_series_has_its_own_response_in_proportion_to_its_level(planner):
    plain, promoted = (planned(planner, open=True, promotion=on)["forecast"].groupby("series").sum() for on in (0, 1))
    assert (promoted / plain).to_dict() == pytest.approx({"small": 2, "large": 1}, rel=0.12)


def test_a_closed_day_is_0_with_no_band(planner):
    assert (planned(planner, open=False).filter(regex="forecast|^q") == 0).all(axis=None)


def test_a_series_that_now_sells_under_the_flag_is_not_held_to_0(planner):
    rows = stores()
    rows.loc[(rows["store"] == "large") & (rows["y"] == 0) & (rows["time"] > "2022-12-01"), "y"] = 2000
    forecast = planned(planner, rows, open=False)["forecast"]
    assert forecast["small"].max() == 0 < forecast["large"].min()


def test_an_item_that_has_stopped_selling_is_forecast_as_0():
    gone = daily_sales(level=50).assign(item="gone", y=lambda rows: rows["y"].where(rows.index < 400, 0))
    rows = pd.concat([gone, daily_sales(seed=1).assign(item="a"), daily_sales(seed=2).assign(item="b")])
    table = quick(horizon=7, series="item").fit(rows).predict(rows).set_index("series")
    assert table.loc["gone", "forecast"].max() == 0
    assert table.loc["a", "forecast"].min() > 70


def test_an_item_that_sells_only_in_its_season_is_expected_back():
    rows = daily_sales(4 * 365 + 120, start="2020-01-01")
    rows["y"] *= rows["time"].dt.month.between(5, 9)
    assert quick({"train.steps": 200}, horizon=28).fit(rows).predict(rows)["forecast"].mean() > 50


@pytest.mark.parametrize("contender", ["lightgbm", "ets", "theta", "intermittent"])
def test_after_a_silence_longer_than_its_history_a_contender_goes_on_from_the_last_level(contender):
    rows = daily_sales(900).assign(y=lambda rows: (rows["y"] + 3 * rows.index).where(rows.index < 300))
    forecaster = quick({"ensemble.contenders": contender}, horizon=7).fit(rows[:300])
    assert forecaster.predict(rows[:893], rows[["time"]][893:])["forecast"].between(900, 1100).all()
