import logging
import os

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
