"""What the first release stored opens whole. That release is run from git's history."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from tests.pipelines.steady_workspace import FIRST_DAYS, ROWS, make_workspace
from tests.pipelines.user import User
from tkcast import Forecaster
from tkcast.config.loading import changed
from tkcast.export.runtime import OnnxForecaster

RELEASE = "eac8598892f5dd9cccfad80e956a65b952a2cfa9"
LOAD_FLOWS = """
import sys
from prefect.flows import load_flow_from_entrypoint
print(*(load_flow_from_entrypoint(entrypoint).name for entrypoint in sys.argv[1:]))
"""


@pytest.fixture
def released(tmp_path):
    """The variable under which `tkcast` is that release."""
    archive = subprocess.run(
        ["git", "archive", RELEASE, "src", "pipelines"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip("the checkout has no history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
        source.extractall(tmp_path / "release", filter="data")
    return {"PYTHONPATH": os.pathsep.join(str(tmp_path / "release" / folder) for folder in ("src", "pipelines"))}


def test_a_workspace_of_the_first_release_goes_on_working(tmp_path, released):
    old = make_workspace(tmp_path, ["ensemble.contenders"], **released)
    assert "format: 1" in (old.root / "params.yaml").read_text()
    ROWS[24 * FIRST_DAYS : -48].to_csv(tmp_path / "first.csv", index=False)
    for command in (
        "run",
        "forecast",
        "ingest ../first.csv",
        "adapt",
        "export --out old.onnx",
        "forecast --out old.csv",
    ):
        old.types("tkcast", *command.split())
    assert old.registry() == ([1, 2], 2)

    user = User(tmp_path)
    user.types("tkcast", "forecast", "--out", "new.csv")
    before, after = (pd.read_csv(user.root / name) for name in ("old.csv", "new.csv"))
    pd.testing.assert_frame_equal(after.drop(columns="mean"), before, rtol=1e-5)
    np.testing.assert_allclose(after["mean"], after["forecast"], rtol=0.01)

    deployments = YAML(typ="safe").load(user.root / "prefect.yaml")["deployments"]
    flows = user.types(sys.executable, "-c", LOAD_FLOWS, *(deployment["entrypoint"] for deployment in deployments))
    assert flows.stdout.split() == ["tkcast-ingest", "tkcast-forecast", "tkcast-adapt", "tkcast-retrain"]

    # Its exported file gives the command's forecast, and its saved model is corrected after the drift.
    rows, saved, exported = ROWS[:-48], Forecaster.load(user.root / "model"), OnnxForecaster(user.root / "old.onnx")
    np.testing.assert_allclose(exported.predict(rows)["forecast"], after["forecast"], rtol=0, atol=1e-3)
    uncorrected = Forecaster.load(user.root / "model")
    uncorrected.params = changed(uncorrected.params, {"adapt.correct": False})
    assert (saved.predict(rows)["forecast"] - uncorrected.predict(rows)["forecast"]).abs().max() > 1

    # Its models were fitted without a notion of faults, and get one.
    faulty = rows.assign(y=rows["y"].mask(rows.index == rows.index[-1], -9999))
    for model in (saved, exported):
        np.testing.assert_allclose(model.predict(faulty)["forecast"], model.predict(rows)["forecast"], rtol=0.1)
    loading = "import mlflow, pandas; rows = pandas.read_csv('data/raw/load.csv');"
    loading += "print(len(mlflow.pyfunc.load_model('models:/load-site/2').predict(rows)))"
    assert user.types(sys.executable, "-c", loading).stdout.split()[-1] == "24"

    user.types("tkcast", "ingest", "../new.csv")
    # Two new days are too few to judge on, so the adapter that goes on from the old one has to shadow it.
    user.types("tkcast", "adapt")
    shadow = user.mlflow.get_model_version_by_alias("load-site", "challenger")
    assert (int(shadow.version), shadow.tags["parent_version"], user.registry()) == (3, "2", ([1, 2, 3], 2))
    assert "Rolled back from version 2 to 1" in user.types("tkcast", "rollback").stdout
    assert "lightgbm" in user.types("tkcast", "run").stdout
    assert json.loads(user.types("tkcast", "leaderboard", "--model", "1", "--json").stdout)[0]["weight"] == 1
    user.types("tkcast", "report", "--model", "1", "--out", "report.html")
    facts = json.loads(user.types("tkcast", "status", "--json").stdout)
    assert (facts["live_error"]["y"]["values"], facts["decisions"][-1]["version"]) == (48, 4)
    assert all((user.root / name).read_text().startswith("# format: 2") for name in ("dvc.yaml", "prefect.yaml"))
    assert all("concurrency_limit" in own for own in YAML(typ="safe").load(user.root / "prefect.yaml")["deployments"])
    kept = {path.parent.name + path.stem for path in user.root.glob("mlartifacts/data/files/md5/*/*.dir")}
    assert kept >= {run.data.tags["data_hash"] for run in user.runs("run")}
