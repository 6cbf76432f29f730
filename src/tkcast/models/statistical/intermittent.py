"""The contender for demand that is often 0."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tkcast.config.params import Params
from tkcast.data.features.pairs import sample_pairs
from tkcast.data.features.past import nan_mean
from tkcast.data.features.windows import Windows
from tkcast.models.contender import Contender, Prediction, State
from tkcast.models.examples import Examples

FEWEST_ZEROS = 0.2
"""As a share of the values."""
# In steps. The best on a sample of training windows is taken.
HALF_LIVES, SAMPLED_WINDOWS, LONGEST = (3, 8, 20, 50), 1024, 200


@dataclass(frozen=True)
class Intermittent(Contender):
    """As in the method of Teunter, Syntetos and Babai, the chance of a sale fades while nothing sells.

    Its forecast is the median that follows from that chance and the sizes of recent sales.
    """

    name = "intermittent"

    half_life: int

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        values = examples.windows.training_rows().targets
        zeros = (values == 0).sum() - examples.windows.closed.sum()
        return bool(zeros >= FEWEST_ZEROS * np.isfinite(values).sum() and not (values < 0).any())

    @classmethod
    def fit(cls, examples: Examples, params: Params) -> Self:
        windows = examples.windows
        origins, targets = sample_pairs(examples.training, windows.sizes.targets, SAMPLED_WINDOWS)
        actual = np.where(windows.is_held_out(origins), np.nan, windows.actual(origins, targets))
        unit = windows.scaler.yardstick[windows.panel.series_of_row[origins], targets, None]
        return min(
            map(cls, HALF_LIVES),
            key=lambda own: nan_mean((np.abs(own.predict(windows, origins, targets).forecast - actual) / unit).ravel()),
        )

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        values = windows.past.at(origins, targets, np.arange(min(LONGEST, windows.past.length))[None])
        order = np.argsort(values, axis=1, kind="stable")
        values = np.take_along_axis(values, order, 1)
        mass = np.cumsum(0.5 ** (order / self.half_life) * ~np.isnan(values), axis=1)
        median = np.take_along_axis(values, np.argmax(mass >= mass[:, -1:] / 2, axis=1, keepdims=True), 1)
        return Prediction(windows.from_past(median.repeat(windows.horizon, 1), origins, targets))

    def state(self) -> State:
        return State({"half_life": self.half_life})

    @classmethod
    def from_state(cls, state: State, params: Params) -> Self:
        return cls(state.facts["half_life"])
