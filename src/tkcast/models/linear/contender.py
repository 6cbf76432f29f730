"""The contender that is a ridge regression on the look-back, less its seasonal profile."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from tkcast.config.params import Params
from tkcast.data.features.windows import Windows
from tkcast.models.contender import Contender, Prediction, State
from tkcast.models.examples import Examples
from tkcast.models.linear.ridge import fit_ridge, ridge_forecast


@dataclass(frozen=True)
class Linear(Contender):
    name = "linear"

    weights: Tensor

    @classmethod
    def fit(cls, examples: Examples, params: Params) -> Self:
        return cls(fit_ridge(examples.windows, examples.training))

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        scaled = ridge_forecast(self.weights, windows.batch(origins, targets, far=False))
        return Prediction(windows.in_original_units(scaled, origins, targets))

    def state(self) -> State:
        return State({}, {"weights": self.weights})

    @classmethod
    def from_state(cls, state: State, params: Params) -> Self:
        return cls(state.tensors["weights"])
