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
        """Take the calendar's cycle that repeats best, or the last value if there is no cycle."""
        training = examples.windows.training_rows()
        errors = {period: naive_error(training, period) for period in training.grid.periods}
        errors = {period: error for period, error in errors.items() if np.isfinite(error).any()}
        if not errors:
            return cls(1)
        unit = next(iter(errors.values()))
        comparable = np.all([np.isfinite(error) for error in errors.values()], axis=0) & (unit > 0)
        return cls(min(errors, key=lambda period: (errors[period][comparable] / unit[comparable]).sum()))

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        cycle = windows.history(origins, targets, self.period)
        return Prediction(cycle[:, np.arange(windows.gap, windows.lead) % self.period])

    def state(self) -> State:
        return State({"period": self.period})

    @classmethod
    def from_state(cls, state: State, params: Params) -> Self:
        return cls(state.facts["period"])


def naive_error(training: Panel, period: int) -> np.ndarray:
    """Return the mean absolute change over one period [series, target]."""
    changes = np.abs(training.targets - training.shifted(training.targets, period))
    return training.by_series(changes).mean().to_numpy()
