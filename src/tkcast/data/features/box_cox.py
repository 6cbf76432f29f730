"""The Box-Cox transform, for targets whose swings grow with their level.

It is applied to 1 + value / unit, so that zeros are allowed, and is the identity below zero.
"""

import numpy as np

from tkcast.data.series.panel import Panel

# The transform divides by the power, which so stays above 0. The unit is this share of the lowest cycle's mean.
LOWEST_POWER, UNIT_SHARE = 0.05, 0.1
# A power is fitted to at least this many stretches, each one cycle long, or this many steps if there is no cycle.
FEWEST_STRETCHES, STRETCH_WITHOUT_CYCLE = 4, 12


def fit_powers(training: Panel, values: np.ndarray) -> np.ndarray:
    """Fit [series, target, 2]: the power that makes each cycle's spread independent of its mean, and the unit."""
    cycle = next(iter(training.grid.periods), STRETCH_WITHOUT_CYCLE)
    fitted = np.ones((len(training.series), values.shape[1], 2))
    for series, (start, length) in enumerate(zip(training.first_rows, training.lengths, strict=True)):
        for target in range(values.shape[1]):
            own = values[start + length % cycle : start + length, target].reshape(-1, cycle)
            mean, spread = own.mean(1), own.std(1)
            usable = (mean > 0) & (spread > 0)
            if usable.sum() >= FEWEST_STRETCHES and not (own < 0).any() and np.ptp(mean[usable]) > 0:
                slope = np.polyfit(np.log(mean[usable]), np.log(spread[usable]), 1)[0]
                fitted[series, target] = np.clip(1 - slope, LOWEST_POWER, 1), UNIT_SHARE * mean[usable].min()
    return fitted


def box_cox(values: np.ndarray, powers: np.ndarray) -> np.ndarray:
    power, unit = powers[..., 0], powers[..., 1]
    return np.where(values > 0, unit * ((1 + np.abs(values) / unit) ** power - 1) / power, values)


def inverse_box_cox(values: np.ndarray, powers: np.ndarray) -> np.ndarray:
    power, unit = powers[..., 0], powers[..., 1]
    return np.where(values > 0, unit * ((1 + power * np.abs(values) / unit) ** (1 / power) - 1), values)
