"""The stages `validate`, `clean`, `decompose` and `scale`.

They keep what they fit, and no cleaned table: each window is repaired and scaled as of its own origin.
"""

import logging

from tkcast.config.params import Params
from tkcast.data.dataset import with_roles_only
from tkcast.data.features.preparing import Training, clean_step, decompose_step, scale_step
from tkcast.data.inspection import describe_cleaning, inspect
from tkcast.data.quality.validation.rules import TABLE_RULES, USABLE, findings, require, summarise_columns
from tkcast.data.series.split import check_split
from tkcast.stages.state import FitState

log = logging.getLogger(__name__)


def validate(state: FitState, params: Params) -> None:
    """Put the rows to the built-in rules and the user's own."""
    table, rules = with_roles_only(state.parsed), params.validate.rules
    if state.keeps_reports or rules:
        from tkcast.data.quality.validation.suite import run_suite

        outcome = run_suite(list(findings(TABLE_RULES, table)), rules, state.parsed)
        state.validation = outcome.report() | {"columns": summarise_columns(table).to_dict("records")}
        outcome.enforce()
        log.info("%d of %d expectations hold.", len(outcome.results) - len(outcome.broken), len(outcome.results))
    else:
        require(USABLE, table)
    state.table = table


def clean(state: FitState, params: Params) -> None:
    """Put the rows on a grid, split them, and learn what counts as a fault or a spike."""
    found = inspect(state.table, params)
    check_split(found.split, found.panel, params.split)
    state.panel, state.split, state.cleaning = found.panel, found.split, found.facts
    state.cleaner = clean_step(_training(state), params.clean)
    log.info("%s.", describe_cleaning(found.facts).capitalize())


def decompose(state: FitState, params: Params) -> None:
    """Fit the seasonal profile, and set the trend's moving average."""
    state.decomposition = decompose_step(_training(state), state.cleaner, params.decompose)


def scale(state: FitState, params: Params) -> None:
    """Fit the scales of targets and covariates."""
    state.preparation = scale_step(_training(state), state.cleaner, state.decomposition, params.scale)
    for name, reason in state.preparation.encoding.dropped.items():
        log.warning("Column %r is dropped: it is %s in the training rows.", name, reason)


def _training(state: FitState) -> Training:
    return Training(state.panel, state.split.training_end(state.panel))
