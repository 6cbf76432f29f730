import pytest

from tests.upkeep.world import trained


@pytest.fixture(scope="session")
def champion():
    return trained()
