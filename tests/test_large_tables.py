"""A table that is worked on by partitions gives what it would give whole."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.large_tables import DAYS, HORIZON, ITEMS, ROLES, STORES, catalogue, catalogue_forecaster, in_partitions
from tests.support import quick
from tkcast.config.loading import changed
from tkcast.data.batches.checks import checked_batch, with_batches
from tkcast.data.dataset import load_dataset, read_table
from tkcast.data.inspection import inspect
from tkcast.data.reading.files import read_file
from tkcast.data.reading.ids import split_ids
from tkcast.data.reading.raw import RawTable
from tkcast.data.series.merge import Arrival
from tkcast.data.series.partitions import partitions, sampled
from tkcast.data.series.quantiles import group_quantiles
from tkcast.errors import InputError
from tkcast.evaluation.backtest import backtest
from tkcast.forecasting.forecast import forecast, issue_forecast
from tkcast.forecasting.future import gather_inputs
from tkcast.forecasting.log import ForecastLog
from tkcast.forecasting.request import ForecastRequest

ROWS, SERIES = catalogue(), ITEMS * STORES
END = ROWS["date"].min() + pd.Timedelta(days=DAYS)
# Bands are tracked, and forecasts corrected, within each partition.
UNTRACKED = {"intervals.track": False, "adapt.correct": False}


@pytest.fixture(scope="module")
def whole():
    return catalogue_forecaster(UNTRACKED).fit(ROWS)


@pytest.fixture(scope="module")
def large():
    with in_partitions():
        return catalogue_forecaster().fit(ROWS)


def both_ways(work):
    expected = work()
    with in_partitions():
        return work(), expected


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=1e-4)


def test_the_partitions_hold_every_row_once_and_the_sample_keeps_an_items_stores_together(whole):
    with in_partitions():
        panel = whole.deployed.observe(ROWS).recorded
        parts, sample = [own for _, own in partitions(panel)], sampled(panel)
        assert panel.values["event"].dtype == "category"
        assert set(sampled(whole.deployed.observe(ROWS[SERIES * 5 :]).recorded).series) >= set(sample.series)
    assert [len(own.series) for own in parts] == [12] * 4
    assert_same(
        pd.concat([own.values for own in parts], ignore_index=True), whole.deployed.observe(ROWS).recorded.values
    )
    assert split_ids(sample.series, ["item", "store"])["item"].value_counts().tolist() == [3] * 6 + [1]


def test_every_series_gets_the_statistics_that_it_would_get_whole(whole, large):
    for role in ("evaluated", "deployed"):
        found, expected = (getattr(own, role).preparation for own in (large, whole))
        assert found.series == expected.series
        np.testing.assert_allclose(found.decomposition.profile, expected.decomposition.profile, atol=1e-9)
        np.testing.assert_allclose(found.scaler.spread, expected.scaler.spread)
        np.testing.assert_array_equal(found.cleaner.norms.high, expected.cleaner.norms.high)


def test_a_model_that_learned_from_a_sample_is_scored_on_all_series_and_is_about_as_good(whole, large):
    with in_partitions():
        scores = large.score(ROWS)
    assert len(scores.by_series) == SERIES
    assert scores.metrics["test"]["model"]["mase"] < 1.05 * whole.score(ROWS).metrics["test"]["model"]["mase"]


def plan_with_a_new_item():
    ahead = ROWS[ROWS["date"] >= END].drop(columns="y").assign(event="Storm", price=1.5)
    return pd.concat([ahead, ahead[ahead["item"] == "item 0"].assign(item="item 99", aisle="Aisle 9")])


@pytest.mark.parametrize(
    "options",
    [{}, {"by": "aisle"}, {"horizon": 3}, {"future": plan_with_a_new_item(), "scenario": "storm"}],
    ids=lambda options: ", ".join(options) or "plain",
)
def test_a_forecast_is_the_same(whole, options):
    assert_same(*both_ways(lambda: whole.predict(ROWS.drop(columns="aisle"), **options)))


def test_scores_and_a_backtest_are_the_same_though_one_partition_ends_before_the_test_part(whole):
    rows = ROWS[(ROWS["item"] < "item 4") | (ROWS["date"] < "2024-06-01")]
    found, expected = both_ways(lambda: whole.score(rows))
    assert found.metrics["test"]["model"] == pytest.approx(expected.metrics["test"]["model"], rel=1e-4, abs=1e-4)
    assert (found.unscored, len(found.unscored)) == (expected.unscored, 18)
    for name in ("by_series", "by_step", "by_group", "by_level"):
        # The linear baseline learns from the sample.
        assert_same(*(getattr(own, name).drop(columns="linear", errors="ignore") for own in (found, expected)))
    assert_same(*both_ways(lambda: whole.backtest(rows, 7)))


def test_after_drift_a_backtest_is_corrected_as_that_days_forecast_was(whole):
    rows = catalogue(days=DAYS + 60)
    rows["y"] *= 1 + ((rows["date"] - END).dt.days / 15).clip(0) * (rows["date"].dt.day_of_week == 2)
    origin, model = END + pd.Timedelta(days=45), whole.deployed
    plain, params = model.params, changed(model.params, {"adapt.correct": True})
    with in_partitions():
        then = model.observe(rows.assign(y=rows["y"].where(rows["date"] <= origin)))
        made, own = (forecast(model, then, ForecastRequest(each)).table for each in (params, plain))
        start = then.end
        tested = backtest(model, model.observe(rows).recorded, range(start - 49, start + 7), 7, params)
    assert not np.allclose(made["forecast"], own["forecast"])
    np.testing.assert_allclose(tested.loc[tested["origin"] == origin, "forecast"], made["forecast"], rtol=1e-3)


def test_anomalies_of_different_partitions_are_different_events(whole):
    odd = ROWS["item"].isin(["item 0", "item 9"]) & (ROWS["store"] == "store/1") & (ROWS["date"] == "2024-07-03")
    with in_partitions():
        found = whole.anomalies(ROWS.assign(y=ROWS["y"].mask(odd, 400)))
    worst = found.nlargest(2, "score")
    assert worst["time"].tolist() == [pd.Timestamp("2024-07-03")] * 2
    assert (found.groupby("event")["series"].nunique() == 1).all()
    assert worst["event"].nunique() == 2


def test_a_parquet_file_with_repeats_and_gaps_is_inspected_alike(whole, tmp_path):
    rows = pd.concat([ROWS.drop(ROWS.index[500:503]), ROWS[900:905]]).astype({"price": "str"})
    rows.to_parquet(tmp_path / "sales.parquet", index=False)
    found, expected = both_ways(
        lambda: inspect(read_table(read_file(tmp_path / "sales.parquet"), whole.params), whole.params)
    )
    assert (found.facts, found.facts["duplicates"], found.facts["missing"]) == (expected.facts, 5, 3)
    assert_same(found.cleaned_table(), expected.cleaned_table())


def test_a_batch_is_checked_and_merged_alike(whole):
    batch = ROWS[ROWS["date"].isin([END, END - pd.Timedelta(days=3)])].assign(y=9.0, event="Storm")
    columns = whole.deployed.preparation.columns

    def merged():
        checked = checked_batch(ROWS, batch, columns, plausible=True)
        rows = with_batches(ROWS, [checked.rows], columns, [Arrival(pd.Timestamp("2025-01-01", tz="UTC"), False)])
        return (checked.changes.new_values, checked.changes.revised_values, checked.end), whole.predict(rows, horizon=3)

    found, expected = both_ways(merged)
    assert (found[0], found[0][2]) == (expected[0], END)
    assert_same(found[1], expected[1])


def test_all_bands_widen_after_days_on_which_the_few_tracked_series_were_missed(large):
    model, past, request = large.deployed, ForecastLog("sales"), ForecastRequest(large.params, horizon=1)
    noisy = ROWS.assign(y=ROWS["y"].fillna(pd.Series(np.resize([0.0, 60, 0, 60, 0], len(ROWS)))))
    with in_partitions():
        for day in pd.date_range(END, periods=HORIZON - 1):
            seen = model.observe(noisy.assign(y=noisy["y"].where(noisy["date"] < day)))
            tracked = issue_forecast(model, seen, request, past, 1)
        plain = forecast(model, seen, request)
    growth = tracked.banded["above"] / plain.banded["above"]
    assert len(growth) == SERIES
    assert 1.1 < growth.min() == pytest.approx(growth.max())


def test_a_price_cut_raises_the_mean_of_an_item_whose_median_stays_at_zero():
    rows = catalogue(level=0.15)
    forecaster = catalogue_forecaster({"ensemble.contenders": "intermittent", "train.steps": 1000}).fit(rows)
    usual = rows.groupby("item")["price"].transform("max")
    full, cut = (
        forecaster.predict(rows.assign(price=rows["price"].mask(rows["date"] >= END, share * usual)))
        for share in (1, 0.7)
    )
    assert cut["q0.5"].equals(full["q0.5"])
    assert 1.15 < cut["mean"].sum() / full["mean"].sum() < 2.4


@pytest.mark.parametrize("column", ["event", "closed"])
def test_a_closure_and_a_target_that_only_unsampled_series_have_are_learned(whole, column):
    with in_partitions():
        named = split_ids(sampled(whole.deployed.observe(ROWS).recorded).series, ["item", "store"])["item"]
        item = min(set(ROWS["item"]) - set(named))
        is_shut = (ROWS["item"] == item) & (ROWS["date"].dt.day % 9 == 2)
        rows = ROWS.assign(y=ROWS["y"] * ~is_shut, returns=(ROWS["y"] // 3).where(ROWS["item"] == item))
        rows[column] = ROWS["event"].mask(is_shut, "Shut") if column == "event" else is_shut * 1
        made = (
            quick({"train.steps": 20}, **ROLES | {"known": column, "target": ["y", "returns"]}).fit(rows).predict(rows)
        )
    own = made[made["item"] == item].set_index(["target", "time"])["forecast"].sort_index()
    assert own["y", "2024-07-20"].tolist() == [0] * STORES
    assert own["y", "2024-07-21"].min() > 4
    assert own["returns", "2024-07-21"].min() > 1


def test_numbers_in_a_static_table_of_text_stay_numbers():
    sizes = pd.DataFrame({"item": ROWS["item"].unique(), "size": [f"{n}.5" for n in range(ITEMS)]})
    raw, params = RawTable.of(ROWS), quick(**ROLES | {"static": "size"}).params
    found, expected = both_ways(lambda: load_dataset(raw.with_static([RawTable.of(sizes)]), params)[0].values["size"])
    assert (found.dtype, found.max()) == ("float64", ITEMS - 0.5)
    assert found.equals(expected)


def test_days_that_a_plan_leaves_out_have_no_promotion_though_the_last_weeks_had_one():
    rows = ROWS.loc[ROWS["date"] < END, ["date", "item", "store", "y"]]
    rows["promo"] = ((rows["date"] >= END - pd.Timedelta(days=60)) | (rows.index % 7 == 0)) * 1
    model = quick({"train.steps": 1, "data.aggregate": "sum"}, series=ROLES["series"], known="promo", horizon=HORIZON)
    model = model.fit(rows[rows.index % 11 > 0]).deployed
    plan = ROWS.loc[ROWS["date"].isin([END, ROWS["date"].max()]), ["date", "item", "store"]].assign(promo=1)
    for ready in both_ways(lambda: gather_inputs(model, model.observe(rows).recorded, plan, HORIZON)):
        assert ready.panel.values["promo"].tail(HORIZON).tolist() == [1, 0, 0, 0, 0, 0, 1]


def test_a_plan_and_new_items_that_are_large_themselves_are_forecast_alike(whole):
    plan = ROWS[ROWS["date"] >= END - pd.Timedelta(days=100)].drop(columns="y")
    plan["event"] = pd.Series("Storm", plan.index).where(plan["date"] == END)
    new = plan[(plan["date"] >= END) & (plan["item"] < "item 11")]
    plan = pd.concat([plan, new.assign(item="new " + new["item"], event="Launch")])
    assert_same(*both_ways(lambda: whole.predict(ROWS, future=plan)))


def test_an_item_that_comes_back_in_other_units_is_refused(whole):
    is_item, past = ROWS["item"] == "item 0", ROWS["date"] < END
    history = ROWS[past & (~is_item | (ROWS["date"] < "2024-03-01"))]
    batch = ROWS[past & is_item & (ROWS["date"] >= "2024-07-05")].assign(y=lambda own: 1000 * own["y"])
    with in_partitions(), pytest.raises(InputError, match="item 0"):
        checked_batch(history, batch, whole.deployed.preparation.columns, plausible=True)


SERIES_OF_VALUES = st.lists(
    st.lists(st.sampled_from([np.nan, -1.0, 0.0, 2.5, 7.0]), max_size=6), min_size=1, max_size=5
)


@given(SERIES_OF_VALUES, st.floats(0, 1))
def test_quantiles_by_group_are_those_of_pandas(groups, level):
    (found,) = group_quantiles(np.concatenate(groups), np.array([*map(len, groups)]), [level])
    np.testing.assert_allclose(found, [pd.Series(own, dtype=float).quantile(level) for own in groups], atol=1e-12)


@given(SERIES_OF_VALUES, st.integers(-8, 8), st.integers(-2, 9))
def test_a_panel_is_cut_padded_and_shifted_as_each_series_alone_would_be(whole, groups, start, length):
    own = [pd.Series(values, range(n, n + len(values)), float) for n, values in enumerate(groups)]
    spans = {"first": np.arange(len(own)), "lengths": np.array([*map(len, own)]), "series": [*"abcde"][: len(own)]}
    panel = replace(
        whole.deployed.observe(ROWS[:200]).recorded, values=pd.DataFrame({"y": np.concatenate(own)}), **spans
    )
    cut = panel.reframed(np.full(len(own), start), np.full(len(own), start + length))
    np.testing.assert_array_equal(
        cut.values["y"], np.concatenate([s.reindex(range(start, start + length)) for s in own])
    )
    np.testing.assert_array_equal(
        panel.shifted(panel.targets, start)[:, 0], np.concatenate([s.shift(start) for s in own])
    )
    assert panel.end.tolist() == [s.last_valid_index() + 1 if s.count() else n for n, s in enumerate(own)]
    assert panel.start.tolist() == [s.first_valid_index() if s.count() else n for n, s in enumerate(own)]
