"""Ids, static tables, and an item's life."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.demand.shops import RATES, REGIONS
from tests.support import daily_sales, inspected, quick
from tkcast import InputError
from tkcast.data.reading.ids import join_ids, split_ids

pytestmark = pytest.mark.xdist_group("demand")
THETA = {"ensemble.contenders": "theta"}
STORES = pd.DataFrame({"store": list(REGIONS), "region": list(REGIONS.values())})


def test_forecasts_join_to_the_users_rows(model, history):
    made = model.predict(history)
    assert made[["store", "item"]].dtypes.equals(history[["store", "item"]].dtypes)
    assert len(made.merge(history, on=["store", "item", "time"], validate="1:1")) == len(made) == 24 * 14
    assert set(model.predict(history, by="REGION")["region"]) == {"North", "South East"}


@given(st.lists(st.tuples(*[st.text("a/\\ ,", min_size=1, max_size=4)] * 2), min_size=1, max_size=8))
def test_a_series_name_comes_apart_into_its_ids(pairs):
    ids = pd.DataFrame(pairs, columns=["a", "b"], dtype="str")
    assert split_ids(join_ids([ids["a"], ids["b"]]), ["a", "b"]).equals(ids)


@pytest.mark.parametrize("ids", [["007", "7"], ["1", "2"], [True, False], [1.5, 2.0], [" a", "b "]])
def test_an_id_keeps_its_type_and_spelling_and_gives_way_to_a_column_of_the_forecast(ids):
    rows = pd.concat(daily_sales(60).assign(origin=name) for name in ids)
    made = quick(THETA, horizon=2, series="origin").fit(rows).predict(rows)
    assert (set(made["origin_id"]), made["origin_id"].dtype) == (set(ids), rows["origin"].dtype)


def test_two_ids_are_suggested_where_one_is_not_enough(rows):
    with pytest.raises(InputError, match="--series item,store"):
        inspected(rows.drop(columns="region"))


def test_static_columns_in_a_table_of_their_own_are_remembered(history):
    bare = history.drop(columns=["region", "promotion"])
    model = quick(THETA, horizon=7, series="store,item").fit(bare, static=STORES)
    joined = quick(THETA, horizon=7, series=["store", "item"], static="region").fit(history)
    pd.testing.assert_frame_equal(model.predict(bare, by="region"), joined.predict(history, by="region"))


def test_a_parent_that_changes_is_refused(history):
    model, moved = quick(THETA, series=["store", "item"], static="region"), history["time"] > "2023-06-01"
    with pytest.raises(InputError, match="'region' changes within series"):
        model.fit(history.assign(region=history["region"].mask(moved, "West")))
    with pytest.raises(InputError, match="gives '1' more than one 'region'"):
        model.fit(history.drop(columns="region"), static=pd.concat([STORES, STORES.assign(region="West")]))


@pytest.mark.parametrize("given_as", ["rows ahead", "future"])
def test_a_new_store_sells_as_its_region_and_items_do(model, history, given_as):
    ahead = history[history["y"].isna()]
    new = ahead.query("store == 1").assign(store=np.int32(4))
    new = new.assign(promotion=(new["time"] == new["time"].max()) * 1)
    both = pd.concat([ahead, new])
    made = model.predict(history.dropna(), both) if given_as == "future" else model.predict(pd.concat([history, new]))
    assert made["from_peers"].equals(made["store"] == 4)
    own = made.query("store == 4 and step < 14").groupby("item")["mean"].mean()
    assert own.to_dict() == pytest.approx({item: 2 * rate for item, rate in RATES.items()}, rel=0.3)
    assert made.query("store == 4 and step == 14 and item == 'milk'")["mean"].item() > 1.25 * own["milk"]
    pd.testing.assert_series_equal(
        made.query("store != 4")["mean"].reset_index(drop=True), model.predict(history)["mean"]
    )


def test_a_new_item_sells_nothing_before_its_launch_and_its_level_is_in_doubt(model, history):
    new = history[history["y"].isna()].query("store == 1 and item == 'jam'").assign(item="honey")[4:]
    made = model.predict(pd.concat([history, new]), cumulative=True).query("store == 1").set_index(["item", "step"])
    assert made.loc["honey", "q0.9"][4] == 0 < made.loc["honey", "mean"][5]
    spread = made.eval("(`q0.9` - `q0.1`) / `q0.5`")
    assert spread["honey", 14] > 1.4 * spread["jam", 14]


def test_an_item_that_has_stopped_is_not_ordered():
    random, time = np.random.default_rng(0), pd.date_range("2023-01-02", periods=300)
    rows = pd.concat(pd.DataFrame({"time": time, "item": item, "y": random.poisson(5, 300)}) for item in "abc")
    rows["y"] *= (rows["item"] != "c") | (rows["time"] < time[200])
    made = quick(THETA, horizon=7, series="item").fit(rows).predict(rows, cumulative=True, quantiles=[0.95])
    assert made.query("item == 'c'")[["forecast", "q0.95"]].max(axis=None) == 0


@pytest.mark.parametrize(("name", "roles"), [("Out of stock", {}), ("oos", {"observed": "oos"}), ("empty", None)])
def test_days_out_of_stock_are_not_zero_demand(name, roles):
    rows = daily_sales(200)
    short = (np.random.default_rng(0).random(200) < 0.3) | (rows.index > 194)
    rows = rows.assign(y=rows["y"].mask(short, 0), **{name: np.where(short, "yes", "no")})
    rows.loc[199, ["y", name]] = 100, "no"
    settings = THETA | ({"data.stockout": name} if roles is None else {})
    assert quick(settings, horizon=7, **roles or {}).fit(rows).predict(rows)["mean"].mean() == pytest.approx(
        100, rel=0.05
    )


def test_a_flag_for_in_stock_is_refused():
    with pytest.raises(InputError, match="opposite meaning"):
        inspected(daily_sales(100).assign(stocked=[1] * 95 + [0] * 5), {"data.stockout": "stocked"})


def test_order_lines_do_not_leave_their_covariates_blank_where_nothing_sold(rows):
    lines = rows[rows["y"] > 0].assign(price=lambda own: own["store"] + own["time"].dt.month)
    settings = {"data.series": ["store", "item"], "data.known": ["promotion", "price"], "data.aggregate": "sum"}
    panel = inspected(lines, settings).panel
    planned = rows.groupby("time")["promotion"].first()[panel.grid.times(panel.positions)]
    assert panel.values["promotion"].tolist() == planned.tolist()
    assert panel.values["price"].notna().all()


def order_lines(promotions, days=420):
    """Slow sellers, with a row only for a sale. A promotion changes nothing."""
    random, time = np.random.default_rng(0), pd.date_range("2023-01-02", periods=days)
    rows = pd.concat(
        pd.DataFrame({"time": time, "item": item, "y": random.poisson(0.3, days), "promotion": own})
        for item, own in enumerate(promotions)
    )
    return rows[rows["y"] > 0]


def test_a_flag_on_order_lines_does_not_give_the_sales_away():
    weeks = np.random.default_rng(1).random((40, 30)) < 0.3
    settings = {"data.series": "item", "data.known": "promotion", "data.aggregate": "sum"}
    values = inspected(order_lines(weeks.repeat(14, axis=1) * 1), settings).panel.values
    assert values.groupby("promotion")["y"].mean().tolist() == pytest.approx([0.3, 0.3], abs=0.03)
    assert values["y"][values["promotion"].diff() != 0].mean() == pytest.approx(0.3, abs=0.1)


def test_a_daily_file_of_stock_keeps_the_days_without_a_sale():
    lines = order_lines([0, 0]).drop(columns="promotion").assign(out_of_stock=0)
    days = lines[["time"]].drop_duplicates().merge(pd.DataFrame({"item": [0, 1]}), how="cross").assign(out_of_stock=0)
    settings = {"data.series": "item", "data.aggregate": "sum"}
    assert inspected(pd.concat([lines, days]), settings).panel.values["y"].mean() == pytest.approx(0.3, abs=0.05)


def test_a_launch_that_slips_is_still_new(history):
    late = history.query("store == 1 and item == 'milk'")[-40:].assign(item="cream", y=np.nan)
    lines = pd.concat([history[history["y"] != 0], late])
    model = quick(THETA | {"data.aggregate": "sum"}, horizon=7, series=["store", "item"], static="region").fit(lines)
    assert model.predict(lines).query("item == 'cream'")["from_peers"].tolist() == [True] * 7


@pytest.mark.parametrize(
    ("given", "changed"),
    [
        ({"region": "NORTH"}, "store < 9"),
        ({"store": 2, "item": "MILK"}, "store == 2 and item == 'milk'"),
        ({}, "step > 0"),
    ],
)
def test_a_scenario_is_for_the_series_that_it_names(model, history, given, changed):
    new = history[history["y"].isna()].query("store == 10 and item == 'milk'").assign(item="cream")
    changes = pd.DataFrame({"time": history["time"].unique()[-14:], "promotion": 1, **given})
    made = model.predict(pd.concat([history, new]), changes, scenario="sale")
    named = made.eval(changed)
    assert made["series"].nunique() == 25
    assert (made[named & (made["plan"] > 3)].eval("forecast / plan") > 1.1).all()
    # A new item's level follows its peers' forecasts.
    assert not (made["change"][~named & ~made["from_peers"]].abs() > 1e-3).any()


def test_a_static_table_of_new_stores_leaves_the_others_in_their_groups(model, history):
    bare = history.drop(columns="region")
    ahead = bare[bare["y"].isna()].query("store == 1")
    rows = pd.concat([bare, ahead.assign(store=4), ahead.query("item == 'jam'").assign(item="honey")])
    made = model.predict(rows, by=["store", "region"], static=pd.DataFrame({"store": [4], "region": ["Far West"]}))
    assert made.groupby("store")["region"].agg(set).map(list).str.join("+").to_dict() == REGIONS | {4: "Far West"}


@pytest.mark.parametrize("values", [["01234", "98765"], ["Yes", "No"], [2, 30]])
def test_a_group_keeps_its_spelling(values):
    rows = pd.concat(daily_sales(60).assign(shop=shop, kind=values[shop % 2]) for shop in range(4))
    assert set(quick(THETA, horizon=2, series="shop", static="kind").fit(rows).predict(rows, by="kind")["kind"]) == set(
        values
    )


def test_a_slow_seller_that_sells_one_a_day_is_no_stuck_meter():
    random, time = np.random.default_rng(0), pd.date_range("2024-01-01", periods=100)
    rows = pd.concat(pd.DataFrame({"time": time, "item": item, "y": random.poisson(1, 100)}) for item in range(300))
    assert inspected(rows, {"data.series": "item"}).facts["untrusted"] == 0
