"""The contender that repeats the value of one cycle earlier."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tkcast.config.params import Params
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel
from tkcast.models.contender import Contender, Prediction, State
from tkcast.models.examples import Examples


@dataclass(frozen=True)
class SeasonalNaive(Contender):
    name = "seasonal_naive"

    period: int

    @classmethod
    def fit(cls, examples: Examples, params: Params) -> Self:
        return cls(best_period(examples.windows.training_rows()))

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        return Prediction(windows.repeated(origins, targets, self.period))

    def state(self) -> State:
        return State({"period": self.period})

    @classmethod
    def from_state(cls, state: State, params: Params) -> Self:
        return cls(state.facts["period"])


def best_period(training: Panel) -> int:
    """Return the calendar's cycle that repeats best, or 1 if there is no cycle."""
    errors = {period: naive_error(training, period) for period in training.grid.periods}
    errors = {period: error for period, error in errors.items() if np.isfinite(error).any()}
    if not errors:
        return 1
    unit = next(iter(errors.values()))
    comparable = np.all([np.isfinite(error) for error in errors.values()], axis=0) & (unit > 0)
    return min(errors, key=lambda period: (errors[period][comparable] / unit[comparable]).sum())


def naive_error(training: Panel, period: int) -> np.ndarray:
    """Return the mean absolute change over one period [series, target]."""
    changes = np.abs(training.targets - training.shifted(training.targets, period))
    return training.by_series(changes).mean().to_numpy()


def mase_unit(history: Panel, period: int) -> np.ndarray:
    """Return MASE's unit [series, target]. A series too short for `period` takes the longest cycle that it holds."""
    unit = naive_error(history, period)
    for shorter in reversed([1, *(cycle for cycle in history.grid.periods if cycle < period)]):
        unit = np.where(np.isnan(unit), naive_error(history, shorter), unit) if np.isnan(unit).any() else unit
    # Rounding error is no unit.
    return np.where(unit > 1e-13 * np.abs(history.by_series(history.targets).mean().to_numpy()), unit, 0 * unit)
