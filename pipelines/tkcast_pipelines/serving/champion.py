"""The model that is served: a local copy of the champion, so that the registry may be down."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.errors import InputError
from tkcast.models.storage import model_hash
from tkcast_pipelines.environment import FAIL_FAST_VARIABLES, set_unless_given
from tkcast_pipelines.failures import PipelineError, first_line
from tkcast_pipelines.serving.messages import Description
from tkcast_pipelines.tracking.model_cache import ModelCache, fetch_champion, version_of
from tkcast_pipelines.workspace.layout import Workspace

log = logging.getLogger(__name__)
CHECK_SECONDS = 1  # so that a promotion or a rollback is served almost at once
RETRY_SECONDS = 5  # a registry that is failing is asked less often
START_SECONDS = 30  # the wait for the registry at the start, if there is a local copy to serve instead


@dataclass(frozen=True)
class ServedModel:
    folder: Path
    params: Params

    @property
    def version(self) -> int | None:
        return version_of(self.folder)


class Champion:
    """Follows the alias and params.yaml. `current` changes in one step, once the workers have loaded the model."""

    current: ServedModel
    description: Description

    def __init__(self, workspace: Workspace, load: Callable[[ServedModel], Description]) -> None:
        self.workspace, self._load, self._params = workspace, load, load_params(workspace.params)
        self._params_text, self._lock = workspace.params.read_bytes(), threading.Lock()
        self._checked = threading.Event()
        self.failure: Exception | None = None
        """Why the last check of the champion failed."""
        self._params_failure: Exception | None = None

    @property
    def problem(self) -> str | None:
        failure = self.failure or self._params_failure
        return first_line(failure) if failure else None

    def start(self) -> None:
        """Start serving the champion, or the copy that was served last if the registry does not answer."""
        set_unless_given(FAIL_FAST_VARIABLES)
        threading.Thread(target=self._follow, daemon=True).start()
        self._checked.wait(START_SECONDS if self._cache.all() else None)
        with self._lock:
            if hasattr(self, "current"):
                return
            self.failure = self.failure or PipelineError("the registry does not answer.")
            if not self._cache.all():
                raise self.failure
            self._serve(self._cache.all()[-1])

    def _follow(self) -> None:
        while True:
            before = self.problem
            self._params_failure, self.failure = _failure_of(self._read_params), _failure_of(self._check)
            if self.problem and not before and (self._checked.is_set() or self._cache.all()):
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
        def check(folder: Path) -> None:
            self._load(ServedModel(folder, self._params))

        if folder := fetch_champion(self.workspace, self._params, check):
            return folder
        if hasattr(self, "current") and self.current.version:
            raise InputError(f"the registry has no champion of {self._params.name!r}")
        own = self.workspace.trained_model()
        return self._cache.keep(f"own-{model_hash(own)}", lambda to: Path(shutil.copytree(own, to / "model")), check)

    def _serve(self, folder: Path) -> None:
        served = ServedModel(folder, self._params)
        self.description, self.current = self._load(served), served
        self._cache.mark_latest(folder)
        name = f"version {served.version} of {self._params.name}" if served.version else "the workspace's own model"
        log.info("Serving %s.", name)

    @property
    def _cache(self) -> ModelCache:
        return ModelCache(self.workspace, self._params.name)


def _failure_of(attempt: Callable[[], None]) -> Exception | None:
    try:
        attempt()
    except Exception as error:
        return error
    return None
