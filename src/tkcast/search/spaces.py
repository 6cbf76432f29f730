"""What each stage of the search may change, in the order in which they run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tkcast.config.params import Params
from tkcast.data.series.panel import Panel
from tkcast.models.recipe import offset_candidates
from tkcast.search.results import as_choice

EMA_SCALES = (
    [0.1, 0.3, 0.5, 0.7, 0.9],
    [0.1, 0.3, 0.5, 0.7, 0.9, 0.99],
    [0.1, 0.5, 0.9],
    [0.05, 0.1, 0.2, 0.4],
    [0.3, 0.6, 0.9],
    [0.02, 0.05, 0.1, 0.3, 0.7],
    [0.2],
)
# Factors to either side of the value in params.yaml. Smoothness matters only by orders of magnitude.
RATE_FACTOR, KAN_RATE_FACTOR, SMOOTHNESS_FACTOR = 4, 5, 100
FIRST_RATE_FACTOR = 3
# Ranges, each widened to hold the value in params.yaml.
WARMUP, DROPOUT, ATTENTION_DROPOUT, SMOOTHNESS = (0.02, 0.3), (0, 0.3), (0.2, 0.4), (0, 0.01)
SMALLEST_GRID, LARGEST_GRID, MOST_SHIFTS = 3, 10, 4


@dataclass(frozen=True)
class SearchStage:
    name: str
    space: dict[str, BaseDistribution]
    """By key of params.yaml. Each range holds the starting value."""
    first: tuple[dict[str, Any], ...] = ()
    """The changes that most often gain. They are tried first, since a stage that gains nothing ends early."""


def search_stages(recipe: Params, training: Panel) -> list[SearchStage]:
    """List the stages, with ranges around the values in params.yaml. No stage moves a key of another."""
    train = recipe.train
    rate = {
        "train.learning_rate": _around(train.learning_rate, RATE_FACTOR),
        "train.warmup": _between(*WARMUP, train.warmup),
    }
    stages = [
        SearchStage("learning rate", rate, ({"train.learning_rate": train.learning_rate / FIRST_RATE_FACTOR},)),
        _time_scales(recipe, training),
        _regularisation(recipe, training),
        _profile_and_loss(recipe, training),
    ]
    return [stage for stage in stages if stage.space]


def _time_scales(recipe: Params, training: Panel) -> SearchStage:
    model = recipe.model
    space: dict[str, BaseDistribution] = {}
    if {"phase", "position"} & set(model.embeddings):
        space["model.offsets"] = _among([model.offsets, *offset_candidates(training, recipe)])
    if "shifted" in model.embeddings:
        space["model.shifts"] = IntDistribution(1, max(MOST_SHIFTS, model.shifts or 1))
        space["model.shift_step"] = _among([model.shift_step, 1, 2, 4, *training.grid.periods[:1]])
    if not space and "ema" in model.embeddings:
        return SearchStage("EMA scales", {"model.ema_alphas": _among([model.ema_alphas, *EMA_SCALES])})
    return SearchStage("offsets", space)


def _regularisation(recipe: Params, training: Panel) -> SearchStage:
    model, train = recipe.model, recipe.train
    on_covariates = model.covariate_layer == "kan" and training.columns.covariates
    if "kan" not in (model.head, model.feed_forward) and not on_covariates:
        dropouts = {
            "model.dropout": _between(*DROPOUT, model.dropout),
            "model.attention_dropout": _between(*ATTENTION_DROPOUT, model.attention_dropout),
        }
        return SearchStage("regularisation", dropouts)
    smoothness = _around(train.kan_smoothness, SMOOTHNESS_FACTOR) if train.kan_smoothness else _between(*SMOOTHNESS, 0)
    grid = IntDistribution(min(SMALLEST_GRID, model.kan_grid), max(LARGEST_GRID, model.kan_grid))
    space = {
        "model.kan_grid": grid,
        "train.kan_smoothness": smoothness,
        "train.kan_rate": _around(train.kan_rate, KAN_RATE_FACTOR),
    }
    return SearchStage("KAN", space)


def _profile_and_loss(recipe: Params, training: Panel) -> SearchStage:
    """Try what the default preset adds to the original designs: without the profile, and without the frequency loss."""
    changes: dict[str, Any] = {}
    if recipe.decompose.profile and recipe.model.far_offsets and training.grid.periods:
        changes["decompose.profile"] = False
    if recipe.train.frequency_loss:
        changes["train.frequency_loss"] = 0.0
    space = {key: _among([recipe.flat()[key], value]) for key, value in changes.items()}
    return SearchStage("profile and loss", space, tuple({key: value} for key, value in changes.items()))


def _around(value: float, factor: float) -> BaseDistribution:
    return FloatDistribution(value / factor, value * factor, log=True)


def _between(low: float, high: float, value: float) -> BaseDistribution:
    return FloatDistribution(min(low, value), max(high, value))


def _among(values: Iterable[object]) -> BaseDistribution:
    return CategoricalDistribution(list(dict.fromkeys(map(as_choice, values))))
