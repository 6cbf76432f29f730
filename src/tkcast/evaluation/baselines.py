"""The simple forecasts that every score stands beside. Both are fitted on training rows."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from tkcast.data.panel import Panel
from tkcast.data.windows import Windows
from tkcast.model.threads import one_thread
from tkcast.training.ridge import fit_ridge, ridge_forecast


@dataclass(frozen=True)
class SeasonalNaive:
    """The value one cycle earlier."""

    period: int

    def forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return windows.history(origins, targets, self.period)[:, np.arange(windows.gap, windows.lead) % self.period]


@dataclass(frozen=True)
class Linear:
    """A ridge regression on the look-back, less its seasonal profile."""

    weights: Tensor

    def forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        with one_thread():
            forecast = ridge_forecast(self.weights, windows.batch(origins, targets))
        return windows.in_original_units(forecast, origins, targets)


@dataclass(frozen=True)
class Present:
    """The user's own forecast of the first target, where there is one."""

    column: str

    def forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        values = windows.panel.values[self.column].to_numpy()[windows.forecast_rows(origins)]
        return np.where(targets[:, None] == 0, values, np.nan)


def fit_linear(windows: Windows, training_end: int) -> Linear:
    with one_thread():
        return Linear(fit_ridge(windows, windows.training_origins(training_end)))


def fit_seasonal_naive(training: Panel) -> SeasonalNaive:
    """Of the calendar's cycles, the one that repeats best; the last value if the rate has none."""
    errors = {period: naive_error(training, period) for period in training.grid.periods}
    errors = {period: error for period, error in errors.items() if np.isfinite(error).any()}
    if not errors:
        return SeasonalNaive(1)
    unit = next(iter(errors.values()))
    comparable = np.all([np.isfinite(error) for error in errors.values()], axis=0) & (unit > 0)
    return SeasonalNaive(min(errors, key=lambda period: (errors[period][comparable] / unit[comparable]).sum()))


def naive_error(training: Panel, period: int) -> np.ndarray:
    """[series, target]: the mean absolute change over one period."""
    changes = np.abs(training.targets - training.shifted(training.targets, period))
    return training.by_series(changes).mean().to_numpy()


def mase_unit(history: Panel, period: int) -> np.ndarray:
    """[series, target]. A series too short for `period` takes the longest cycle that it holds."""
    unit = naive_error(history, period)
    for shorter in reversed([1, *(cycle for cycle in history.grid.periods if cycle < period)]):
        unit = np.where(np.isnan(unit), naive_error(history, shorter), unit) if np.isnan(unit).any() else unit
    # Rounding error is no unit.
    return np.where(unit > 1e-13 * np.abs(history.by_series(history.targets).mean().to_numpy()), unit, 0 * unit)
