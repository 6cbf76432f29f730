"""The rows on which the search judges a trial: the validation part, or time-series folds where that is short."""

import numpy as np

from tkcast.config.params import Params
from tkcast.data.features.preparation import Preparation, prepare
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Split, training_rows
from tkcast.errors import InputError
from tkcast.models.examples import Examples, gather_examples
from tkcast.models.history import History

# Fewer windows would choose among trials by chance.
FEWEST_VALIDATION_WINDOWS, FOLDS_WHEN_SHORT = 30, 3


def gather_folds(panel: Panel, preparation: Preparation, split: Split, recipe: Params) -> list[Examples]:
    """Gather the validation part, then folds that each validate on the stretch before and fit on earlier rows."""
    folds = [gather_examples(panel, preparation, recipe, split.validation_part)]
    wanted = recipe.tune.folds or (1 if count_windows(folds) >= FEWEST_VALIDATION_WINDOWS else FOLDS_WHEN_SHORT)
    if split.own:
        wanted = 1  # series that end apart give windows enough, and share no earlier stretch
    length = max(split.test - split.validation, recipe.window.horizon)
    for end in range(split.validation, split.validation - (wanted - 1) * length, -length):
        if end - length < (split.start + split.validation) / 2:
            break  # it would train on less than half of the rows, and so say little about all of them
        try:
            earlier = prepare(training_rows(panel, end - length), recipe)
            folds.append(gather_examples(panel, earlier, recipe, range(end - length, end)))
        except InputError:
            break
    return [fold.with_ridge(recipe.model) for fold in folds if count_windows([fold])]


def count_windows(folds: list[Examples]) -> int:
    return sum(len(fold.validation[0]) for fold in folds)


def pooled(histories: list[History]) -> History:
    """Return the first fold's curves, with the mean error of all."""
    return histories[0].model_copy(update={"error": float(np.mean([history.error or 0.0 for history in histories]))})
