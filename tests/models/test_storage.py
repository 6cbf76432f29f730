import json

import pandas as pd
import pytest

from tests.support import until
from tkcast import Forecaster, InputError


def test_a_saved_model_is_json_and_safetensors_and_gives_the_same_numbers(fitted, load, tmp_path):
    fitted.save(tmp_path)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]
    loaded, rows = Forecaster.load(tmp_path), until(load, 1100)
    pd.testing.assert_frame_equal(loaded.predict(rows), fitted.predict(rows), check_exact=True)
    pd.testing.assert_frame_equal(loaded.backtest(load, 12), fitted.backtest(load, 12), check_exact=True)


def test_a_later_format_is_refused_by_name(fitted, tmp_path):
    fitted.save(tmp_path)
    manifest = tmp_path / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="model format 99 is newer"):
        Forecaster.load(tmp_path)


def test_damaged_or_absent_files_are_refused(fitted, tmp_path):
    with pytest.raises(InputError, match="holds no whole tkcast model"):
        Forecaster.load(tmp_path)
    fitted.save(tmp_path)
    weights = next(tmp_path.glob("*.safetensors"))
    weights.write_bytes(weights.read_bytes()[:-4] + b"\xff" * 4)
    with pytest.raises(InputError, match="is damaged"):
        Forecaster.load(tmp_path)
