import logging
import os
import random

import pytest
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
    """A small forecaster of `hourly_load`, with a known and an observed covariate."""
    return tiny(known="temperature", observed="wind", settings={"train.steps": 150}).fit(hourly_load())


@pytest.fixture(autouse=True)
def plain_logging():
    """A command that is called in this process sends the library's log to stderr, and away from caplog."""
    for logger in map(logging.getLogger, ("tkcast", "tkcast_pipelines")):
        logger.handlers, logger.propagate = [], True
        logger.setLevel(logging.NOTSET)
