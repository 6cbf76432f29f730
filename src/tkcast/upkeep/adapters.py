"""The ways in which the loop makes an adapted model. Reproducing one takes the same way again."""

from tkcast.models.fit import adapt_model
from tkcast.models.fitted import FittedModel
from tkcast.upkeep.decision import Decision
from tkcast.upkeep.live_data import LiveData


def adapt_on_all(model: FittedModel, live: LiveData) -> FittedModel:
    panel = live.trusted(model)
    return adapt_model(model, panel, int(panel.end.max()), live.params)


def adapt_on_trial(model: FittedModel, live: LiveData) -> FittedModel:
    """Adapt without the last holdout, on which the result can then be judged."""
    panel = live.trusted(model)
    return adapt_model(model, panel, int(panel.end.max()) - live.cadence(model).holdout, live.params)


def refit_trial(trial: FittedModel, model: FittedModel, live: LiveData) -> FittedModel:
    """Take in the rows that were held back from a trial on `model`."""
    panel = live.trusted(model)
    return adapt_model(trial, panel, int(panel.end.max()), live.params, refit=True)


def refit_shadow(shadow: FittedModel, live: LiveData) -> FittedModel:
    return adapt_model(shadow, live.trusted(shadow), live.end(shadow), live.params, refit=True)


def adapt_again(parent: FittedModel, parent_version: int, first: Decision, live: LiveData) -> FittedModel:
    """Make again the model that `first` was the first decision on. That decision tells which way it was made."""
    live = live.settled(parent)
    if first.action == "shadowing":
        return adapt_on_all(parent, live)
    if first.previous == parent_version:
        return refit_trial(adapt_on_trial(parent, live), parent, live)
    return refit_shadow(parent, live)
