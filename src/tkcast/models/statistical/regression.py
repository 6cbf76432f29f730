"""The contender that regresses each series' own recent values on its known covariates."""

import numpy as np

from tkcast.data.features.windows import Windows
from tkcast.errors import InputError
from tkcast.models.contender import Contender, Prediction
from tkcast.models.examples import Examples


class Regression(Contender):
    name = "regression"

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        return examples.windows.references.regression is not None

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        if (regression := windows.references.regression) is None:
            raise InputError("the contender 'regression' needs a known column or data.holidays.")
        return Prediction(
            windows.from_past(regression.forecast(origins, targets, windows.steps[None]), origins, targets)
        )
