import re
import runpy
from pathlib import Path

import pytest

from tests.support import tiny
from tkcast import Forecaster
from tkcast.models.contenders import CONTENDERS


def test_the_contender_in_the_docs_forecasts_and_reloads(load, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    (tmp_path / "example.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    kind = runpy.run_path(str(tmp_path / "example.py"))["SeasonalMean"]
    # It takes a listed name's place, since params.yaml knows only those.
    monkeypatch.setattr(kind, "name", "linear")
    monkeypatch.setitem(CONTENDERS, "linear", kind)
    tiny(settings={"ensemble.contenders": "linear"}).fit(load).save(tmp_path / "model")
    expected = load["y"].to_numpy()[-48:].reshape(2, 24).mean(axis=0)[:12]
    assert Forecaster.load(tmp_path / "model").predict(load)["forecast"].tolist() == pytest.approx(expected, rel=1e-5)
