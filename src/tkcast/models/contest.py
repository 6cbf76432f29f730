"""Fits every contender that was entered, and blends them by their forecasts of the validation rows."""

import logging
from dataclasses import dataclass

from tkcast.config.params import Params
from tkcast.models.blend import Blend
from tkcast.models.contender import Contender
from tkcast.models.contenders import entered_classes
from tkcast.models.examples import Examples
from tkcast.models.threads import one_thread
from tkcast.models.trials import Trials, left_out, require_any
from tkcast.models.weights import choose_weights
from tkcast.processes import cpu_seconds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    contender: Contender
    """A blend, unless only one kind was entered."""
    failures: dict[str, str]
    seconds: dict[str, float]
    """The CPU time of each fit."""


def hold_contest(examples: Examples, params: Params) -> Outcome:
    kinds, fitted, seconds = entered_classes(params), {}, {}
    failures: dict[str, str] = {}
    for name, kind in kinds.items():
        with left_out(name, failures, essential=kind.adapts), one_thread():
            if params.ensemble.contenders or kind.suits(examples):
                started = cpu_seconds()
                contender = kind.fit(examples, params)
                # What cannot be saved should be found out now, and not after all the training.
                contender.state()
                fitted[name], seconds[name] = contender, cpu_seconds() - started
    trials = Trials.of(examples.windows, examples.validation_origins, params, fitted)
    failures |= trials.failures
    require_any(trials.forecasts, failures)
    if len(kinds) == 1:
        return Outcome(next(iter(fitted.values())), failures, seconds)
    blend = Blend.of({name: fitted[name] for name in trials.forecasts}, choose_weights(trials))
    log.info("Weights: %s.", ", ".join(f"{name} {weight:.2f}" for name, weight in blend.weights.items()))
    return Outcome(blend, failures, seconds)
