"""Fits every contender that was entered, and blends them by their forecasts of the validation rows."""

import logging
from dataclasses import dataclass
from functools import partial

from tkcast.config.params import Params
from tkcast.models.attempts import attempt_each
from tkcast.models.blend import Blend
from tkcast.models.contender import Contender
from tkcast.models.contenders import entered_classes
from tkcast.models.examples import Examples
from tkcast.models.trials import Trials, require_any
from tkcast.models.weights import choose_weights

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    contender: Contender
    """A blend, unless only one kind was entered."""
    failures: dict[str, str]
    seconds: dict[str, float]
    """The CPU time of each fit."""


def hold_contest(examples: Examples, params: Params) -> Outcome:
    kinds = entered_classes(params)
    attempts = attempt_each(
        {name: (partial(_fit, kind), kind.adapts) for name, kind in kinds.items()}, examples, params
    )
    fitted = {name: own.contender for name, own in attempts.items() if own.contender}
    failures = {name: own.failure for name, own in attempts.items() if own.failure}
    seconds = {name: attempts[name].seconds for name in fitted}
    trials = Trials.of(examples.windows, examples.validation_origins, params, fitted)
    failures |= trials.failures
    require_any(trials.forecasts, failures)
    if len(kinds) == 1:
        return Outcome(next(iter(fitted.values())), failures, seconds)
    blend = Blend.of({name: fitted[name] for name in trials.forecasts}, choose_weights(trials))
    log.info("Weights: %s.", ", ".join(f"{name} {weight:.2f}" for name, weight in blend.weights.items()))
    return Outcome(blend, failures, seconds)


def _fit(kind: type[Contender], examples: Examples, params: Params) -> Contender | None:
    if not (params.ensemble.contenders or kind.suits(examples)):
        return None
    contender = kind.fit(examples, params)
    # What cannot be saved should be found out now, and not after all the training.
    contender.state()
    return contender
