"""The Optuna journal that keeps finished trials across a killed search."""

from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from tkcast.training.results import Trial


class TrialRecord:
    """Only finished trials are written, so a kill leaves none marked as running."""

    def __init__(self, journal: Path | None, study_name: str) -> None:
        storage = JournalStorage(_open_journal(journal)) if journal else None
        self._study = optuna.create_study(storage=storage, study_name=study_name, load_if_exists=True)
        stored = (Trial.model_validate(trial.user_attrs["trial"]) for trial in self._study.trials)
        self._trials = {trial.number: trial for trial in stored}

    def find(self, number: int, settings: dict[str, Any]) -> Trial | None:
        trial = self._trials.get(number)
        return trial if trial and trial.settings == settings else None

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


def _open_journal(path: Path) -> JournalFileBackend:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab+") as journal:
        # A kill in the middle of a write leaves half a line, which would spoil the next one.
        journal.seek(0)
        journal.truncate(journal.read().rfind(b"\n") + 1)
    return JournalFileBackend(str(path), lock_obj=_NoLock())  # type: ignore[arg-type]
