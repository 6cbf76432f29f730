import pytest

from tests.pipelines.steady_workspace import make_workspace


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A workspace with its first champion, for tests to copy."""
    user = make_workspace(tmp_path_factory.mktemp("trained"))
    user.types("tkcast", "run")
    return user
