import logging
import os
import random
import sys

import pytest
import torch
from hypothesis import settings

import tkcast_pipelines  # noqa: F401  switches the libraries' telemetry off
from tests.support import hourly_load, tiny
from tkcast.processes import collect_less_often

# Fits run in the test's own process, unless a test asks for workers.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
for variable in ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "PREFECT_HOME", "PREFECT_PROFILE"):
    os.environ.pop(variable, None)

collect_less_often()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--reverse", action="store_true", help="run the tests from last to first")
    parser.addoption("--shuffle", type=int, metavar="SEED", help="shuffle the modules, and the tests within each")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """A module's tests stay together, so that its fixtures are built once."""
    if (seed := config.getoption("shuffle")) is not None:
        shuffler = random.Random(seed)
        places = {module: shuffler.random() for module in dict.fromkeys(item.path for item in items)}
        items.sort(key=lambda item: (places[item.path], shuffler.random()))
    if config.getoption("reverse"):
        items.reverse()


@pytest.fixture
def load():
    return hourly_load()


@pytest.fixture(scope="session")
def fitted():
    """A small Time-TK of `hourly_load`, with a known and an observed covariate."""
    return tiny(known="temperature", observed="wind", settings={"train.steps": 150}).fit(hourly_load())


@pytest.fixture(autouse=True)
def plain_logging():
    """A command that is called in this process sends the library's log to stderr, and away from caplog."""
    for logger in map(logging.getLogger, ("tkcast", "tkcast_pipelines")):
        logger.handlers, logger.propagate = [], True
        logger.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def untrained_chronos(tmp_path_factory):
    """A folder with a very small Chronos-2 of random weights, so that nothing is downloaded."""
    chronos2 = pytest.importorskip("chronos.chronos2")
    forecasting = {"context_length": 2048, "quantiles": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}
    forecasting |= {"input_patch_size": 16, "input_patch_stride": 16, "output_patch_size": 16, "max_output_patches": 4}
    forecasting["use_reg_token"] = True
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 2, "num_heads": 2, "initializer_factor": 1.0}
    config = chronos2.Chronos2CoreConfig(chronos_config=forecasting, chronos_pipeline_class="Chronos2Pipeline", **sizes)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        chronos2.Chronos2Model(config).save_pretrained(folder := tmp_path_factory.mktemp("chronos"))
    return folder


@pytest.fixture
def own_mlflow(tmp_path, monkeypatch):
    """MLflow keeps its address in the environment, and puts a loaded model's code on the path. Both are undone."""
    import mlflow

    monkeypatch.setattr(sys, "path", sys.path.copy())
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    yield
    mlflow.set_tracking_uri(None)
