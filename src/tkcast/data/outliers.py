"""Isolated spikes, judged against the local seasonal pattern rather than against raw values.

A spike is one reading that leaves both its neighbours in the same direction, while they agree with each
other, by far more than readings at that point of recent cycles did. Peaks that build over hours, level
shifts and rush hours are not spikes. Judging row t needs row t + 1 and nothing later.
"""

import numpy as np

from tkcast.data.calendar import special_days
from tkcast.data.grid import DAY
from tkcast.data.panel import Panel
from tkcast.stored import Array, Stored

RECENT_CYCLES = 7
INTERMITTENT_ZERO_SHARE = 0.3


class Fences(Stored):
    """[series, target]. A margin of 0 means that nothing is repaired."""

    margin: Array
    low: Array
    high: Array


def fit_fences(training: Panel, iqr_factor: float) -> Fences:
    values = training.targets
    lower, upper = _quartiles(training, values - training.shifted(values, 1))
    margin = np.maximum(upper, -lower) + iqr_factor * (upper - lower)
    zero_share = training.by_series(np.where(np.isnan(values), np.nan, values == 0)).mean().to_numpy()
    margin = np.where((upper > lower) & (zero_share < INTERMITTENT_ZERO_SHARE), margin, 0)
    lower, upper = _quartiles(training, values)
    reach = iqr_factor * (upper - lower)
    return Fences(margin=margin, low=lower - reach, high=upper + reach)


def find_spikes(panel: Panel, fences: Fences) -> np.ndarray:
    """[row, target], true at spikes."""
    values, owner = panel.targets, panel.series_of_row
    before, after = panel.shifted(values, 1), panel.shifted(values, -1)
    bump = values - (before + after) / 2
    margin = fences.margin[owner]
    # Readings beside a spike bump too, but their own neighbours disagree.
    height = np.minimum(np.abs(values - before), np.abs(values - after))
    spikes = (margin > 0) & (height > margin) & (np.abs(after - before) < height)
    rows, targets = np.nonzero(spikes)
    cycle = next(iter(panel.grid.periods), None)
    if cycle:
        lags = cycle * np.arange(1, RECENT_CYCLES + 1)
        earlier = bump[np.maximum(rows[:, None] - lags, 0), targets[:, None]]
        earlier = np.where(panel.age[rows, None] >= lags, earlier, np.nan)
        # The second largest, so that one earlier spike does not excuse the next.
        alike = np.sort(np.nan_to_num(earlier * np.sign(bump[rows, targets])[:, None]), axis=1)[:, -2]
        spikes[rows, targets] = np.abs(bump[rows, targets]) - alike > margin[rows, targets]
    if panel.grid.step >= DAY:
        # A holiday is a single step here, so only an unexplained value far outside the usual range counts.
        spikes &= ((values < fences.low[owner]) | (values > fences.high[owner])) & ~special_days(panel)[:, None]
    return spikes


def _quartiles(panel: Panel, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    groups = panel.by_series(values)
    return groups.quantile(0.25).fillna(0).to_numpy(), groups.quantile(0.75).fillna(0).to_numpy()
