"""The rows on which the search judges a trial: the validation part, or time-series folds where that is short."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tkcast.config.params import Params
from tkcast.data.features.preparation import Preparation
from tkcast.data.features.preparing import Training, prepare
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Split, Stretch, bounds
from tkcast.errors import InputError
from tkcast.models.examples import Examples, gather_examples
from tkcast.models.history import History

# Fewer windows would choose among trials by chance.
FEWEST_VALIDATION_WINDOWS, FOLDS_WHEN_SHORT = 30, 3
# Two seeds differ by about the first share. Two fits differ on a single value by about the second.
SEED_NOISE, VALUE_NOISE = 0.005, 0.4


@dataclass(frozen=True)
class Fold:
    examples: Examples
    gather: Callable[[Params], Examples]
    """Prepares the same rows again, under other settings."""


def gather_folds(panel: Panel, preparation: Preparation, split: Split, recipe: Params) -> list[Fold]:
    """Gather the validation part, then folds that each validate on the stretch before and fit on earlier rows."""
    first = gather_examples(panel, preparation, recipe, split.validation_part).for_networks(recipe.model)
    folds = [Fold(first, partial(_gathered, panel, split.validation_part))]
    wanted = recipe.tune.folds or (1 if count_windows(folds) >= FEWEST_VALIDATION_WINDOWS else FOLDS_WHEN_SHORT)
    if split.own:
        wanted = 1  # series that end apart give windows enough, and share no earlier stretch
    length = max(split.test - split.validation, recipe.window.horizon)
    for end in range(split.validation, split.validation - (wanted - 1) * length, -length):
        if end - length < (split.start + split.validation) / 2:
            break  # it would train on less than half of the rows, and so say little about all of them
        gather = partial(_gathered, panel, range(end - length, end))
        try:
            folds.append(Fold(gather(recipe), gather))
        except InputError:
            break
    return [fold for fold in folds if count_windows([fold])]


def count_windows(folds: list[Fold]) -> int:
    return sum(len(fold.examples.validation[0]) for fold in folds)


def least_gain(folds: list[Fold]) -> float:
    """Return the share by which two trials may differ by chance: from their seeds, and from the values that judge."""
    values = 0
    for examples in (fold.examples for fold in folds):
        (origins, targets), windows = examples.validation, examples.windows
        cells = windows.forecast_rows(origins) * windows.sizes.targets + targets[:, None]
        values += len(np.unique(cells[~np.isnan(windows.actual(origins, targets))]))
    return float(SEED_NOISE + VALUE_NOISE / np.sqrt(max(values, 1)))


def _gathered(panel: Panel, validation: Stretch, recipe: Params) -> Examples:
    preparation = prepare(Training(panel, bounds(validation, panel)[0]), recipe)
    return gather_examples(panel, preparation, recipe, validation).for_networks(recipe.model)


def pooled(histories: list[History]) -> History:
    """Return the first fold's curves, with the mean error of all."""
    return histories[0].model_copy(update={"error": float(np.mean([history.error or 0.0 for history in histories]))})
