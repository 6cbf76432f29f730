import re
from pathlib import Path

import pytest

from tests.support import tiny
from tkcast import Forecaster


def test_the_contender_in_the_docs_forecasts_and_reloads(load, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/blend.md").read_text()
    (tmp_path / "my_models.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.syspath_prepend(tmp_path)
    tiny(settings={"ensemble.contenders": "my_models:SeasonalMean"}).fit(load).save(tmp_path / "model")
    expected = load["y"].to_numpy()[-72:].reshape(3, 24).mean(axis=0)[:12]
    assert Forecaster.load(tmp_path / "model").predict(load)["forecast"].tolist() == pytest.approx(expected, rel=1e-5)
