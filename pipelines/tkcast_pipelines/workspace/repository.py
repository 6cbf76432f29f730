"""Opening DVC, and asking it to version and push data."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from pathlib import Path

from tkcast_pipelines.failures import PipelineError, first_line
from tkcast_pipelines.workspace.layout import RAW, Workspace
from tkcast_pipelines.workspace.migrations import quote_dates

log = logging.getLogger(__name__)
REMOTE = "tkcast"


@contextlib.contextmanager
def quiet_dvc(root: Path) -> Iterator[None]:
    """Run DVC in `root`, from which it resolves paths, and keep its messages off stdout, which is for results."""
    from dvc.exceptions import DvcException

    logging.getLogger("dvc").setLevel(logging.ERROR)
    if (root / "params.yaml").is_file():
        quote_dates(root / "params.yaml")
    with contextlib.chdir(root), contextlib.redirect_stdout(sys.stderr):
        try:
            yield
        except DvcException as error:
            raise PipelineError(str(error.__cause__ or error)) from error


def version_raw_data(workspace: Workspace) -> None:
    from dvc.repo import Repo

    with quiet_dvc(workspace.root), Repo(str(workspace.root)) as repo:
        # Relinking would delete each file and copy it back, and a kill or a reader could come in between.
        repo.add(str(RAW), relink=False)
        # DVC only logs a file that it failed to copy.
        if "not in cache" in str(repo.status([str(workspace.raw_pointer)])):
            raise PipelineError(f"DVC could not keep a copy of {RAW}. If the disk is full, free some space.")
    push(workspace, everything=False)


def stale_stages(workspace: Workspace) -> set[str]:
    from dvc.repo import Repo

    with quiet_dvc(workspace.root), Repo(str(workspace.root)) as repo:
        return set(repo.status())


def cache_folder(workspace: Workspace) -> Path:
    from dvc.repo import Repo

    with quiet_dvc(workspace.root), Repo(str(workspace.root)) as repo:
        return Path(repo.cache.local_cache_dir)


def push(workspace: Workspace, *, everything: bool) -> None:
    """Push the raw data, or with `everything` each stage's outputs too.

    Only the remote named `tkcast` is used, so that nothing leaves unasked.
    """
    from dvc.repo import Repo

    try:
        with quiet_dvc(workspace.root), Repo(str(workspace.root)) as repo:
            if REMOTE in repo.config["remote"]:
                repo.push(None if everything else [str(workspace.raw_pointer)], remote=REMOTE)
    except Exception as error:
        # The data is safe in the workspace, and forecasts must go on while the remote is down.
        log.warning("Nothing was pushed to the DVC remote (%s). The next run tries again.", first_line(error))
