import pytest

from tests.demand.shops import DAYS, shops
from tests.support import quick


@pytest.fixture(scope="session")
def rows():
    return shops()


@pytest.fixture(scope="session")
def history(rows):
    """With the plan of promotions in the rows ahead."""
    return rows.assign(y=rows["y"].where(rows["time"] < rows["time"].unique()[DAYS]))


@pytest.fixture(scope="session")
def model(history):
    settings = {"ensemble.contenders": "lightgbm,regression", "train.steps": 300, "adapt.correct": False}
    return quick(settings, horizon=14, series=["store", "item"], known="promotion", static="region").fit(history)
