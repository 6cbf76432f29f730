"""No forecast, fit or score may use what was not yet known. docs/data.md states the rules."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import TEST_ROW, VALIDATION_ROW, examples_of, hourly_load, prepared, same_weights, tiny, tiny_params
from tkcast.data.features.pairs import every_target

SEARCHING = {"tune.enabled": True, "tune.trials": 2, "tune.steps": 6}


def altered(frame, first_row, how, columns=("y", "wind")):
    frame, later = frame.copy(), frame.index >= first_row
    for name in columns:
        frame.loc[later, name] = {"scaled": frame[name] * -7 + 1000, "flat": 900.0, "blank": np.nan}[how]
    return frame


def forecast_from(forecaster, frame, origin):
    """From a backtest over the whole frame, so that later rows are at hand to leak."""
    table = forecaster.backtest(frame)
    rows = table[table["origin"] == hourly_load()["time"][origin]]
    assert len(rows) == 12
    return rows["forecast"].to_numpy()


@given(
    origin=st.integers(TEST_ROW, 1150),
    at_origin=st.sampled_from(["nothing", "gap", "long gap", "spike", "spike before"]),
    how=st.sampled_from(["scaled", "flat", "blank"]),
)
def test_a_forecast_depends_on_nothing_after_its_origin(fitted, origin, at_origin, how):
    frame = hourly_load()
    rows, value = {
        "nothing": ([], 0),
        "gap": ([origin - 1, origin, origin + 1], np.nan),
        "long gap": (range(origin - 9, origin + 1), np.nan),
        "spike": ([origin], 900),
        "spike before": ([origin - 1], 900),
    }[at_origin]
    frame.loc[rows, ["y", "wind"]] = value
    changed = altered(frame, origin + 1, how)
    changed.loc[changed.index[-1], "y"] = 1  # keeps the backtest as long
    np.testing.assert_array_equal(forecast_from(fitted, changed, origin), forecast_from(fitted, frame, origin))


def test_a_forecast_does_depend_on_its_origin_and_on_known_covariates(fitted, load):
    before = forecast_from(fitted, load, 1000)
    for first_row, column in ((1000, "y"), (1000, "wind"), (1001, "temperature")):
        assert not np.array_equal(forecast_from(fitted, altered(load, first_row, "flat", [column]), 1000), before)


def test_a_backtest_gives_what_predict_would_have_given_then(fitted, load):
    load.loc[1000, "y"] = 900
    live = tiny()
    live._models = {"deployed": fitted.evaluated}
    then = live.predict(load[:1001], future=load[["time", "temperature"]][1001:1013])
    np.testing.assert_allclose(then["forecast"], forecast_from(fitted, load, 1000), rtol=1e-5)


@pytest.mark.parametrize("at_boundary", [np.nan, 900.0])
def test_altering_the_test_part_leaves_the_evaluated_model_identical(load, at_boundary):
    load.loc[[VALIDATION_ROW - 1, TEST_ROW - 1], ["y", "temperature"]] = at_boundary
    first, second = (
        tiny(known="temperature", observed="wind", settings=SEARCHING).fit(frame)
        for frame in (load, altered(load, TEST_ROW, "scaled", ["y", "wind", "temperature"]))
    )
    assert first.evaluated.params == second.evaluated.params
    assert same_weights(first.evaluated.contender.networks, second.evaluated.contender.networks)
    assert not same_weights(first.deployed.contender.networks, second.deployed.contender.networks)


def test_statistics_and_training_windows_see_training_rows_only(load):
    load.loc[VALIDATION_ROW - 1, ["y", "temperature"]] = np.nan
    settings = {"data.known": "temperature", "data.observed": "wind"}
    frames = load, altered(load, VALIDATION_ROW, "scaled", ["y", "wind", "temperature"])
    first, second = (prepared(frame, tiny_params(settings))[1].model_dump_json() for frame in frames)
    assert first == second
    (first, recipe), (second, other_recipe) = (examples_of(frame, settings) for frame in frames)
    assert recipe == other_recipe
    assert first.ridge.equal(second.ridge)
    assert first.windows.panel.positions[first.training].max() + 12 < VALIDATION_ROW


def test_each_model_records_the_last_row_that_it_was_fitted_on(fitted, load):
    for model, row in ((fitted.evaluated, VALIDATION_ROW - 1), (fitted.deployed, len(load) - 1)):
        assert model.preparation.grid.time(model.preparation.fitted_until - 1) == load["time"][row]


def test_repairs_are_marked_inputs_and_never_labels(load):
    load.loc[[300, 305], "y"] = [np.nan, 900]
    windows = examples_of(load)[0].windows
    row = int(np.nonzero(windows.panel.positions == 300)[0][0])
    batch = windows.batch(*every_target(np.array([row + 10]), 1))
    assert batch.past_imputed[0].nonzero().flatten().tolist() == [37, 42]
    assert batch.past_present.all()
    assert batch.past.abs().max() < 5
    labels = windows.labels(*every_target(np.array([row - 1]), 1))
    assert labels[0].isnan().nonzero().flatten().tolist() == [0, 5]


def test_scores_use_the_values_as_recorded(fitted, load):
    load.loc[[1000, 1010], "y"] = [np.nan, 900]
    table = fitted.backtest(load, correct=False)
    pd.testing.assert_series_equal(table["actual"], table["time"].map(load.set_index("time")["y"]), check_names=False)
    mae = (table["forecast"] - table["actual"]).abs().mean()
    assert fitted.score(load).metrics["test"]["model"]["mae"] == pytest.approx(mae)


def test_the_same_seed_gives_the_same_numbers_and_another_does_not(load):
    first, again, other = (
        tiny(settings=SEARCHING | {"seed": seed}).fit(load).deployed.contender.networks for seed in (3, 3, 4)
    )
    assert same_weights(first, again)
    assert not same_weights(first, other)
