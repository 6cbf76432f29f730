"""The stored Optuna study of each stage of a search. A killed search resumes from it, and optuna-dashboard shows it."""

import contextlib
import functools
import logging
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import optuna
import tenacity
from optuna.distributions import BaseDistribution
from optuna.exceptions import StorageInternalError, UpdateFinishedTrialError
from optuna.storages import BaseStorage, InMemoryStorage, RDBStorage
from optuna.trial import TrialState
from sqlalchemy.exc import OperationalError

from tkcast.search.results import Trial

log = logging.getLogger(__name__)
# Long enough for a database to restart.
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Studies:
    """Where a search is stored."""

    url: str = field(repr=False)
    key: str
    """A hash of all that the trials depend on, so that only the same search resumes."""
    title: str = "tkcast"


def _may_pass(error: BaseException) -> bool:
    lasting = "authentication failed|does not exist|no password supplied|disk is full|disk I/O error"
    is_lasting = re.search(lasting, f"{error} {error.__cause__}")
    return isinstance(error, OperationalError | StorageInternalError) and not is_lasting


def _note_wait(state: tenacity.RetryCallState) -> None:
    if state.attempt_number == 1:
        log.warning("The search's database does not answer. Waiting up to %d seconds for it.", PATIENCE_SECONDS)


_across_a_restart = tenacity.retry(
    retry=tenacity.retry_if_exception(_may_pass),
    stop=tenacity.stop_after_delay(PATIENCE_SECONDS),
    wait=tenacity.wait_fixed(1),
    before_sleep=_note_wait,
    reraise=True,
)


class StoredStudy:
    """A trial is stored as running, then as complete or pruned. One that a kill left running is taken up again."""

    def __init__(self, studies: Studies | None, name: str) -> None:
        self._storage, self._id = _open_study(studies, name)
        finished = (trial for trial in self._trials() if "trial" in trial.user_attrs and trial.state.is_finished())
        results = [Trial.model_validate(trial.user_attrs["trial"]) for trial in finished]
        self._results = {trial.number: trial for trial in results}
        self._running: dict[int, int] = {}

    def find(self, number: int, settings: dict[str, Any]) -> Trial | None:
        trial = self._results.get(number)
        return trial if trial and trial.settings == settings else None

    @_across_a_restart
    def start(self, number: int, space: dict[str, BaseDistribution], proposed: dict[str, Any]) -> None:
        left = [
            own for own in self._storage.get_all_trials(self._id, False, [TrialState.RUNNING]) if own.params == proposed
        ]
        if left:
            self._running[number] = self._storage.get_trial_id_from_study_id_trial_number(self._id, left[0].number)
        else:
            trial = optuna.trial.create_trial(state=TrialState.RUNNING, params=proposed, distributions=space)
            trial.datetime_start = datetime.now()
            self._running[number] = self._storage.create_new_trial(self._id, trial)

    @_across_a_restart
    def finish(self, trial: Trial) -> None:
        trial_id = self._running[trial.number]
        # Another clone may run the same search on a shared database.
        with contextlib.suppress(UpdateFinishedTrialError):
            for check in trial.history.checks:
                if check.validation_error is not None:
                    self._storage.set_trial_intermediate_value(trial_id, check.step, check.validation_error)
            self._storage.set_trial_user_attr(trial_id, "trial", trial.model_dump(mode="json"))
            state = TrialState.PRUNED if trial.history.pruned else TrialState.COMPLETE
            self._storage.set_trial_state_values(trial_id, state, [trial.error])

    @_across_a_restart
    def _trials(self) -> list[optuna.trial.FrozenTrial]:
        return self._storage.get_all_trials(self._id, deepcopy=False)


@functools.cache
def open_database(url: str) -> RDBStorage:
    return RDBStorage(url, engine_kwargs={"pool_pre_ping": True})


@_across_a_restart
def _open_study(studies: Studies | None, name: str) -> tuple[BaseStorage, int]:
    storage = open_database(studies.url) if studies else InMemoryStorage()
    name = f"{studies.title}: {name}" if studies else name
    optuna.create_study(storage=storage, study_name=name, direction="minimize", load_if_exists=True)
    return storage, storage.get_study_id_from_name(name)
