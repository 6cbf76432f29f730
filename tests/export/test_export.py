import os
import sys
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest
import torch

from tests.support import BLEND, hourly_load, tiny, until
from tkcast import InputError
from tkcast.config.presets import PRESETS
from tkcast.export import checked
from tkcast.export.checked import Exporter
from tkcast.export.runtime import OnnxForecaster, run
from tkcast.models.contender import ExportOptions
from tkcast.models.timetk.network.embeddings.table import LookupTable

ROWS = hourly_load()
ODD_PARTS = {
    "data.target": "y,wind",
    "decompose.box_cox": True,
    "model.channel_attention": True,
    "model.embeddings": "phase,position",
    "model.fusion": "gate",
    "model.head_experts": 2,
    "model.instance_norm": "difference",
    "model.kan_basis": "rbf",
    "model.patch": 5,
    "window.gap": 3,
}


def written(export, folder):
    assert export.fault is None
    (folder / "model.onnx").write_bytes(export.content)
    return OnnxForecaster(folder / "model.onnx")


def assert_same_forecast(exported, forecaster, rows):
    expected = forecaster.predict(rows).loc[:, :"forecast"]
    pd.testing.assert_frame_equal(exported.predict(rows), expected, rtol=0, atol=2e-3)


@pytest.fixture(scope="module")
def exporter(fitted):
    return Exporter(fitted.deployed, ROWS)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_exports_with_its_adapter_and_forecasts_from_raw_rows_as_torch_does(preset, tmp_path):
    base = tiny(known="temperature", observed="wind", settings={"model.preset": preset}).fit(ROWS)
    adapted, rows = base.adapt(ROWS.assign(y=ROWS["y"][::-1].to_numpy())), until(ROWS, 1100)
    rows.loc[1050:1080, "y"] = np.nan
    export = Exporter(adapted.deployed, ROWS).export(ExportOptions(cache_embeddings=True))
    assert_same_forecast(written(export, tmp_path), adapted, rows)
    assert (adapted.predict(rows)["forecast"] - base.predict(rows)["forecast"]).abs().max() > 0.1
    assert export.options.cache_embeddings == (preset != "emaformer")
    assert sys.prefix.encode() not in export.content
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_blend_exports_with_its_other_contenders_and_its_closed_hours(tmp_path):
    rows = ROWS.assign(open=ROWS.index % 7 > 0, y=ROWS["y"] * (ROWS.index % 7 > 0))
    forecaster = tiny(known=["temperature", "open"], settings=BLEND).fit(rows)
    exported, rows = written(Exporter(forecaster.deployed, rows).export(ExportOptions()), tmp_path), until(rows, 1100)
    assert forecaster.deployed.contender.weights["timetk"] < 1
    (raw,) = exported.session.run(None, exported.inputs(rows).feed)
    expected = forecaster.predict(rows, correct=False)["forecast"]
    np.testing.assert_allclose(raw[0], expected, rtol=0, atol=2e-3)
    assert (raw[0] == 0).tolist() == (~rows["open"][1101:1113]).tolist()


def test_several_series_and_targets_come_back_in_their_own_units_whatever_the_parts(tmp_path):
    rows = pd.concat([ROWS.assign(site="a", y=np.exp(ROWS["y"] / 50)), ROWS.assign(site="b", y=1e9 + ROWS["y"])])
    forecaster = tiny(series="site", settings=ODD_PARTS).fit(rows)
    assert forecaster.deployed.preparation.decomposition.powers[0, 0, 0] < 1
    assert_same_forecast(
        written(Exporter(forecaster.deployed, rows).export(ExportOptions()), tmp_path), forecaster, rows
    )


def test_a_short_series_keeps_its_smoothing_and_the_mean_of_its_networks(tmp_path):
    forecaster = tiny(settings={"train.members": 2}).fit(ROWS[:220])
    assert forecaster.deployed.contender.networks[0].smoothing[0] > 0
    exported = written(Exporter(forecaster.deployed, ROWS[:220]).export(ExportOptions()), tmp_path)
    assert_same_forecast(exported, forecaster, ROWS[:220])


def test_the_options_shrink_attention_and_tables_and_no_forecast_depends_on_its_batch(exporter, tmp_path, monkeypatch):
    monkeypatch.setattr(checked, "WORST_LOSS", 1)
    export = exporter.export(ExportOptions(low_rank=True, cache_embeddings=True, int8=True))
    exported, graph = written(export, tmp_path), onnx.load_from_string(export.content).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    as_bytes = [name for name, tensor in stored.items() if tensor.data_type == onnx.TensorProto.UINT8 and tensor.dims]
    assert len(as_bytes) == 2
    assert all(".attention." in name for name in as_bytes)
    assert any(name.endswith("table.rows") and tensor.dims == [168, 16 // 4] for name, tensor in stored.items())
    few = {name: rows[:70] for name, rows in exporter.feed.items()}
    np.testing.assert_allclose(run(exported.session, few, 1), run(exported.session, few, 70), atol=0.02)
    assert 0 < abs(export.loss) < 0.2


def test_an_export_that_loses_accuracy_or_strays_from_torch_is_at_fault():
    # A weekly pattern of pure noise can be held only by the tables, and not at a quarter of their rank.
    rows = ROWS.assign(y=np.resize(np.random.default_rng(0).normal(size=168), len(ROWS)))
    settings = {"decompose.profile": False, "model.skip": False, "train.steps": 300, "window.lookback": 4}
    model = tiny(settings=settings | {"model.instance_norm": "none", "model.head": "linear"}).fit(rows).deployed
    assert any(
        isinstance(part, LookupTable) and torch.linalg.matrix_rank(part()) > 4
        for part in model.contender.networks[0].modules()
    )
    export = Exporter(model, rows).export(ExportOptions(low_rank=True))
    assert "worse on validation, and the limit is 2%" in export.fault
    assert replace(export, loss=0.019).fault is None
    assert "differ from torch" in replace(export, loss=0, difference=np.nan).fault


def test_rows_without_the_validation_part_and_files_that_are_not_exports_are_refused(fitted, tmp_path):
    with pytest.raises(InputError, match="validation part"):
        Exporter(fitted.deployed, ROWS[:500])
    (tmp_path / "text.onnx").write_text("not a model")
    with pytest.raises(InputError, match="cannot be read as ONNX"):
        OnnxForecaster(tmp_path / "text.onnx")
    value = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1])
    later = onnx.helper.make_graph([], "later", [value], [value])
    later = onnx.helper.make_model(later, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 20)])
    onnx.helper.set_model_props(later, {"tkcast.format": "99"})
    onnx.save(later, tmp_path / "later.onnx")
    with pytest.raises(InputError, match="export format 99 is newer"):
        OnnxForecaster(tmp_path / "later.onnx")
