"""The staged search. Each stage starts from the last one's winner, so none can end worse than it began.

Trials are proposed in fixed, seeded batches and pruned only against earlier batches. A search is therefore
the same on any number of cores, and resumes by replaying itself with the results that it already has.
"""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import optuna

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.data.features.preparation import Preparation
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Split
from tkcast.models.examples import Examples
from tkcast.models.history import History
from tkcast.models.recipe import resolve
from tkcast.models.timetk.training.loop import Job, member_seed
from tkcast.models.timetk.training.workers import run_jobs
from tkcast.search.folds import FEWEST_VALIDATION_WINDOWS, Fold, count_windows, gather_folds, least_gain, pooled
from tkcast.search.lookback import search_lookback
from tkcast.search.results import SearchResult, StageResult, Trial, as_choice, describe_settings
from tkcast.search.spaces import SearchStage, search_stages
from tkcast.search.studies import StoredStudy, Studies
from tkcast.search.watcher import Watcher

log = logging.getLogger(__name__)
# Early errors say little, and a trial within the margin may yet win.
PRUNE_FROM_SHARE, PRUNE_MARGIN = 0.4, 1.02
# After this many repeats, the space is taken to be used up.
DRAWS_FOR_A_NEW_TRIAL = 30
# Optuna's default of 10 would leave a short stage wholly random.
RANDOM_TRIALS = 4


RunTrials = Callable[[Examples, Sequence[Job]], Iterator[tuple[int, History]]]
"""Trains each job, wherever it likes, and yields its index and history as it finishes."""


def run_here(examples: Examples, jobs: Sequence[Job]) -> Iterator[tuple[int, History]]:
    return ((index, history) for index, _, history in run_jobs(examples, jobs))


def search(
    panel: Panel,
    preparation: Preparation,
    split: Split,
    params: Params,
    run: RunTrials = run_here,
    *,
    studies: Studies | None = None,
    watcher: Watcher | None = None,
) -> SearchResult:
    """Run the staged search. It resumes from whatever `studies` hold under their key."""
    if not params.tune.enabled:
        return SearchResult(skipped="tune.enabled is false")
    if not params.ensemble.has_timetk:
        return SearchResult(skipped="only timetk has settings to search")
    training, watcher = split.training_rows(panel), watcher or Watcher()
    lookback = search_lookback(panel, preparation, split, params) if params.tune.lookbacks else None
    if lookback:
        watcher.stage_finished(lookback)
        params = changed(params, lookback.winner.settings)
    # Trials run side by side, which gains more than spreading each over several devices.
    recipe = changed(resolve(params, training), {"train.steps": params.tune.steps, "train.processes": 1})
    folds = gather_folds(panel, preparation, split, recipe)
    if (windows := count_windows(folds)) < FEWEST_VALIDATION_WINDOWS:
        reason = f"it needs {FEWEST_VALIDATION_WINDOWS} validation windows and there are {windows}"
        log.warning("The search is skipped: %s.", reason)
        return SearchResult(skipped=reason)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    results: list[StageResult] = []
    for stage in search_stages(recipe, training):
        incumbent = results[-1].winner.history if results else None
        # More trials may change an earlier winner, and with it what each later trial means.
        unused = {"train": {"members", "member_gain"}, "tune": {"trials", "patience"}}
        start = hashlib.sha256(f"{studies and studies.key}{recipe.model_dump_json(exclude=unused)}".encode())
        record = StoredStudy(studies, f"{stage.name} ({start.hexdigest()[:12]})")
        results.append(_StageSearch(stage, recipe, folds, record, run, watcher).run(incumbent))
        watcher.stage_finished(results[-1])
        before, recipe = recipe, changed(recipe, results[-1].winner.settings)
        if before.decompose != recipe.decompose:
            folds = [replace(fold, examples=fold.gather(recipe)) for fold in folds]
    return SearchResult(stages=(lookback, *results) if lookback else tuple(results))


@dataclass(frozen=True)
class _Proposal:
    number: int
    asked: optuna.Trial
    settings: dict[str, Any]


