"""Fits the evaluated model, refits it through the latest row as the deployed one, and adapts that."""

from dataclasses import replace

import numpy as np

from tkcast.config.params import AdaptParams, Params
from tkcast.data.features.preparation import Preparation
from tkcast.data.features.preparing import Training, prepare
from tkcast.data.series.panel import Panel, drop_empty_series
from tkcast.data.series.partitions import sampled
from tkcast.data.series.split import Split
from tkcast.models.blend import as_blend
from tkcast.models.contest import hold_contest
from tkcast.models.examples import gather_examples
from tkcast.models.fitted import FittedModel
from tkcast.models.interval_fit import calibrated, with_intervals
from tkcast.models.leaderboard import Leaderboard
from tkcast.models.threads import one_thread


def fit_evaluated(panel: Panel, preparation: Preparation, split: Split, recipe: Params) -> FittedModel:
    """Fit on the training rows, and calibrate the bands on the validation rows."""
    examples = gather_examples(panel, preparation := preparation.remembering(panel), recipe, split.validation_part)
    outcome = hold_contest(examples, recipe)
    board = Leaderboard(failures=outcome.failures)
    model = FittedModel(recipe, preparation, split, outcome.contender, leaderboard=board, fit_seconds=outcome.seconds)
    return with_intervals(model, examples)


def fit_deployed(panel: Panel, evaluated: FittedModel, until: int | None = None) -> FittedModel:
    """Refit the evaluated model on every row, or on those before position `until`."""
    split, recipe, until = evaluated.split, evaluated.params, until or evaluated.split.end
    preparation = prepare(Training(panel, until), recipe)
    # A column that the evaluated model dropped has never been scored, and users were told that it is not needed.
    encoding = preparation.encoding.without(evaluated.preparation.encoding.dropped)
    preparation = preparation.model_copy(update={"encoding": encoding, "summed": evaluated.preparation.summed})
    preparation = preparation.remembering(panel)
    examples = gather_examples(panel, preparation, recipe, range(until, until))
    with one_thread():
        contender = evaluated.contender.refit(examples, recipe)
    model = FittedModel(
        recipe, preparation, split, contender, leaderboard=Leaderboard(failures=as_blend(contender).failures)
    )
    if not evaluated.intervals:
        return model
    # The test rows are new to the evaluated model too, and no score is taken of this one.
    unseen = gather_examples(panel, evaluated.preparation, recipe, split.held_out_part)
    return with_intervals(model, examples, calibrated(evaluated, unseen))


def adapt_model(
    model: FittedModel, panel: Panel, until: int, params: AdaptParams, *, refit: bool = False
) -> FittedModel:
    """Return a copy that is fine-tuned on the rows before position `until`.

    A `refit` only takes in the rows that were held back from a trial.
    """
    panel = drop_empty_series(sampled(panel).before(until))[0]
    windows, recipe = (
        model.windows(panel, np.full(len(panel.series), until)),
        model.params.model_copy(update={"adapt": params}),
    )
    with one_thread():
        return replace(model, contender=model.contender.adapt(windows, until, recipe, refit=refit))
