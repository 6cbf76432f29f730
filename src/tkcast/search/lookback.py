"""Choosing among `tune.lookbacks` by the error of the linear skip alone: a few seconds for each.

The validation part is one season, and may favour a length by chance. So it is one of five folds, with the training
rows as the other four.
"""

import logging

import numpy as np

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.data.features.preparation import Preparation
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Split, bounds
from tkcast.models.history import Check, History
from tkcast.models.linear.ridge import held_out_error
from tkcast.models.recipe import resolve
from tkcast.models.threads import one_thread
from tkcast.search.results import StageResult, Trial

log = logging.getLogger(__name__)


def search_lookback(panel: Panel, preparation: Preparation, split: Split, params: Params) -> StageResult | None:
    training = split.training_rows(panel)
    first, longest = resolve(params, training).window.lookback, (training.lengths.max() - params.window.lead) // 2
    assert first is not None
    lengths = list(dict.fromkeys([first, *(length for length in params.tune.lookbacks if length <= longest)]))
    panel = panel.before(bounds(split.test_part, panel)[0]).only(np.isin(panel.series, preparation.series))

    def windows_of(lookback: int) -> Windows:
        return Windows(panel, preparation, changed(params, {"window.lookback": lookback}))

    # Every length is scored on the same origins: those that the longest can use.
    widest = windows_of(max(lengths))
    origins = widest.training_origins()
    if not len(origins):
        return None
    series, positions = widest.panel.series_of_row[origins], widest.panel.positions[origins]
    trials: list[Trial] = []
    for lookback in lengths:
        windows = windows_of(lookback)
        with one_thread():
            error = held_out_error(windows, windows.panel.rows(series, positions), params.model)
        log.info("look-back %d: held-out squared error %.4f by the linear skip", lookback, error)
        check = Check(step=0, training_loss=None, validation_error=error)
        history = History(checks=[check], planned_steps=0, kept_steps=[0], error=error)
        trials.append(Trial(number=len(trials), settings={"window.lookback": lookback}, history=history))
    return StageResult(name="look-back", trials=trials)
