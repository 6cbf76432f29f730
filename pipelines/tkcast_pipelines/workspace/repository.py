"""Asking DVC to reproduce stages."""

import contextlib
import logging
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path

from tkcast_pipelines.workspace.layout import RAW, Workspace


class PipelineError(RuntimeError):
    """A stage or DVC itself failed. A stage has already said why on stderr."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


@contextlib.contextmanager
def quiet_dvc(root: Path) -> Iterator[None]:
    """DVC resolves paths from the current folder, and chats on stdout, which is for results."""
    from dvc.exceptions import DvcException

    logging.getLogger("dvc").setLevel(logging.ERROR)
    with contextlib.chdir(root), contextlib.redirect_stdout(sys.stderr):
        try:
            yield
        except DvcException as error:
            cause = error.__cause__ or error
            # DVC keeps a command's exit status only in its message.
            status = re.search(r"exited with (2|130)$", str(cause))
            raise PipelineError(str(cause), int(status[1]) if status else 1) from None


def reproduce(workspace: Workspace, target: str, variables: Mapping[str, str], *, reuse: bool = True) -> bool:
    """Bring one stage up to date, and say whether it was out of date. With `reuse`, an earlier result may serve."""
    from dvc.repo import Repo

    with (
        quiet_dvc(workspace.root),
        _environment({**variables, "PATH": path_with_tkcast()}),
        Repo(str(workspace.root)) as repo,
    ):
        return bool(repo.reproduce(target, single_item=True, run_cache=reuse))


def version_raw_data(workspace: Workspace) -> None:
    from dvc.repo import Repo

    with quiet_dvc(workspace.root), Repo(str(workspace.root)) as repo:
        # Relinking would delete each file and copy it back, and a kill or a reader could come in between.
        repo.add(str(RAW), relink=False)


def path_with_tkcast() -> str:
    """A child's `tkcast` must be this one, even where its environment is not active."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
