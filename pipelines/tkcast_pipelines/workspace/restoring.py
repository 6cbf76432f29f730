"""Restoring an earlier version of the raw data, into a scratch workspace."""

import contextlib
from pathlib import Path

from dvc.repo import Repo

from tkcast.errors import InputError
from tkcast_pipelines.failures import PipelineError, first_line
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.repository import REMOTE, quiet_dvc


def check_out_data(workspace: Workspace, archive: Path, scratch: Workspace) -> None:
    """Restore the scratch's data from the DVC cache or the `archive`, or failing those the DVC remote."""
    with quiet_dvc(workspace.root), Repo(str(workspace.root)) as origin:
        default = REMOTE if REMOTE in origin.config["remote"] else origin.config["core"].get("remote")
        settings = {"cache": {"dir": origin.cache.local_cache_dir}}
        settings |= {"remote": origin.config["remote"], "core": {"remote": default}} if default else {}
    with quiet_dvc(scratch.root):
        Repo.init(str(scratch.root), no_scm=True).close()

    def restore(*, pull: bool, **more: object) -> None:
        with quiet_dvc(scratch.root), Repo(str(scratch.root), config=settings | more) as repo:
            (repo.pull if pull else repo.checkout)([str(scratch.raw_pointer)], force=True)

    with contextlib.suppress(PipelineError):
        return restore(pull=False)
    if archive.exists():
        with contextlib.suppress(PipelineError):
            return restore(pull=False, cache={"dir": str(archive)})
    if not default:
        raise InputError(
            "the run's data is neither in the DVC cache nor in mlartifacts/data. "
            "Put its files back in data/raw, run `dvc commit data/raw.dvc`, and try again."
        )
    try:
        return restore(pull=True)
    except PipelineError as error:
        raise PipelineError(
            f"the run's data is not in the DVC cache, and cannot be pulled from {default!r}: {first_line(error)}. "
            "Check the remote and its keys, and that the data was pushed."
        ) from None
