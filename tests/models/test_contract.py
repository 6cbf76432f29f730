"""What every contender promises."""

import numpy as np
import pandas as pd
import pytest

from tests.support import BLEND, TEST_ROW, VALIDATION_ROW, hourly_load, tiny, until
from tkcast import Forecaster, InputError
from tkcast.config.params import BUILT_IN_CONTENDERS
from tkcast.models.contenders import CONTENDERS

LOAD = hourly_load()
SPLIT = {"split.validation_start": LOAD["time"][VALIDATION_ROW], "split.test_start": LOAD["time"][TEST_ROW]}


def fit(entry, rows=LOAD):
    return tiny(known="temperature", settings=SPLIT | entry).fit(rows)


@pytest.fixture(scope="module", params=[*CONTENDERS, "blend"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def entry(name, request):
    if name == "chronos":
        folder = str(request.getfixturevalue("untrained_chronos"))
        return {"ensemble.contenders": name, "ensemble.pretrained": folder, "window.history": 64}
    return BLEND if name == "blend" else {"ensemble.contenders": name.upper()}


@pytest.fixture(scope="module")
def forecaster(entry):
    return fit(entry)


def test_params_yaml_can_name_it(name, forecaster):
    assert forecaster.deployed.contender.name == name
    assert set(BUILT_IN_CONTENDERS) == set(CONTENDERS)


def test_it_learns_a_daily_cycle_and_its_band_holds(name, forecaster):
    scores = forecaster.score(LOAD).metrics["test"]["model"]
    if name not in ("intermittent", "chronos"):  # one forecasts a level, and the other is untrained here
        assert scores["mae"] < 0.8 * (LOAD["y"] - LOAD["y"].mean()).abs().mean()
    assert 0.6 < scores["coverage"] < 0.95


def test_a_forecast_depends_on_no_value_after_its_origin(forecaster):
    origin = LOAD["time"][1100]
    changed = LOAD.assign(y=LOAD["y"].where(LOAD["time"] <= origin, LOAD["y"] + 25))
    first, second = (forecaster.backtest(rows, 4).drop(columns="actual") for rows in (LOAD, changed))
    is_early = first["origin"] <= origin
    pd.testing.assert_frame_equal(first[is_early], second[is_early])
    assert not first[~is_early].equals(second[~is_early])


def test_the_same_seed_and_training_rows_give_the_same_model_whatever_the_test_rows_hold(entry, forecaster):
    other = fit(entry, LOAD.assign(y=LOAD["y"].where(LOAD.index < TEST_ROW, LOAD["y"] + 25)))
    pd.testing.assert_frame_equal(other.backtest(LOAD, 12), forecaster.backtest(LOAD, 12), check_exact=True)


def test_a_masked_value_has_no_effect(forecaster):
    rows, hidden = until(LOAD, 1100), LOAD.index.isin(range(1080, 1090))
    blank, *coded = (forecaster.predict(rows.assign(y=rows["y"].mask(hidden, code))) for code in (np.nan, -9999, -999))
    assert np.isfinite(blank.filter(regex="forecast|^q")).all(axis=None)
    for table in coded:
        pd.testing.assert_frame_equal(table, blank)


def test_it_forecasts_the_same_after_saving_and_loading_without_pickle(forecaster, tmp_path):
    forecaster.save(tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    rows = until(LOAD, 1100)
    pd.testing.assert_frame_equal(Forecaster.load(tmp_path).predict(rows), forecaster.predict(rows), check_exact=True)


def test_it_is_explained_and_adapts_a_copy_or_says_that_it_cannot(forecaster):
    assert forecaster.explain(LOAD).cycles[0].period == 24
    if forecaster.deployed.contender.adapts:
        assert (forecaster.adapt(LOAD).deployed.is_adapted, forecaster.deployed.is_adapted) == (True, False)
    else:
        with pytest.raises(InputError, match="cannot be adapted"):
            forecaster.adapt(LOAD)