class _StageSearch:
    def __init__(
        self,
        stage: SearchStage,
        recipe: Params,
        folds: list[Fold],
        record: StoredStudy,
        run: RunTrials,
        watcher: Watcher,
    ) -> None:
        self.stage, self.recipe, self.folds, self.record, self._run = stage, recipe, folds, record, run
        self.watcher = watcher
        # The sampler gets a study of its own, which holds only what a fresh search would know at this point.
        self.study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=recipe.seed, n_startup_trials=RANDOM_TRIALS)
        )
        self.study.enqueue_trial({key: as_choice(recipe.flat()[key]) for key in stage.space})
        for settings in stage.first:
            self.study.enqueue_trial({key: as_choice((recipe.flat() | settings)[key]) for key in stage.space})
        self.least_gain = least_gain(folds)
        self.proposals: list[_Proposal] = []
        self.trials: list[Trial] = []

    def run(self, incumbent: History | None) -> StageResult:
        tune = self.recipe.tune
        if incumbent:
            self._run_batch(self._propose(1), known=incumbent)
        remaining = tune.trials if incumbent else max(tune.trials, 2)
        idle = 0
        while remaining and idle < tune.patience and (batch := self._propose(min(tune.batch, remaining))):
            self._run_batch(batch)
            remaining -= len(batch)
            # A batch of the incumbent alone has tried nothing.
            idle = 0 if self._result().winner.number >= max(batch[0].number, 1) else idle + (batch[-1].number > 0)
        return self._result()

    def _result(self) -> StageResult:
        return StageResult(name=self.stage.name, trials=self.trials, least_gain=self.least_gain)

    def _propose(self, count: int) -> list[_Proposal]:
        """Propose `count` new trials, or fewer once a small space has run out of settings."""
        first = len(self.proposals)
        for _ in range(DRAWS_FOR_A_NEW_TRIAL * count):
            if len(self.proposals) - first == count:
                break
            asked = self.study.ask(self.stage.space)
            values = changed(self.recipe, asked.params).flat()
            settings = {key: values[key] for key in self.stage.space}
            if any(settings == earlier.settings for earlier in self.proposals):
                self.study.tell(asked, state=optuna.trial.TrialState.FAIL)
                self._suggest_untried()
            else:
                self.proposals.append(_Proposal(len(self.proposals), asked, settings))
        return self.proposals[first:]

    def _suggest_untried(self) -> None:
        """Queue a choice that is untried. Left to itself, the sampler keeps returning to the best of a few."""
        for key, distribution in self.stage.space.items():
            tried = [proposal.asked.params[key] for proposal in self.proposals]
            untried = [choice for choice in getattr(distribution, "choices", ()) if choice not in tried]
            if untried:
                self.study.enqueue_trial({key: untried[0]})

    def _run_batch(self, batch: list[_Proposal], known: History | None = None) -> None:
        finished = {p.number: trial for p in batch if (trial := self.record.find(p.number, p.settings))}
        pending = [proposal for proposal in batch if proposal.number not in finished]
        seed, bounds = member_seed(self.recipe.seed, 0), self._pruning_bounds()
        jobs = [Job(changed(self.recipe, proposal.settings), seed, prune_above=bounds) for proposal in pending]
        for trial in finished.values():
            self._report(trial, "from the study")
        for proposal in pending:
            self.record.start(proposal.number, self.stage.space, proposal.asked.params)
            self.watcher.trial_started(self.stage.name, proposal.number, proposal.settings)
        for index, history in [(i, known) for i in range(len(pending))] if known else self._outcomes(jobs):
            proposal = pending[index]
            finished[proposal.number] = trial = Trial(
                number=proposal.number, settings=proposal.settings, history=history
            )
            self.record.finish(trial)
            self._report(trial, "pruned" if history.pruned else "incumbent" if proposal.number == 0 else "")
        for proposal in batch:
            self.trials.append(trial := finished[proposal.number])
            if trial.history.pruned:
                proposal.asked.report(trial.error, trial.history.checks[-1].step)
                self.study.tell(proposal.asked, state=optuna.trial.TrialState.PRUNED)
            else:
                self.study.tell(proposal.asked, trial.error)

    def _outcomes(self, jobs: list[Job]) -> Iterator[tuple[int, History]]:
        def on(fold: Fold) -> Iterator[tuple[int, History]]:
            return self._run(
                fold.examples, [replace(job, gather=fold.gather if self._moves_windows(job) else None) for job in jobs]
            )

        if len(self.folds) == 1:
            return on(self.folds[0])
        # One fold's curve says too little to prune by.
        jobs = [replace(job, prune_above={}) for job in jobs]
        by_fold = [dict(on(fold)) for fold in self.folds]
        return ((index, pooled([histories[index] for histories in by_fold])) for index in range(len(jobs)))

    def _moves_windows(self, job: Job) -> bool:
        return job.params.decompose != self.recipe.decompose

    def _pruning_bounds(self) -> dict[int, float]:
        """Set each later check's bound a little above the median of the best errors that earlier trials had by then."""
        reached: dict[int, list[float]] = {}
        for history in (trial.history for trial in self.trials):
            errors = np.minimum.accumulate([check.validation_error or 0.0 for check in history.checks])
            for check, error in zip(history.checks, errors, strict=True):
                if PRUNE_FROM_SHARE <= check.step / history.planned_steps < 1:
                    reached.setdefault(check.step, []).append(error)
        return {step: PRUNE_MARGIN * float(np.median(errors)) for step, errors in reached.items()}

    def _report(self, trial: Trial, remark: str) -> None:
        self.watcher.trial_finished(self.stage.name, trial)
        log.info(
            "%s, trial %d: validation error %.4f with %s%s",
            self.stage.name,
            trial.number,
            trial.error,
            describe_settings(trial.settings),
            f" ({remark})" if remark else "",
        )
