import os

import pytest
from filelock import FileLock

from tests.pipelines.steady_workspace import make_workspace
from tests.pipelines.user import User


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A workspace with its first champion, for tests to copy. The processes of xdist share one."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(shared / "trained.lock"):
        if not (link := shared / "trained").exists():
            folder = tmp_path_factory.mktemp("trained")
            make_workspace(folder).types("tkcast", "run")
            link.symlink_to(folder)
    return User(link.resolve())


@pytest.fixture(scope="session")
def first_workspace(tmp_path_factory):
    return make_workspace(tmp_path_factory.mktemp("untrained"))


@pytest.fixture
def untrained(first_workspace):
    """A new copy of a workspace as `init` leaves it."""
    return first_workspace.copied()
