from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.models import own
from tests.support import BLEND, TEST_ROW, drifting_load, hourly_load, tiny, until
from tkcast import Forecaster, InputError

LOAD = hourly_load()
OWN = "tests.models.own:"


def fit(*names, rows=LOAD, **settings):
    contenders = [OWN + name if name[0].isupper() else name for name in names] or "auto"
    return tiny(known="temperature", settings={"ensemble.contenders": contenders} | settings).fit(rows)


def weights(forecaster):
    return forecaster.leaderboard().set_index("name")["weight"].rename(lambda name: name.removeprefix(OWN))


@pytest.fixture(scope="module")
def blend():
    return fit()


def test_the_forecast_is_the_weighted_mean_of_the_contenders(blend):
    rows, model = until(LOAD, 1100), blend.deployed
    each = {name: blend.deploying(replace(model, contender=part)) for name, part in model.contender.contenders.items()}
    expected = sum(weights(blend)[name] * part.predict(rows)["forecast"] for name, part in each.items())
    assert weights(blend).sum() == pytest.approx(1)
    assert (weights(blend) > 0).sum() > 1
    assert blend.predict(rows)["forecast"].tolist() == pytest.approx(expected.tolist())


def test_the_leaderboard_has_each_contenders_errors_and_cost_and_survives_saving(blend, tmp_path):
    table = blend.leaderboard().set_index("name")
    assert set(table.index) == {"timetk", "lightgbm", "regression", "ets", "theta", "linear", "seasonal_naive"}
    assert table.loc["timetk", "fit_seconds"] > table.loc["seasonal_naive", "fit_seconds"] >= 0
    # With fewer windows than its sample holds, it scores them all.
    for part, scores in blend.score(LOAD).metrics.items():
        assert table.loc["seasonal_naive", f"{part}_mase"] == pytest.approx(scores["seasonal_naive"]["mase"])
        assert blend.evaluated.leaderboard.metrics["blend"][part]["mae"] == pytest.approx(scores["model"]["mae"])
    blend.save(tmp_path)
    loaded = Forecaster.load(tmp_path).leaderboard().set_index("name")
    pd.testing.assert_frame_equal(loaded.drop(columns="fit_seconds"), table.drop(columns="fit_seconds"))


def test_test_rows_move_no_weight(blend):
    other = fit(rows=LOAD.assign(y=LOAD["y"].where(LOAD.index < TEST_ROW, LOAD["y"].shift(12))))
    pd.testing.assert_series_equal(weights(other), weights(blend))


def test_the_same_fit_gives_the_same_files_on_any_number_of_cores(blend, tmp_path, monkeypatch):
    monkeypatch.setattr("tkcast.models.trees.contender.joblib.cpu_count", lambda: 1)
    fit("lightgbm", "ets").save(tmp_path / "one")
    monkeypatch.setattr("tkcast.models.trees.contender.joblib.cpu_count", lambda: 2)
    fit("lightgbm", "ets").save(tmp_path / "two")
    one, two = ({path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in ("one", "two"))
    assert one == two


def test_a_users_better_model_takes_the_weight_and_a_useless_one_gets_none():
    found = weights(fit("timetk", "Exact", "Useless", "seasonal_naive"))
    assert found["Exact"] > 0.9
    assert found["Useless"] == found["seasonal_naive"] == 0 < found["timetk"]


def test_contenders_that_fail_are_named_and_left_out(caplog):
    causes = {"FailsToFit": "no licence", "Blank": "blank", "Misshapen": "shape", "Unsaved": "cannot be saved"}
    forecaster = fit("linear", "FailsToRefit", *causes)
    table = forecaster.leaderboard().set_index("name")
    for name, cause in (causes | {"FailsToRefit": "MemoryError"}).items():
        assert cause in table.loc[OWN + name, "failure"]
        assert f"{OWN}{name} failed, and is left out" in caplog.text
    assert weights(forecaster)["linear"] == 1
    assert forecaster.predict(until(LOAD, 1100))["forecast"].between(50, 200).all()


def test_a_contender_that_fails_in_production_does_not_cost_the_forecast(monkeypatch, caplog):
    forecaster, rows = fit("timetk", "FailsLater"), until(LOAD, 1100)
    monkeypatch.setattr(own.FailsLater, "is_broken", True)
    alone = fit("timetk").predict(rows, correct=False)["forecast"]
    assert forecaster.predict(rows, correct=False)["forecast"].tolist() == pytest.approx(alone.tolist())
    assert "its server is down" in caplog.text


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["Blank"], "no contender is left.*blank"),
        (["timetk", "Absent"], "cannot be imported"),
        (["timetk", "pathlib:Path"], "no subclass of tkcast.Contender"),
        (["lightgmb"], "'lightgmb' is none of timetk, lightgbm"),
        (["chronos"], "needs ensemble.pretrained"),
    ],
)
def test_a_list_that_cannot_work_is_refused(names, message):
    with pytest.raises(InputError, match=message):
        fit(*names)


def test_adapting_moves_weight_to_what_suits_the_latest_rows():
    rows = drifting_load(90, changed_from=60)
    before = tiny(settings={"ensemble.contenders": ["timetk", "linear", "ets"], "window.lookback": 12}).fit(rows[:1440])
    after = before.adapt(rows)
    assert after.deployed.is_adapted
    assert weights(after)["ets"] > weights(before)["ets"] + 0.2


def test_intermittent_demand_contends_only_where_zeros_are_common():
    days = pd.date_range("2023-01-02", periods=300)
    rows = pd.concat(
        pd.DataFrame({"time": days, "item": item, "y": np.random.default_rng(item).poisson(0.2, 300)})
        for item in range(4)
    )
    forecaster = tiny(series="item", settings=BLEND).fit(rows)
    assert "intermittent" in weights(forecaster)
    assert forecaster.predict(rows)["q0.5"].between(0, 0.1).all()
