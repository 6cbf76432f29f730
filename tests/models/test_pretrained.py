import shutil

import pytest

from tests.support import hourly_load, tiny, until
from tkcast import Forecaster, InputError
from tkcast.models.pretrained import contender, source

LOAD = hourly_load()


def fit(place, contenders="linear"):
    settings = {"ensemble.contenders": contenders, "ensemble.pretrained": str(place), "window.history": 64}
    return tiny(known="temperature", observed="wind", settings=settings).fit(LOAD)


def test_it_reads_known_covariates_ahead_and_observed_ones_only_behind(untrained_chronos):
    forecaster, rows = fit(untrained_chronos, "chronos"), until(LOAD, 1100)

    def moves(name, where):
        return not forecaster.predict(rows.assign(**{name: rows[name] + where})).equals(forecaster.predict(rows))

    is_ahead, is_recent = rows.index > 1100, rows.index.isin(range(1090, 1101))
    assert (moves("temperature", is_ahead), moves("wind", is_recent), moves("wind", is_ahead)) == (True, True, False)


def test_a_folder_that_has_changed_since_training_is_refused(untrained_chronos, tmp_path):
    folder = shutil.copytree(untrained_chronos, tmp_path / "chronos")
    fit(folder, "chronos").save(tmp_path / "model")
    (folder / "config.json").write_text((folder / "config.json").read_text() + " ")
    source.load.cache_clear()
    with pytest.raises(InputError, match="has changed since training"):
        Forecaster.load(tmp_path / "model").predict(until(LOAD, 1100))


def test_a_model_that_cannot_be_found_is_named_and_left_out(untrained_chronos, tmp_path):
    table = fit(tmp_path / "absent").leaderboard().set_index("name")
    assert table["weight"].to_dict() == {"linear": 1, "chronos": 0}
    assert "is no folder" in table.loc["chronos", "failure"]


def test_a_slow_model_is_scored_on_few_origins(untrained_chronos, monkeypatch):
    forecaster, origins, predict = fit(untrained_chronos, "chronos"), [], contender.Chronos.predict
    monkeypatch.setattr(contender, "VALUES_BY_WEIGHTS", 0)
    monkeypatch.setattr(contender.Chronos, "predict", lambda *given: origins.extend(given[2]) or predict(*given))
    assert forecaster.score(LOAD).metrics["test"]["model"]["mae"] > 0
    assert 0 < len(origins) <= 2 * contender.FEWEST_ORIGINS
