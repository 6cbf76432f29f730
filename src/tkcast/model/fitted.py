"""A fitted model: its preparation of the rows, and networks whose forecasts are averaged."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tkcast.config.params import Params
from tkcast.data.panel import Panel
from tkcast.data.preparation import Preparation
from tkcast.data.split import Split
from tkcast.data.windows import Windows, every_target
from tkcast.model.network import Network, mean_forecast
from tkcast.model.threads import one_thread

WINDOWS_AT_ONCE = 4096


@dataclass(frozen=True)
class FittedModel:
    params: Params
    """With the search's winners, and the window and offsets worked out."""
    preparation: Preparation
    split: Split
    networks: list[Network]

    def windows(self, panel: Panel, history_end: np.ndarray) -> Windows:
        """Series that the model has not seen are scaled by their own rows before `history_end`."""
        return Windows(panel, self.preparation.for_panel(panel, history_end, self.params), self.params.window)

    def forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """[window, step] in original units."""
        with one_thread():
            return windows.in_original_units(mean_forecast(self.networks, windows, origins, targets), origins, targets)


def in_chunks(origins: np.ndarray, targets: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every pair of origin and target, a bounded number at a time."""
    size = max(WINDOWS_AT_ONCE // targets, 1)
    for start in range(0, len(origins), size):
        yield every_target(origins[start : start + size], targets)
