"""The model that is served: a local copy of the champion, so that the registry may be down."""

import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.errors import InputError
from tkcast.model.storage import model_hash
from tkcast_pipelines.environment import set_unless_given
from tkcast_pipelines.failures import PipelineError, first_line
from tkcast_pipelines.serving.messages import Description
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)
CHECK_SECONDS, RETRY_SECONDS, START_SECONDS, COPIES_KEPT = 1, 5, 30, 4
# MLflow's client would try a server that is down for minutes.
IMPATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}


@dataclass(frozen=True)
class Served:
    folder: Path
    """Named by the version, or `own`, and by what tells its content."""
    params: Params

    @property
    def version(self) -> int | None:
        number = self.folder.name.partition("-")[0]
        return int(number) if number.isdigit() else None


class Champion:
    """Follows the alias and params.yaml. `current` changes in one step, once the workers have loaded the model."""

    current: Served
    description: Description

    def __init__(self, workspace: Workspace, load: Callable[[Served], Description]) -> None:
        self.workspace, self._load, self._params = workspace, load, load_params(workspace.params)
        self._params_text, self._lock = workspace.params.read_bytes(), threading.Lock()
        self._checked = threading.Event()
        self.failure: Exception | None = None
        """Of the last check of the champion."""
        self._params_failure: Exception | None = None

    @property
    def problem(self) -> str | None:
        failure = self.failure or self._params_failure
        return first_line(failure) if failure else None

    def start(self) -> None:
        """With the champion; or if the registry does not answer, with the copy that was served last."""
        set_unless_given(IMPATIENCE)
        threading.Thread(target=self._follow, daemon=True).start()
        self._checked.wait(START_SECONDS if self._copies() else None)
        with self._lock:
            if hasattr(self, "current"):
                return
            self.failure = self.failure or PipelineError("the registry does not answer.")
            if not self._copies():
                raise self.failure
            self._serve(self._copies()[-1])

    def _follow(self) -> None:
        while True:
            before = self.problem
            self._params_failure, self.failure = _failure_of(self._read_params), _failure_of(self._check)
            if self.problem and not before and (self._checked.is_set() or self._copies()):
                log.warning("The health is degraded, and forecasts go on as before: %s.", self.problem)
            elif before and not self.problem:
                log.info("The health is ok again.")
            self._checked.set()
            time.sleep(RETRY_SECONDS if self.failure else CHECK_SECONDS)

    def _read_params(self) -> None:
        if (text := self.workspace.params.read_bytes()) != self._params_text:
            self._params, self._params_text = load_params(self.workspace.params), text

    def _check(self) -> None:
        folder = self._fetched()
        with self._lock:
            if not hasattr(self, "current") or self.current.folder != folder:
                self._serve(folder)
            self.current = replace(self.current, params=self._params)

    def _fetched(self) -> Path:
        from tkcast_pipelines.tracking.models import download_model
        from tkcast_pipelines.tracking.registry import find_champion

        if found := find_champion(self.workspace, self._params):
            uri = f"models:/{found.name}/{found.version}"
            return self._copy(f"{found.version}-{found.creation_timestamp}", lambda to: download_model(uri, to))
        # The workspace's own model has passed no gate, so it never takes the place of a champion.
        earlier = [*self._copies(), *([self.current.folder] if hasattr(self, "current") else [])]
        if any(Served(folder, self._params).version for folder in earlier):
            raise InputError(f"the registry has no champion of {self._params.name!r}")
        own = self.workspace.trained_model()
        return self._copy(f"own-{model_hash(own)}", lambda to: Path(shutil.copytree(own, to / "model")))

    def _copy(self, name: str, fetch: Callable[[Path], Path]) -> Path:
        if not (folder := self._home / name).is_dir():
            self._home.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=self._home) as scratch:
                fetched = fetch(Path(scratch))
                # Only a model that loads is kept, since the latest copy is the one to fall back on.
                self._load(Served(fetched, self._params))
                fetched.rename(folder)
        return folder

    def _serve(self, folder: Path) -> None:
        served = Served(folder, self._params)
        self.description, self.current = self._load(served), served
        folder.touch()
        name = f"version {served.version} of {self._params.name}" if served.version else "the workspace's own model"
        log.info("Serving %s.", name)
        for old in self._copies()[:-COPIES_KEPT]:
            shutil.rmtree(old, ignore_errors=True)

    @property
    def _home(self) -> Path:
        return self.workspace.private / "serving" / self._params.name

    def _copies(self) -> list[Path]:
        """The one that was served last comes last."""
        return sorted(self._home.glob("[!.]*"), key=lambda folder: folder.stat().st_mtime_ns)


def _failure_of(attempt: Callable[[], None]) -> Exception | None:
    try:
        attempt()
    except Exception as error:
        return error
    return None
