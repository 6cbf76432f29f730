import contextlib
import shutil

import pandas as pd
import pytest

from tests.forecasting.world import ARCHIVE, ROWS, SETTINGS, issues
from tkcast import Forecaster
from tkcast_pipelines.cli.main import main
from tkcast_pipelines.workspace.layout import Workspace


@pytest.fixture(scope="session")
def daily():
    return Forecaster(settings=SETTINGS | {"split.test_start": "2024-10-12"}).fit(ROWS[ROWS["time"] < "2024-10-18"])


@pytest.fixture(scope="session")
def made(tmp_path_factory, daily):
    folder = tmp_path_factory.mktemp("routine")
    history = pd.concat([ROWS[ROWS["time"] < "2024-10-23"], ARCHIVE[ARCHIVE["issued"] < issues("2024-10-26")[0]]])
    history.to_csv(folder / "load.csv", index=False)
    columns = ["--target", "y", "--known", "temperature", "--issued", "issued", "--timezone", SETTINGS["data.timezone"]]
    with contextlib.chdir(folder):
        assert main(["init", "site", "--data", "load.csv", *columns, "--issue-time", "10:00", "--delay", "1d"]) == 0
    daily.save(folder / "site" / "model")
    return folder / "site"


@pytest.fixture
def site(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "site"))
    return Workspace(tmp_path / "site")
