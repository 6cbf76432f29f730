"""Means, sample paths, totals and sums over a lead time."""

import numpy as np
import pandas as pd
import pytest

from tests.demand.shops import RATES
from tests.support import daily_sales, drifting_load, quick
from tkcast import Forecaster, InputError
from tkcast.forecasting import paths

pytestmark = pytest.mark.xdist_group("demand")


def test_slow_sellers_add_up_although_their_median_is_zero(model, history):
    fuses = model.predict(history).query("item == 'fuse' and store > 9")
    assert fuses["q0.5"].median() < 0.1
    assert fuses["mean"].mean() == pytest.approx(RATES["fuse"], rel=0.3)
    assert fuses["forecast"].equals(fuses["mean"].rename("forecast"))


def test_the_forecast_is_the_median_of_other_values_and_a_key_overrides_that():
    rows, settings = daily_sales(200), {"ensemble.contenders": "theta"}
    usual = quick(settings, horizon=7).fit(rows).predict(rows)
    told = quick(settings | {"intervals.point": "mean"}, horizon=7).fit(rows).predict(rows)
    assert usual["forecast"].tolist() == usual["q0.5"].tolist() != usual["mean"].tolist() == told["forecast"].tolist()


@pytest.mark.parametrize("by", [["region"], ["item", "region"], ["store", "item"]])
@pytest.mark.parametrize("cumulative", [False, True])
def test_totals_equal_the_sums_of_their_parts(model, history, by, cumulative):
    parts = model.predict(history).merge(history[["store", "region"]].drop_duplicates())
    expected = parts.groupby([*by, "time"])[["forecast", "mean"]].sum()
    expected = expected.groupby(by).cumsum() if cumulative else expected
    found = model.predict(history, by=by, cumulative=cumulative).set_index([*by, "time"]).sort_index()
    pd.testing.assert_frame_equal(found[["forecast", "mean"]], expected)
    assert (found[["q0.1", "q0.5", "q0.9"]].diff(axis=1).min() >= 0).iloc[1:].all()


def test_each_path_of_a_total_is_the_sum_of_its_parts_however_they_are_chunked(model, history, monkeypatch):
    parts = model.predict(history, samples=40)
    assert list(parts) == ["series", "store", "item", "target", "origin", "time", "step", "sample", "value"]
    assert (parts["value"] % 1 == 0).all()
    monkeypatch.setattr(paths, "VALUES_AT_ONCE", 5 * 14 * 65)
    whole = model.predict(history, samples=40, by="all")
    assert set(whole["series"]) == {"all"}
    assert whole["value"].tolist() == parts.groupby(["time", "sample"])["value"].sum().tolist()


def test_a_series_paths_do_not_depend_on_the_others_and_average_to_its_mean(model, history):
    own = history.query("store == 2")
    alone, among = model.predict(own, samples=500), model.predict(history, samples=500).query("store == 2")
    assert np.mean(alone["value"].to_numpy() == among["value"].to_numpy()) > 0.999
    means = model.predict(own).groupby("item")["mean"].mean()
    assert alone.groupby("item")["value"].mean().tolist() == pytest.approx(means.tolist(), rel=0.07)


def test_paths_go_together_within_a_region_and_not_across(model, history):
    drawn = model.predict(history.query("item == 'milk'"), samples=500).pivot(index=["time", "sample"], columns="store")
    alike = (drawn["value"] - drawn["value"].groupby("time").transform("mean")).corr()
    assert alike.loc[1, 2] > 0.15 > 0.08 > abs(alike.loc[1, 10])


def test_the_quantiles_of_sums_hold_what_they_promise(model, history):
    lead = model.backtest(history, stride=7, cumulative=True, quantiles=[0.95]).query("step == 14")
    assert 0.9 < (lead["actual"] <= lead["q0.95"]).mean() < 0.995
    regions = model.backtest(history, stride=14, by="region")
    assert 0.65 < regions["actual"].between(regions["q0.1"], regions["q0.9"]).mean() < 0.92


