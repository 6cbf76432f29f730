"""The settings left on `auto`, worked out from the rate and the length of the training rows."""

import math

import numpy as np

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.data.features.periods import autocorrelation_peaks
from tkcast.data.features.window_length import choose_history, choose_lookback
from tkcast.data.quality.clean import without_faults
from tkcast.data.series.panel import Panel

# Attention's cost grows with the square of the tokens. A short look-back gets half as many.
TOKENS, MOST_TOKENS = 8, 12
SHORT_OFFSETS = (2, 4, 8)
# From this many rows on there is data for twice as many shifted tables.
MANY_ROWS = 50_000
SMALLEST_BATCH, LARGEST_BATCH = 32, 128
FEWEST_OFFSETS, MOST_OFFSETS = 3, 5
SHORT_LOOKBACK = 96


def resolve(params: Params, training: Panel) -> Params:
    lookback = choose_lookback(training, params)
    offsets = params.model.offsets or offset_candidates(training, params)[0]
    return changed(
        params,
        {
            "window.lookback": lookback,
            "window.history": choose_history(training, params, lookback),
            "model.patch": min(params.model.patch or _patch(lookback, training.grid.periods), lookback),
            "model.offsets": offsets,
            "model.shifts": params.model.shifts or (2 if len(training.values) < MANY_ROWS else 4),
            "train.batch_size": params.train.batch_size or usual_batch_size(training),
        },
    )


def offset_candidates(training: Panel, params: Params) -> list[list[int]]:
    """List sets of offsets to try, the likeliest first: the calendar's cycles and those that the rows show."""
    training = without_faults(training, params.clean)
    natural = [period for period in training.grid.periods if 2 * period <= training.lengths.max()]
    spread = training.by_series(training.targets).std().to_numpy()[training.series_of_row]
    peaks = autocorrelation_peaks(training, training.targets / np.where(spread > 0, spread, 1))
    cycles = list(dict.fromkeys([*natural, *peaks]))
    base = cycles[:2]
    extras = [*cycles[2:], *(cycle // 2 for cycle in cycles[:1]), *(2 * cycle for cycle in cycles[:1])]
    sets = [base, cycles[:1], *([*base, extra] for extra in extras), [*base, *extras], [*base, 2, 4], []]
    if "position" in params.model.embeddings:
        # Places divided by a cycle are coarse, so finer scales go with them.
        sets.insert(0, [*SHORT_OFFSETS, *cycles[:1]])
    return [list(offsets) for offsets in dict.fromkeys(map(_completed, sets))]


def usual_batch_size(training: Panel) -> int:
    """Choose a batch that holds a few windows of each series and target. Covariates make each window dear."""
    if training.columns.covariates or training.columns.holidays:
        return SMALLEST_BATCH * min(len(training.series) * len(training.columns.target), 2)
    return min(
        max(SMALLEST_BATCH * len(training.series) * len(training.columns.target), 2 * SMALLEST_BATCH), LARGEST_BATCH
    )


def _completed(offsets: list[int]) -> tuple[int, ...]:
    distinct = list(dict.fromkeys([1, *offsets]))[:MOST_OFFSETS]
    padding = [offset for offset in SHORT_OFFSETS if offset not in distinct]
    return tuple(sorted(distinct + padding[: max(FEWEST_OFFSETS - len(distinct), 0)]))


def _patch(lookback: int, periods: list[int]) -> int:
    """Choose the patch length: one cycle, where that gives a fair number of tokens."""
    if periods and 3 <= lookback / periods[0] <= MOST_TOKENS:
        return periods[0]
    return math.ceil(lookback / (TOKENS if lookback > SHORT_LOOKBACK else TOKENS // 2))
