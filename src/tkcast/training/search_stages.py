"""What each stage of the search may change, in the order in which they run."""

from dataclasses import dataclass

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tkcast.config.params import Params
from tkcast.data.panel import Panel
from tkcast.training.recipe import offset_candidates
from tkcast.training.results import as_choice


@dataclass(frozen=True)
class SearchStage:
    name: str
    space: dict[str, BaseDistribution]
    """By key of params.yaml. Each range holds the starting value."""


def search_stages(recipe: Params, training: Panel) -> list[SearchStage]:
    """Ranges lie around the values in params.yaml. No stage moves a key of another."""
    train, grid = recipe.train, recipe.model.kan_grid
    offsets = dict.fromkeys(map(as_choice, [recipe.model.offsets, *offset_candidates(training)]))
    smoothness = train.kan_smoothness
    return [
        SearchStage(
            "learning rate",
            {
                "train.learning_rate": _around(train.learning_rate, 4),
                "train.warmup": FloatDistribution(min(0.02, train.warmup), max(0.3, train.warmup)),
            },
        ),
        SearchStage("offsets", {"model.offsets": CategoricalDistribution(list(offsets))}),
        SearchStage(
            "KAN",
            {
                "model.kan_grid": IntDistribution(min(3, grid), max(10, grid)),
                "train.kan_smoothness": _around(smoothness, 100) if smoothness else FloatDistribution(0, 0.01),
                "train.kan_rate": _around(train.kan_rate, 5),
            },
        ),
    ]


def _around(value: float, factor: float) -> FloatDistribution:
    return FloatDistribution(value / factor, value * factor, log=True)
