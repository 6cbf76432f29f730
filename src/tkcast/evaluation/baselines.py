"""The simple forecasts that every score stands beside. Both are fitted on training rows."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from tkcast.config.loading import changed
from tkcast.config.params import Params
from tkcast.data.features.as_issued import as_issued
from tkcast.data.features.preparation import prepare
from tkcast.data.features.window_length import FEWEST_ROWS, choose_lookback
from tkcast.data.features.windows import Windows
from tkcast.data.observations import with_targets
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Part, Split, bounds
from tkcast.errors import InputError
from tkcast.models.linear.ridge import fit_ridge, ridge_forecast
from tkcast.models.threads import one_thread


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


class Baselines:
    """Their rows are prepared with default settings, so that they are the same beside every model."""

    def __init__(self, panel: Panel, params: Params, split: Split) -> None:
        window = params.window.model_copy(update={"lookback": None})
        plain, training = Params(data=params.data, split=params.split, window=window), split.training_rows(panel)
        if not np.isin(panel.series, training.series).any() or training.lengths.max() < window.gap + FEWEST_ROWS:
            raise InputError("the baselines need the training rows. Give all the rows that the model was fitted on.")
        self.params = changed(plain, {"window.lookback": choose_lookback(training, plain)})
        self.preparation = prepare(training, self.params)
        windows = self.windows(with_targets(panel)[0], split.validation_part)
        self.naive = fit_seasonal_naive(self.preparation.cleaner.trusted(training))
        with one_thread():
            self.linear = Linear(fit_ridge(windows, windows.training_origins()))

    def windows(self, panel: Panel, part: Part) -> Windows:
        return Windows.for_scoring(panel, self.preparation, self.params, bounds(part, panel)[0])

    def forecasts(
        self, windows: Windows, origins: np.ndarray, targets: np.ndarray, issued: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        """By name, from the values that were known at the instants `issued`."""
        parts = list(as_issued(windows, self.params, origins, targets, issued))
        methods: dict[str, SeasonalNaive | Linear] = {"seasonal_naive": self.naive, "linear": self.linear}
        return {name: np.concatenate([method.forecast(*part) for part in parts]) for name, method in methods.items()}


def present_forecast(windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The user's own forecast of the first target, where there is one."""
    values = windows.panel.values[windows.panel.columns.baseline].to_numpy()[windows.forecast_rows(origins)]
    return np.where(targets[:, None] == 0, values, np.nan)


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
