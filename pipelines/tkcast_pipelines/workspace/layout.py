"""Where things lie in a workspace."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote

from filelock import FileLock, Timeout

from tkcast.errors import InputError
from tkcast_pipelines.environment import OPTUNA_VARIABLE, with_variables
from tkcast_pipelines.workspace.recovery import recover

log = logging.getLogger(__name__)
RAW = Path("data/raw")
HOLDER_VARIABLE = "TKCAST_WRITING"
"""Names the workspace whose lock this process holds, or its parent does, as for the command of a user's stage."""


@dataclass(frozen=True)
class Workspace:
    root: Path

    def __post_init__(self) -> None:
        # For the user's own contenders. It comes last, so that no file there can stand in for a library.
        if str(self.root) not in sys.path:
            sys.path.append(str(self.root))

    @classmethod
    def around(cls, folder: Path) -> Self:
        """Find the workspace that `folder` is, or lies within."""
        folder = folder.resolve()
        for root in (folder, *folder.parents):
            if (root / "params.yaml").is_file() and (root / ".dvc").is_dir():
                return cls(root)
        raise InputError(f"{folder} is not in a workspace. Go to one with `cd`, or make one with `tkcast init`.")

    @property
    def home(self) -> Path:
        """Locate the folder whose records last. `dvc exp run --temp` runs stages in a copy, and says where that is."""
        return Path(os.environ["DVC_ROOT"]) if "DVC_EXP_NAME" in os.environ and "DVC_ROOT" in os.environ else self.root

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def raw(self) -> Path:
        return self.root / RAW

    @property
    def raw_pointer(self) -> Path:
        return self.raw.with_suffix(".dvc")

    @property
    def static(self) -> Path:
        """Tables of static columns."""
        return self.raw / "static"

    @property
    def ingested(self) -> Path:
        return self.raw / "ingested"

    @property
    def inbox(self) -> Path:
        return self.root / "data" / "inbox"

    @property
    def set_aside(self) -> Path:
        return self.root / "data" / "set_aside"

    @property
    def outbox(self) -> Path:
        return self.root / "outbox"

    @property
    def forecast_log(self) -> Path:
        return self.root / "forecasts.db"

    @property
    def model(self) -> Path:
        return self.root / "model"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def page(self) -> Path:
        """Locate the content of the last run's report."""
        return self.outputs("evaluate") / "page.json"

    @property
    def scores(self) -> Path:
        """Locate every metric of the last run."""
        return self.outputs("evaluate") / "scores.json"

    @property
    def overrides(self) -> Path:
        """Locate the settings in which the last run differed from params.yaml."""
        return self.reports / "overrides.json"

    @property
    def start_mark(self) -> Path:
        """Locate the file that is touched when a run begins."""
        return self.private / "started"

    @property
    def private(self) -> Path:
        """Locate the state that neither git nor DVC keeps: the lock, Optuna's studies and Prefect's database."""
        return self.root / ".tkcast"

    @property
    def up_lock(self) -> FileLock:
        """Return the lock that `tkcast up` holds while it runs. Its Prefect's address is then in `up_profile`."""
        return FileLock(self.private / "up.lock")

    @property
    def up_profile(self) -> Path:
        return self.private / "prefect" / "profiles.toml"

    @property
    def command_lock(self) -> Path:
        """Locate the lock that is held for as long as the command of a user's own stage lives."""
        return self.private / "command.lock"

    @property
    def source_seen(self) -> Path:
        return self.private / "source.json"

    @property
    def mlflow_address(self) -> Path:
        """Locate the file that holds the address of the MLflow UI while `tkcast up` runs."""
        return self.private / "mlflow-address"

    def studies_url(self) -> str:
        (folder := self.home / self.private.name).mkdir(exist_ok=True)
        return os.environ.get(OPTUNA_VARIABLE) or sqlite_url(folder / "optuna.db")

    def trained_model(self) -> Path:
        if not self.model.is_dir():
            raise InputError(f"{self.root} has no model yet. Train one with `tkcast run`.")
        return self.model

    def outputs(self, stage: str) -> Path:
        return self.root / "stages" / stage

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the lock that admits one writer at a time.

        The system frees it if its holder is killed, and the next holder tidies up. Its holder may ask for it again.
        """
        if os.environ.get(HOLDER_VARIABLE) == str(self.root):
            yield
            return
        self.private.mkdir(exist_ok=True)
        lock = FileLock(self.private / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.info("Waiting for another tkcast command in this workspace.")
            lock.acquire()
        unfinished = self.private / "writing"
        try:
            if unfinished.exists():
                with FileLock(self.command_lock):
                    recover(self.root)
            unfinished.touch()
            with with_variables({HOLDER_VARIABLE: str(self.root)}):
                yield
            unfinished.unlink()
        except InputError:
            unfinished.unlink(missing_ok=True)
            raise
        finally:
            lock.release()


def sqlite_url(database: Path) -> str:
    return f"sqlite:///{quote(str(database))}"
