import pytest

from tests.adaptation.world import trained


@pytest.fixture(scope="session")
def champion():
    return trained()
