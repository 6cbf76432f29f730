"""A fitted model: its preparation of the rows, and networks whose forecasts are averaged."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tkcast.config.params import Params
from tkcast.data.panel import Panel
from tkcast.data.preparation import Preparation
from tkcast.data.split import Split
from tkcast.data.windows import Windows, every_target
from tkcast.model.adapter import Adapter, merged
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
    adapter: Adapter | None = None

    @property
    def fitted_until(self) -> int:
        """The grid position after the last row that it learned from."""
        return max(self.preparation.fitted_until, self.adapter.fitted_until if self.adapter else 0)

    @property
    def unseen_from(self) -> pd.Timestamp:
        return self.preparation.grid.time(self.fitted_until)

    @cached_property
    def merged_networks(self) -> list[Network]:
        return list(map(merged, self.networks, self.adapter.factors)) if self.adapter else self.networks

    def windows(self, panel: Panel, history_end: np.ndarray) -> Windows:
        """Series that the model has not seen are scaled by their own rows before `history_end`."""
        return Windows(panel, self.preparation.for_panel(panel, history_end, self.params), self.params.window)

    def forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """[window, step] in original units."""
        with one_thread():
            forecast = mean_forecast(self.merged_networks, windows, origins, targets)
        return windows.in_original_units(forecast, origins, targets)

    def forecast_every_target(self, windows: Windows, origins: np.ndarray) -> np.ndarray:
        """[origin, target, step]."""
        count = windows.sizes.targets
        chunks = [self.forecast(windows, *chunk) for chunk in in_chunks(origins, count)]
        return np.concatenate(chunks).reshape(len(origins), count, -1)


def in_chunks(origins: np.ndarray, targets: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every pair of origin and target, a bounded number at a time."""
    size = max(WINDOWS_AT_ONCE // targets, 1)
    for start in range(0, len(origins), size):
        yield every_target(origins[start : start + size], targets)
