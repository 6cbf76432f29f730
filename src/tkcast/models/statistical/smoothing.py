"""ETS and Theta. Each averages a grid of smoothers by their likelihood, for thousands of windows at once."""

import itertools
from dataclasses import dataclass

import numpy as np

from tkcast.data.features.past import nan_mean
from tkcast.data.features.windows import Windows
from tkcast.models.contender import Contender, Prediction
from tkcast.models.examples import Examples
from tkcast.models.statistical.seasons import LONGEST_CYCLE, Adjusted, cycle_of, seasonally_adjusted

LEVEL_RATES = (0.03, 0.1, 0.2, 0.35, 0.6, 0.99)
# Each row is a smoother: the rate of its level, that of its trend, and what each step keeps of the trend.
WITHOUT_TREND = np.array([(rate, 0, 0) for rate in LEVEL_RATES])
WITH_TREND = np.array(
    [
        (rate, rate * share, kept)
        for rate, (share, kept) in itertools.product(LEVEL_RATES[1:], [(0.02, 0.99), (0.2, 0.9)])
    ]
)
# What a trend costs in log-likelihood. Likelihoods are tempered, since no smoother is the true model.
TREND_COST, TEMPERING = 2, 0.5
# The first level is the mean of this many values.
FIRST_VALUES = 4


class ETS(Contender):
    """Exponential smoothing, with or without a damped trend."""

    name = "ets"

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        return cycle_of(examples.windows) <= LONGEST_CYCLE

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        forecast = self.extend(seasonally_adjusted(windows, origins, targets), windows.steps)
        return Prediction(windows.from_past(forecast, origins, targets))

    @staticmethod
    def extend(adjusted: Adjusted, steps: np.ndarray) -> np.ndarray:
        smoothed = _smoothed(adjusted.values, grid := np.concatenate([WITHOUT_TREND, WITH_TREND]))
        carried = np.cumsum(grid[:, 2:] ** np.arange(1, steps[-1] + 1), axis=1)[:, steps - 1]
        level = (smoothed.weights * smoothed.level).sum(1, keepdims=True)
        return adjusted.restore(level + smoothed.weights * smoothed.trend @ carried)


class Theta(ETS):
    """A smoothed level that drifts by half of the window's slope."""

    name = "theta"

    @staticmethod
    def extend(adjusted: Adjusted, steps: np.ndarray) -> np.ndarray:
        smoothed, count = _smoothed(adjusted.values, WITHOUT_TREND), (~np.isnan(adjusted.values)).sum(1, keepdims=True)
        # A smoothed level lags by this many steps, which the drift makes up for.
        lag = (1 - (1 - WITHOUT_TREND[:, 0]) ** count) / WITHOUT_TREND[:, 0] - 1
        level, lag = ((smoothed.weights * own).sum(1, keepdims=True) for own in (smoothed.level, lag))
        return adjusted.restore(level + _slope(adjusted.values)[:, None] / 2 * (steps + lag))


@dataclass(frozen=True)
class _Smoothed:
    """Each is [B, smoother]."""

    level: np.ndarray
    trend: np.ndarray
    weights: np.ndarray


def _smoothed(values: np.ndarray, grid: np.ndarray) -> _Smoothed:
    (level_rate, trend_rate, kept), present = grid.T[..., None], ~np.isnan(values)
    seen = present.cumsum(1)
    level = np.tile(nan_mean(np.where(seen <= FIRST_VALUES, values, np.nan)), (len(grid), 1))
    trend, squares = _slope(values) * (kept > 0), np.zeros_like(level)
    # The first values' mean lies in their middle.
    level -= trend * (FIRST_VALUES + 1) / 2
    is_running, given = (seen > 0).T, np.nan_to_num(values).T.copy()
    for step in np.flatnonzero(is_running.any(1)):
        trend *= np.where(is_running[step], kept, 1)
        level += trend * is_running[step]
        error = (given[step] - level) * present[:, step]
        level += level_rate * error
        trend += trend_rate * error
        squares += error**2
    likelihood = -seen[:, -1] / 2 * np.log(np.nan_to_num(squares) + np.finfo(float).tiny) - TREND_COST * (kept > 0)
    weights = np.exp(TEMPERING * (likelihood - likelihood.max(0)))
    return _Smoothed(level.T, trend.T, (weights / weights.sum(0)).T)


def _slope(values: np.ndarray) -> np.ndarray:
    """Return the least-squares slope of each row, or 0."""
    steps = np.arange(values.shape[1]) + 0 * values
    steps -= nan_mean(steps)[:, None]
    spread = nan_mean(steps**2)
    return np.nan_to_num(nan_mean(steps * (values - nan_mean(values)[:, None])) / np.where(spread > 0, spread, np.nan))
