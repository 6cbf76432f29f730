"""Choosing among `tune.lookbacks`, by the validation error of the linear skip alone: a second or two for each."""

import logging

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.data.panel import Panel
from tkcast.data.preparation import Preparation, training_rows
from tkcast.data.split import Split
from tkcast.model.threads import one_thread
from tkcast.training.examples import gather_examples
from tkcast.training.recipe import resolve
from tkcast.training.results import Check, History, StageResult, Trial
from tkcast.training.ridge import ridge_forecast

log = logging.getLogger(__name__)


def search_lookback(panel: Panel, preparation: Preparation, split: Split, params: Params) -> StageResult | None:
    training = training_rows(panel, split.validation)
    first, longest = resolve(params, training).window.lookback, (training.lengths.max() - params.window.lead) // 2
    trials: list[Trial] = []
    for lookback in dict.fromkeys([first, *(length for length in params.tune.lookbacks if length <= longest)]):
        settings = {"window.lookback": lookback}
        recipe = resolve(changed(params, settings | {"model.skip": True}), training)
        examples = gather_examples(panel, preparation, recipe, range(split.validation, split.test))
        if not len(examples.validation[0]) or examples.ridge is None:
            return None
        with one_thread():
            forecast = ridge_forecast(examples.ridge, examples.windows.batch(*examples.validation), recipe.model)
            error = (forecast - examples.windows.labels(*examples.validation, skip_spikes=False)).abs().nanmean().item()
        log.info("look-back %d: validation error %.4f by the linear skip", lookback, error)
        check = Check(step=0, training_loss=None, validation_error=error)
        history = History(checks=[check], planned_steps=0, kept_steps=[0], error=error)
        trials.append(Trial(number=len(trials), settings=settings, history=history))
    return StageResult(name="look-back", trials=trials)
