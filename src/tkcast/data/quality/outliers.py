"""Isolated spikes, judged against the local seasonal pattern rather than against raw values.

A spike is one reading that leaves both its neighbours in the same direction, while they agree with each
other, by far more than readings at that point of recent cycles did. Peaks that build over hours, level
shifts and rush hours are not spikes. Judging row t needs row t + 1 and nothing later.
"""

import numpy as np

from tkcast.data.quality.peaks import RECENT_CYCLES, are_real_peaks
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY
from tkcast.stored import Array, Stored

# A series with this share of zeros is intermittent, and a lone value in it is no spike.
INTERMITTENT_ZERO_SHARE = 0.3
# Daily values whose top twentieth lies this many times as far from their median as the bottom one, and at this many
# times that median, are sums of few sales. A large one is then no surprise.
LUMPY, TAILS = 2, (0.05, 0.95)


class Fences(Stored):
    """The limits for spikes, in arrays [series, target]. A margin of 0 means that nothing is repaired."""

    margin: Array
    low: Array
    high: Array


def fit_fences(training: Panel, iqr_factor: float) -> Fences:
    """Fit Tukey's fences to each series' values, and to its changes from step to step."""
    values = training.targets
    lower, upper = _quantiles(training, values - training.shifted(values, 1), 0.25, 0.75)
    margin = np.maximum(upper, -lower) + iqr_factor * (upper - lower)
    zero_share = training.by_series(np.where(np.isnan(values), np.nan, values == 0)).mean().to_numpy()
    margin = np.where((upper > lower) & (zero_share < INTERMITTENT_ZERO_SHARE), margin, 0)
    lower, upper, bottom, top, median = _quantiles(training, values, 0.25, 0.75, *TAILS, 0.5)
    if training.grid.step >= DAY:
        margin = np.where((top - median > LUMPY * (median - bottom)) & (top > LUMPY * median), 0, margin)
    reach = iqr_factor * (upper - lower)
    return Fences(margin=margin, low=lower - reach, high=upper + reach)


def find_spikes(panel: Panel, fences: Fences, hindsight: int | None = None) -> np.ndarray:
    """Mark the spikes [row, target]. Rows before the position `hindsight` may show that an earlier peak is real."""
    values, owner = panel.targets, panel.series_of_row
    if panel.holds_transactions or not fences.margin.any():
        return np.zeros(values.shape, bool)
    before, after = panel.shifted(values, 1), panel.shifted(values, -1)
    bump = values - (before + after) / 2
    margin = fences.margin[owner]
    # Readings beside a spike bump too, but their own neighbours disagree.
    height = np.minimum(np.abs(values - before), np.abs(values - after))
    spikes = (margin > 0) & (height > margin) & (np.abs(after - before) < height)
    if panel.grid.step >= DAY:
        # A holiday is a single step here, so only a value far outside the usual range counts.
        spikes &= (values < fences.low[owner]) | (values > fences.high[owner])

    rows, targets = np.nonzero(spikes)
    cycle = next(iter(panel.grid.periods), None)
    if cycle:
        lags = cycle * np.arange(1, RECENT_CYCLES + 1)
        earlier = bump[np.maximum(rows[:, None] - lags, 0), targets[:, None]]
        earlier = np.where(panel.age[rows, None] >= lags, earlier, np.nan)
        # The second largest, so that one earlier spike does not excuse the next.
        alike = np.sort(np.nan_to_num(earlier * np.sign(bump[rows, targets])[:, None]), axis=1)[:, -2]
        spikes[rows, targets] = np.abs(bump[rows, targets]) - alike > margin[rows, targets]
    rows, targets = np.nonzero(spikes)
    spikes[rows, targets] = ~are_real_peaks(panel, rows, targets, (values - before)[rows, targets], hindsight)
    return spikes


def _quantiles(panel: Panel, values: np.ndarray, *levels: float) -> list[np.ndarray]:
    return [np.nan_to_num(own) for own in panel.quantiles(values, *levels)]
