"""The stages `tune`, `train` and `refit`."""

from dataclasses import replace
from functools import partial

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.data.dataset import split_panel
from tkcast.data.features.preparing import Training, prepare
from tkcast.data.series.partitions import sampled
from tkcast.data.time_grid.local_days import with_lead
from tkcast.evaluation.leaderboard import with_leaderboard
from tkcast.models.contenders import entered_classes
from tkcast.models.fit import fit_deployed, fit_evaluated
from tkcast.models.recipe import resolve
from tkcast.stages.state import FitState


def tune(state: FitState, params: Params) -> None:
    """Search the settings on the validation rows."""
    # Loading a model to predict with it should not pay for importing Optuna.
    from tkcast.search.staged import search

    entered_classes(params)  # a mistyped class should not wait for the search
    # Only now is the window known, and so whether the rows are enough for it.
    split, params = split_panel(state.panel, params), with_lead(params, state.panel.grid)
    sample = sampled(state.panel)
    state.search = state.run_search(
        partial(search, sample, state.preparation.among(sample.series), split, params), params
    )
    state.winners = state.search.winners


def train(state: FitState, params: Params) -> None:
    """Fit the evaluated model, which sees no test row."""
    recipe = changed(with_lead(params, state.panel.grid), state.winners)
    training = Training(state.panel, state.split.training_end(state.panel))
    # The search may have found another decomposition better than that of the stage `decompose`.
    preparation = state.preparation if recipe.decompose == params.decompose else prepare(training, recipe)
    state.evaluated = fit_evaluated(state.panel, preparation, state.split, resolve(recipe, training.sample))


def refit(state: FitState, params: Params) -> None:
    """Score each contender, then fit the same recipe through the latest row, as the deployed model."""
    recipe = changed(state.evaluated.params, {"intervals": params.intervals.model_dump()})
    evaluated = with_leaderboard(replace(state.evaluated, params=recipe), state.panel)
    state.models = {"evaluated": evaluated, "deployed": fit_deployed(state.panel, evaluated)}
