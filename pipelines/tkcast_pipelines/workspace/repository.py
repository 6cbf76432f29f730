"""Asking DVC to reproduce stages."""

import contextlib
import logging
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from tkcast_pipelines.environment import path_with_tkcast, with_variables
from tkcast_pipelines.failures import PipelineError
from tkcast_pipelines.workspace.layout import RAW, Workspace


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
            raise PipelineError(str(cause), int(status[1]) if status else 1) from error


def reproduce(workspace: Workspace, target: str, variables: Mapping[str, str], *, reuse: bool = True) -> bool:
    """Bring one stage up to date, and say whether it was out of date. With `reuse`, an earlier result may serve."""
    from dvc.repo import Repo

    with (
        quiet_dvc(workspace.root),
        with_variables({**variables, "PATH": path_with_tkcast()}),
        Repo(str(workspace.root)) as repo,
    ):
        return bool(repo.reproduce(target, single_item=True, run_cache=reuse))


def version_raw_data(workspace: Workspace) -> None:
    from dvc.repo import Repo

    with quiet_dvc(workspace.root), Repo(str(workspace.root)) as repo:
        # Relinking would delete each file and copy it back, and a kill or a reader could come in between.
        repo.add(str(RAW), relink=False)