def test_a_trend_that_only_the_total_shows_moves_every_mean():
    random, time = np.random.default_rng(0), pd.date_range("2015-01-01", periods=66, freq="MS")
    rate = 0.1 * np.exp(0.035 * np.arange(66))
    rows = pd.concat(pd.DataFrame({"time": time, "part": part, "y": random.poisson(rate)}) for part in range(400))
    past = rows[rows["time"] < time[60]]
    model = quick({"ensemble.contenders": "intermittent"}, horizon=6, series="part").fit(past)
    assert model.deployed.calibration.total_weight > 0
    whole, few = model.predict(past), model.predict(past[past["part"] < 100])
    assert abs(whole["mean"].mean() / rate[60:].mean() - 1) < abs(few["mean"].mean() / rate[60:].mean() - 1)
    assert model.predict(past, by="all")["mean"].sum() == pytest.approx(whole["mean"].sum())
    last = model.backtest(rows, stride=1).query("origin == @time[59]")
    replayed = model.deploying(model.evaluated).predict(past)
    assert last["mean"].tolist() == pytest.approx(replayed["mean"].tolist())


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"by": "regoin"}, "no totals by 'regoin'.*Did you mean 'region'"),
        ({"by": "promotion"}, "no id or static column"),
        ({"samples": 10**9}, "more than the limit"),
        ({"samples": 10**6, "by": "all", "horizon": 1000}, "more than the limit"),
        ({"samples": 0}, "cannot be 0"),
        ({"scenario": "sale"}, "needs a name, and the rows"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(model, history, asked, cause):
    with pytest.raises(InputError, match=cause):
        model.predict(history, **asked)


def test_a_scenario_changes_only_its_rows_and_stands_beside_the_plan(model, history):
    plan = model.predict(history, by="store")
    changes = pd.DataFrame({"time": plan["time"].unique()[5:8], "store": 2, "promotion": 1})
    found = model.predict(history, changes, scenario="sale", by="store")
    assert found["plan"].tolist() == pytest.approx(plan["forecast"].tolist())
    assert (found["change"] == found["forecast"] - found["plan"]).all()
    assert found.query("store != 2")["change"].abs().max() < 1e-3
    assert 1.25 < found.query("store == 2 and 6 <= step <= 8").eval("forecast / plan").mean() < 1.7


def test_scores_by_series_group_and_level_agree_with_a_backtest(model, history):
    scores, rows = model.score(history), model.backtest(history)
    missed, test = (rows["forecast"] - rows["actual"]).abs(), scores.metrics["test"]["model"]
    assert test["wape"] == pytest.approx(100 * missed.sum() / rows["actual"].sum())
    assert test["bias_percent"] == pytest.approx(100 * (rows["forecast"].sum() / rows["actual"].sum() - 1))
    groups, north = scores.by_group.set_index(["by", "group"]), rows["store"] < 9
    assert groups.loc[("region", "North"), "wape"] == pytest.approx(
        100 * missed[north].sum() / rows["actual"][north].sum()
    )
    assert groups.loc["volume", "wape"].is_monotonic_increasing
    trained = history.query("store == 1 and item == 'jam'")["y"][
        : model.evaluated.split.test - model.evaluated.split.start
    ]
    rmsse = np.sqrt((missed[rows["series"] == "1/jam"] ** 2).mean() / (trained.diff() ** 2).mean())
    assert scores.by_series.set_index("series").loc["1/jam", "rmsse"] == pytest.approx(rmsse)
    levels = scores.by_level.set_index("level")
    assert levels["totals"].to_dict() == {"all": 1, "store": 6, "item": 4, "region": 2, "series": 24}
    assert levels["wape"]["all"] < levels["wape"]["store"] < levels["wape"]["series"]


def test_refits_cover_the_same_origins_and_see_nothing_after_their_cutoffs():
    rows = daily_sales(300)
    model = quick({"ensemble.contenders": "linear", "adapt.correct": False}, horizon=7).fit(rows)
    plain, refitted = model.backtest(rows, 7), model.backtest(rows, 7, refit=3)
    assert refitted[["origin", "time"]].equals(plain[["origin", "time"]])
    assert set(refitted["cutoff"]) == {1, 2, 3}
    assert not np.allclose(refitted["forecast"], plain["forecast"])
    first = refitted[refitted["cutoff"] == 2].iloc[0]
    changed = model.backtest(rows.assign(y=rows["y"].mask(rows["time"] >= first["time"], rows["y"] + 9)), 7, refit=3)
    before, columns = refitted["origin"] <= first["origin"], ["forecast", "q0.9", "mean"]
    pd.testing.assert_frame_equal(changed.loc[before, columns], refitted.loc[before, columns])


def test_a_saved_model_gives_the_same_totals(model, history, tmp_path):
    model.save(tmp_path)
    asked = {"by": "region", "cumulative": True}
    pd.testing.assert_frame_equal(Forecaster.load(tmp_path).predict(history, **asked), model.predict(history, **asked))


def test_one_items_bulk_order_leaves_the_others_paths_alone():
    random, time = np.random.default_rng(0), pd.date_range("2023-01-02", periods=300)
    rows = pd.concat(
        pd.DataFrame({"time": time, "item": n, "y": random.poisson(100 if n else 2, 300)}) for n in range(4)
    )
    rows["y"] += 3000 * ((rows["item"] == 0) & (rows["time"] == time[280]))
    model = quick({"ensemble.contenders": "theta", "data.aggregate": "sum"}, horizon=7, series="item").fit(rows)
    week = model.predict(rows, cumulative=True).query("item == 1 and step == 7")
    assert week[["q0.1", "q0.5", "q0.9"]].iloc[0].tolist() == pytest.approx([665, 700, 735], rel=0.06)


def test_the_mean_of_an_item_in_decline_stays_within_reach_of_its_band():
    random, time = np.random.default_rng(0), pd.date_range("2023-01-02", periods=300)
    rates = [np.maximum(300 - np.arange(300), 1), *[np.full(300, 3)] * 5]
    rows = pd.concat(pd.DataFrame({"time": time, "item": n, "y": random.poisson(own)}) for n, own in enumerate(rates))
    made = quick({"ensemble.contenders": "theta"}, horizon=7, series="item").fit(rows).predict(rows)
    assert made["mean"].between(made["q0.5"] / 2, made["q0.9"], "neither").all()


def test_refits_keep_every_day_of_a_schedule():
    rows = drifting_load(50)
    model = quick(
        {"ensemble.contenders": "linear", "window.issue_time": "10:00", "data.timezone": "UTC", "adapt.correct": False}
    ).fit(rows[5:])
    assert model.backtest(rows[5:], refit=3)["time"].equals(model.backtest(rows[5:])["time"])


def test_series_that_end_apart_have_no_totals():
    rows = pd.concat(daily_sales(100 + 30 * n, seed=n).assign(meter=n) for n in range(5))
    model = quick({"ensemble.contenders": "theta"}, horizon=7, series="meter").fit(rows)
    for job in (model.predict, model.backtest):
        with pytest.raises(InputError, match="end at different times"):
            job(rows, by="all")
