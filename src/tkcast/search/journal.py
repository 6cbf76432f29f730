"""The Optuna studies that keep finished trials across a killed search: in a journal file, or in a database."""

import functools
import logging
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import optuna
import tenacity
from optuna.distributions import BaseDistribution
from optuna.exceptions import StorageInternalError
from optuna.storages import JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState
from sqlalchemy.exc import OperationalError

from tkcast.search.results import Trial

log = logging.getLogger(__name__)
# Long enough for a database to restart.
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class SharedStudies:
    url: str = field(repr=False)
    name: str
    """What this search's studies begin with, among all those in the database."""


Journal = Path | SharedStudies | None


def _may_pass(error: BaseException) -> bool:
    lasting = re.search("authentication failed|does not exist|no password supplied", f"{error} {error.__cause__}")
    return isinstance(error, OperationalError | StorageInternalError) and not lasting


def _note_wait(state: tenacity.RetryCallState) -> None:
    if state.attempt_number == 1:
        log.warning("The search's database does not answer. Waiting up to %d seconds for it.", PATIENCE_SECONDS)


# A trial that is stored twice by this does no harm: they are known by their numbers.
_across_a_restart = tenacity.retry(
    retry=tenacity.retry_if_exception(_may_pass),
    stop=tenacity.stop_after_delay(PATIENCE_SECONDS),
    wait=tenacity.wait_fixed(1),
    before_sleep=_note_wait,
    reraise=True,
)


class TrialRecord:
    """Only finished trials are written, so a kill leaves none marked as running."""

    def __init__(self, journal: Journal, study_name: str) -> None:
        self._study, stored = _open_study(journal, study_name)
        self._trials = {trial.number: trial for trial in stored}

    def find(self, number: int, settings: dict[str, Any]) -> Trial | None:
        trial = self._trials.get(number)
        return trial if trial and trial.settings == settings else None

    @_across_a_restart
    def add(self, trial: Trial, space: dict[str, BaseDistribution], proposed: dict[str, Any]) -> None:
        checks = trial.history.checks
        self._study.add_trial(
            optuna.trial.create_trial(
                state=TrialState.PRUNED if trial.history.pruned else TrialState.COMPLETE,
                value=trial.error,
                params=proposed,
                distributions=space,
                intermediate_values={c.step: c.validation_error for c in checks if c.validation_error is not None},
                user_attrs={"trial": trial.model_dump(mode="json")},
            )
        )


class _NoLock:
    """A journal has one writer, and Optuna's lock file would outlive a killed one."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


@_across_a_restart
def _open_study(journal: Journal, name: str) -> tuple[optuna.Study, list[Trial]]:
    storage: RDBStorage | JournalStorage | None
    if isinstance(journal, SharedStudies):
        storage, name = _open_database(journal.url), f"{journal.name} {name}"
    else:
        storage = JournalStorage(_open_journal(journal)) if journal else None
    study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
    return study, [Trial.model_validate(trial.user_attrs["trial"]) for trial in study.trials]


@functools.cache
def _open_database(url: str) -> RDBStorage:
    return RDBStorage(url, engine_kwargs={"pool_pre_ping": True})


def _open_journal(path: Path) -> JournalFileBackend:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab+") as journal:
        # A kill in the middle of a write leaves half a line, which would spoil the next one.
        journal.seek(0)
        journal.truncate(journal.read().rfind(b"\n") + 1)
    return JournalFileBackend(str(path), lock_obj=_NoLock())  # type: ignore[arg-type]
