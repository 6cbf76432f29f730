"""The two models of a run: the evaluated one, and the same recipe refitted through the latest row."""

from collections.abc import Sequence

import numpy as np

from tkcast.config.params import Params
from tkcast.data.features.preparation import Preparation, prepare
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Split, training_rows
from tkcast.models.examples import Examples, gather_examples
from tkcast.models.fitted import FittedModel
from tkcast.models.history import History
from tkcast.models.interval_fit import with_intervals
from tkcast.models.timetk.training.loop import Job
from tkcast.models.timetk.training.workers import run_jobs


def fit_evaluated(
    panel: Panel, preparation: Preparation, split: Split, recipe: Params
) -> tuple[FittedModel, list[History]]:
    examples = gather_examples(panel, preparation, recipe, split.validation_part)
    model, histories = _fit(examples, preparation, split, recipe, [None] * recipe.train.members)
    return with_intervals(model, examples), histories


def fit_deployed(
    panel: Panel, evaluated: FittedModel, histories: Sequence[History], until: int | None = None
) -> FittedModel:
    """Each network trains for as long as its evaluated twin did best with, on every row or those before `until`."""
    split, recipe, until = evaluated.split, evaluated.params, until or evaluated.split.end
    preparation = prepare(training_rows(panel, until), recipe)
    # A column that the evaluated model dropped has never been scored, and users were told that it is not needed.
    encoding = preparation.encoding.without(evaluated.preparation.encoding.dropped)
    preparation = preparation.model_copy(update={"encoding": encoding})
    examples = gather_examples(panel, preparation, recipe, range(until, until))
    model = _fit(examples, preparation, split, recipe, histories)[0]
    return with_intervals(model, examples, evaluated.calibration) if evaluated.intervals else model


def member_seed(seed: int, member: int) -> int:
    return int(np.random.SeedSequence([seed, member]).generate_state(1)[0])


def _fit(
    examples: Examples,
    preparation: Preparation,
    split: Split,
    recipe: Params,
    repeats: Sequence[History | None],
) -> tuple[FittedModel, list[History]]:
    jobs = [
        Job(recipe, member_seed(recipe.seed, member), f"network {member + 1} of {len(repeats)}", repeat)
        for member, repeat in enumerate(repeats)
    ]
    outcomes = sorted(run_jobs(examples, jobs), key=lambda outcome: outcome[0])
    model = FittedModel(recipe, preparation, split, [network for _, network, _ in outcomes])
    return model, [history for _, _, history in outcomes]
