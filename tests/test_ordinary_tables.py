"""Short tables, series that end apart, and plans with holes in them all get a forecast."""

import numpy as np
import pandas as pd
import pytest

from tests.support import band_width, daily_sales, examples_of, quick, same_weights, tiny
from tkcast import InputError


def stores(count, days=307):
    rows = pd.concat(daily_sales(days, 100 * (n + 1), seed=n).assign(store=f"s{n}") for n in range(count))
    return rows.assign(promo=(rows.index % 5 == 0) * 1.0)


ROWS = stores(3)
HISTORY, PLAN = ROWS[ROWS.index < 300], ROWS[ROWS.index >= 300].drop(columns="y")


@pytest.fixture(scope="module")
def planned():
    return quick(series="store", known="promo", horizon=7).fit(HISTORY)


@pytest.mark.parametrize(("weeks", "horizon", "count"), [(29, 13, 40), (104, 39, 1), (12, 13, 5), (8, 2, 1)])
def test_a_short_table_is_trained_scored_and_forecast(weeks, horizon, count):
    random, time = np.random.default_rng(0), pd.date_range("2022-01-02", periods=weeks, freq="W")
    rows = pd.concat(
        pd.DataFrame({"time": time, "store": n, "y": 100 * n * random.normal(1, 0.03, weeks)})
        for n in range(1, count + 1)
    )
    model = quick(series="store", horizon=horizon).fit(rows)
    table = model.predict(rows)
    np.testing.assert_allclose(
        table["forecast"] / table["series"].astype(int), np.full(count * horizon, 100), rtol=0.12
    )
    assert (table["q0.9"] - table["q0.1"] > 0.02 * table["forecast"]).all()
    assert len(model.score(rows).by_series) == count


def test_a_partial_horizon_learns_nothing_from_the_validation_rows(load):
    rows = load[:40]
    first, second = (
        examples_of(own)[0] for own in (rows, rows.assign(y=rows["y"].where(rows.index < 28, 2 * rows["y"])))
    )
    labels = [own.windows.labels(own.training, 0 * own.training) for own in (first, second)]
    np.testing.assert_array_equal(*labels)
    assert labels[0].isnan().any()
    assert first.ridge.equal(second.ridge)


@pytest.mark.parametrize("with_plan", [True, False])
@pytest.mark.parametrize(("days", "as_rows"), [(2, True), (2, False), (20, False), (200, True)])
def test_a_series_whose_last_values_are_blank_is_forecast_with_the_rest(planned, caplog, days, as_rows, with_plan):
    lost = (HISTORY["store"] == "s1") & (HISTORY.index >= 300 - days)
    history = HISTORY.assign(y=HISTORY["y"].mask(lost)) if as_rows else HISTORY[~lost]
    table = planned.predict(history, PLAN) if with_plan else planned.predict(pd.concat([history, PLAN]))
    assert table[["series", "time"]].to_numpy().tolist() == PLAN[["store", "time"]].to_numpy().tolist()
    np.testing.assert_allclose(table["forecast"], ROWS["y"][ROWS.index >= 300], rtol=0.12)
    assert band_width(table[7:14]) > band_width(planned.predict(HISTORY, PLAN)[7:14])
    assert f"of series 's1' end up to {days} steps before the origin" in caplog.text


def test_the_times_are_those_of_the_future_rows_and_a_mistyped_year_is_refused(planned):
    table = planned.predict(HISTORY[HISTORY.index < 296], PLAN)
    assert table["time"].tolist() == PLAN["time"].tolist()
    assert planned.predict(HISTORY, ROWS[ROWS.index > 280].drop(columns="y"))["time"].tolist() == PLAN["time"].tolist()
    with pytest.raises(InputError, match="Check its names and times"):
        planned.predict(HISTORY, PLAN.assign(time=PLAN["time"] + pd.DateOffset(years=1)))


def test_a_series_that_has_ended_is_left_out_and_named(caplog):
    rows = HISTORY[(HISTORY["store"] != "s2") | (HISTORY.index < 100)]
    assert set(quick(series="store", horizon=7).fit(HISTORY).predict(rows)["series"]) == {"s0", "s1"}
    assert "ended early: 's2'" in caplog.text


def ending_apart(shared_noise):
    common = daily_sales(seed=99)["y"] - daily_sales(seed=98)["y"]
    own = [daily_sales(seed=n).assign(id=f"s{n}") for n in range(6)]
    return pd.concat(rows.assign(y=rows["y"] + shared_noise * common)[: 500 - 60 * n] for n, rows in enumerate(own))


