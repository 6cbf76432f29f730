"""Local copies of the latest champions, so that a forecast needs no registry."""

import contextlib
import logging
import shutil
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tkcast.config.params import Params
from tkcast.errors import InputError, errors_naming
from tkcast.forecaster import Forecaster
from tkcast_pipelines.environment import FAIL_FAST_VARIABLES, set_unless_given
from tkcast_pipelines.failures import PipelineError, first_line
from tkcast_pipelines.tracking.stamp import registry_stamp
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.memos import remembered

log = logging.getLogger(__name__)

COPIES_KEPT = 4  # the champion and a few before it, so that a rollback needs no download
REGISTRY_TIMEOUT_SECONDS = 30  # longer than one of the client's requests may take, below

CheckFolder = Callable[[Path], object]


class ModelCache:
    """The local copies of models: a folder for each, named by its version or `own`, and by what tells its content."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.home = workspace.private / "serving" / name

    def all(self) -> list[Path]:
        """List the copies, with the most recent champion last."""
        return sorted(self.home.glob("[!.]*"), key=lambda folder: folder.stat().st_mtime_ns)

    def keep(self, name: str, fetch: Callable[[Path], Path], check: CheckFolder) -> Path:
        """Fetch a model unless it is here. Only one that passes `check` is kept, to be fallen back on."""
        if not (folder := self.home / name).is_dir():
            self.home.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=self.home) as scratch:
                check(fetched := fetch(Path(scratch)))
                try:
                    fetched.rename(folder)
                except OSError:
                    if not folder.is_dir():  # or another process has just fetched it
                        raise
        return folder

    def mark_latest(self, folder: Path) -> None:
        folder.touch()
        for old in self.all()[:-COPIES_KEPT]:
            shutil.rmtree(old, ignore_errors=True)


@dataclass(frozen=True)
class LoadedModel:
    forecaster: Forecaster
    version: int | None
    problem: str | None = None
    """Why the registry could not confirm that this is the champion."""


def copy_name(version: Any) -> str:
    """Name the copy of an MLflow version. Its number alone may come again, after the model has been deleted."""
    return f"{version.version}-{version.creation_timestamp}"


def version_of(folder: Path) -> int | None:
    number = folder.name.partition("-")[0]
    return int(number) if number.isdigit() else None


def fetch_champion(workspace: Workspace, params: Params, check: CheckFolder = Forecaster.load) -> Path | None:
    """Ask the registry who is champion, and return its copy. None if there has never been one."""
    cache = ModelCache(workspace, params.name)

    def ask() -> str:
        from tkcast_pipelines.tracking.registry import find_champion

        found = find_champion(workspace, params)
        return copy_name(found) if found else ""

    if name := remembered(workspace, "champion", (params.name, registry_stamp(workspace)), ask):
        uri = f"models:/{params.name}/{name.partition('-')[0]}"

        def download(scratch: Path) -> Path:
            from tkcast_pipelines.tracking.models import download_model
            from tkcast_pipelines.tracking.store import connect

            connect(workspace)
            return download_model(uri, scratch)

        def checked(folder: Path) -> None:
            with errors_naming(uri, folder):
                check(folder)

        return cache.keep(name, download, checked)
    # The workspace's own model has passed no gate, so it never takes the place of a champion.
    if any(map(version_of, cache.all())):
        raise PipelineError(f"the registry has no champion of {params.name!r}.")
    return None


def cache_champion(workspace: Workspace, params: Params) -> None:
    """Copy the champion locally, after it has changed. The next forecast tries again if this fails."""
    with contextlib.suppress(InputError):
        if folder := fetch_champion(workspace, params):
            ModelCache(workspace, params.name).mark_latest(folder)


def open_champion(
    workspace: Workspace, params: Params, timeout: float = REGISTRY_TIMEOUT_SECONDS, *, allow_damaged: bool = False
) -> LoadedModel:
    """Load the champion, or its last copy if the registry fails or takes more than `timeout` seconds.

    With `allow_damaged`, that copy also stands in for a champion that cannot be loaded.
    """
    set_unless_given(FAIL_FAST_VARIABLES)
    cache, answer = ModelCache(workspace, params.name), Future[LoadedModel]()

    def ask() -> None:
        try:
            answer.set_result(_from_the_registry(workspace, params))
        except Exception as error:
            answer.set_exception(error)

    # A thread of its own, since a server or a database that hangs cannot be interrupted.
    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(timeout)
    except Exception as error:
        failure = error if answer.done() else PipelineError(f"the registry has not answered in {timeout:.0f} seconds.")
    if not (kept := list(filter(version_of, cache.all()))) or (isinstance(failure, InputError) and not allow_damaged):
        raise failure
    version, problem = version_of(kept[-1]), first_line(failure)
    log.warning("The registry failed (%s), so the local copy of version %s is used.", problem, version)
    return LoadedModel(Forecaster.load(kept[-1]), version, problem)


def _from_the_registry(workspace: Workspace, params: Params) -> LoadedModel:
    if not (folder := fetch_champion(workspace, params)):
        forecaster = Forecaster.load(workspace.trained_model())
        log.warning("There is no champion of %r yet, so the workspace's own model is used.", params.name)
        return LoadedModel(forecaster, None)
    try:
        forecaster = Forecaster.load(folder)
    except InputError:  # the copy has been damaged since it was checked
        shutil.rmtree(folder)
        forecaster = Forecaster.load(fetch_champion(workspace, params) or folder)
    ModelCache(workspace, params.name).mark_latest(folder)
    log.info("Using version %s of %s.", version_of(folder), params.name)
    return LoadedModel(forecaster, version_of(folder))
