import pytest

from tests.routine.world import ROWS, SETTINGS
from tkcast import Forecaster


@pytest.fixture(scope="session")
def daily():
    return Forecaster(settings=SETTINGS | {"split.test_start": "2024-10-12"}).fit(ROWS[ROWS["time"] < "2024-10-18"])