def test_unrelated_series_are_each_scored_and_forecast_from_their_own_end():
    rows = ending_apart(0)
    model, ends = quick(series="id", horizon=7).fit(rows), rows.groupby("id")["time"].max()
    assert model.predict(rows).groupby("series")["origin"].max().to_dict() == ends.to_dict()
    assert model.score(rows).unscored == []
    tested = model.backtest(rows).groupby("series")["time"].agg(["min", "max"])
    assert tested["max"].to_dict() == ends.to_dict()
    later = rows["time"] >= rows["id"].map(tested["min"])
    other = quick(series="id", horizon=7).fit(rows.assign(y=rows["y"].mask(later, 1.5 * rows["y"])))
    assert same_weights(*(own.evaluated.contender.contenders["timetk"].networks for own in (model, other)))
    assert model.evaluated.contender.weights == other.evaluated.contender.weights


def test_related_series_keep_to_one_calendar_unless_told_otherwise():
    rows = ending_apart(2)
    model = quick(series="id", horizon=7).fit(rows)
    assert model.backtest(rows)["time"].min() == pd.Timestamp("2022-01-03") + pd.Timedelta(days=400)
    assert model.score(rows).unscored == ["s2", "s3", "s4", "s5"]
    assert quick({"split.related": False}, series="id", horizon=7).fit(rows).score(rows).unscored == []


def test_a_blank_in_the_plan_is_forecast_without_and_said(planned, caplog):
    sound = planned.predict(HISTORY, PLAN)
    table = planned.predict(
        HISTORY, PLAN.assign(promo=PLAN["promo"].mask((PLAN["store"] == "s1") & (PLAN.index > 303)))
    )
    np.testing.assert_allclose(table["forecast"], sound["forecast"], rtol=0.03)
    assert "'promo' has no value for 3 of the steps ahead, first at 2022-11-03 00:00:00, in series 's1'" in caplog.text
    with pytest.raises(InputError, match="'promo' has no value"):
        planned.predict(HISTORY, PLAN.assign(promo=np.nan))


def test_a_column_that_was_half_blank_in_training_may_be_blank_ahead():
    rows = ROWS.assign(markdown=np.where(ROWS.index // 10 % 2, ROWS.index % 7, np.nan))
    table = (
        quick(series="store", known="markdown", horizon=7)
        .fit(rows[rows.index < 300])
        .predict(rows[rows.index < 300], PLAN.assign(markdown=np.nan))
    )
    np.testing.assert_allclose(table["forecast"], ROWS["y"][ROWS.index >= 300], rtol=0.12)


def test_conflicting_future_rows_are_refused_or_named_and_so_is_a_stranger(planned, caplog):
    twice = pd.concat([PLAN, PLAN.assign(promo=0.5)])
    with pytest.raises(InputError, match="'promo' has 2 different values for 2022-10-30 00:00:00 in series 's0'"):
        planned.predict(HISTORY, twice)
    planned.predict(pd.concat([HISTORY, twice]))
    assert "They are averaged" in caplog.text
    assert len(planned.predict(HISTORY, pd.concat([PLAN, PLAN, PLAN[:7].assign(store="new")]))) == 21
    assert "only in the future rows: 'new'" in caplog.text


@pytest.mark.parametrize("values", [[40.0], [40.0, 40.01], [0.0], [40.0] * 4])
def test_a_few_rows_give_no_certainty(planned, values):
    new = HISTORY[-len(values) :].assign(store="new", y=values)
    table = planned.predict(pd.concat([HISTORY, new]), PLAN.drop(columns="store")[:7]).query("series == 'new'")
    assert (table["q0.9"] - table["q0.1"] > max(0.1 * values[0], 0.1)).all()
    np.testing.assert_allclose(table["forecast"], values[0], rtol=0.2, atol=0.2)


def test_the_yardsticks_are_the_same_beside_every_model(load):
    others = {"model.preset": "timetk-head", "window.lookback": 24, "decompose.box_cox": True, "scale.method": "robust"}
    models = [tiny(settings=settings).fit(load) for settings in ({}, others)]
    scores = [model.score(load).metrics for model in models]
    for part in ("validation", "test"):
        assert [scores[0][part][name] for name in ("linear", "seasonal_naive")] == [
            scores[1][part][name] for name in ("linear", "seasonal_naive")
        ]
    ratios = [
        own["validation"]["model"]["mae"] / model.evaluated.contender.histories[0].error
        for own, model in zip(scores, models, strict=True)
    ]
    assert ratios[0] == pytest.approx(ratios[1], rel=1e-4)


def test_a_shorter_horizon_needs_only_its_own_future_rows(planned):
    table = planned.predict(HISTORY, PLAN[PLAN.index < 303], horizon=3)
    np.testing.assert_allclose(table["forecast"], planned.predict(HISTORY, PLAN, horizon=3)["forecast"], rtol=0.03)


def test_a_placeholder_in_the_plan_is_a_blank(planned, caplog):
    table = planned.predict(HISTORY, PLAN.assign(promo=PLAN["promo"].mask(PLAN.index == 303, 999.9)))
    np.testing.assert_allclose(table["forecast"], planned.predict(HISTORY, PLAN)["forecast"], rtol=0.03)
    assert "'promo' has no value for 2022-11-02" in caplog.text
