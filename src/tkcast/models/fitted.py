"""A fitted model: its preparation of the rows, and networks whose forecasts are averaged."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from torch import Tensor

from tkcast.config.params import Params
from tkcast.data.features.as_issued import as_issued
from tkcast.data.features.pairs import every_target
from tkcast.data.features.preparation import Preparation
from tkcast.data.features.windows import Windows
from tkcast.data.quality.faults import Faults
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Split
from tkcast.models.intervals import Band, Calibration, Intervals, describe_windows
from tkcast.models.threads import one_thread
from tkcast.models.timetk.adapter import Adapter, merged
from tkcast.models.timetk.network.network import Network, forecasts_of

WINDOWS_AT_ONCE, VALUES_AT_ONCE = 4096, 200_000


@dataclass(frozen=True)
class FittedModel:
    params: Params
    """With the search's winners, and the window and offsets worked out."""
    preparation: Preparation
    split: Split
    networks: list[Network]
    adapter: Adapter | None = None
    intervals: Intervals | None = None
    """None only for a model that is made to be judged by its error, and thrown away."""

    @property
    def calibration(self) -> Calibration:
        assert self.intervals is not None
        return self.intervals.calibration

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
        return Windows(panel, self.preparation.for_panel(panel, history_end, self.params), self.params)

    def faults(self, panel: Panel) -> Faults:
        return self.preparation.for_panel(panel, panel.end, self.params).cleaner.faults(panel)

    def forecast_as_issued(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """`forecast`, from the values that were known at the time."""
        return np.concatenate([self.forecast(*part) for part in as_issued(windows, self.params, origins, targets)])

    def forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """[window, step] in original units."""
        with one_thread():
            forecast = forecasts_of(self.merged_networks, windows, origins, targets).mean(0)
        return windows.in_original_units(forecast, origins, targets)

    def described_forecast(
        self, windows: Windows, origins: np.ndarray, targets: np.ndarray
    ) -> tuple[np.ndarray, Tensor, np.ndarray]:
        """The forecast, then what `describe_windows` says of it."""
        with one_thread():
            each = forecasts_of(self.merged_networks, windows, origins, targets)
            forecast, disagreement = (
                windows.in_original_units(each.mean(0), origins, targets),
                each.std(0, correction=0),
            )
            return forecast, *describe_windows(windows, origins, targets, forecast, disagreement.numpy())

    def band(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Band:
        assert self.intervals is not None
        forecast, features, noise = self.described_forecast(windows, origins, targets)
        floor, ceiling = windows.limits(origins, targets)
        with one_thread():
            widths = self.intervals.widths(features, noise, targets) * (ceiling > floor)[..., None]
        # After a silence each step lies further from the last value.
        steps = np.arange(windows.gap + 1, windows.lead + 1)
        widths *= self.calibration.widening(steps, steps + windows.silence(origins, targets)[:, None])[..., None]
        return Band(forecast, widths[..., 0], widths[..., 1], np.broadcast_to(floor, forecast.shape))


def windows_at_once(windows: Windows) -> int:
    return max(min(WINDOWS_AT_ONCE, VALUES_AT_ONCE // windows.horizon), 1)


def in_chunks(origins: np.ndarray, windows: Windows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every pair of origin and target, a bounded number at a time."""
    size = max(windows_at_once(windows) // windows.sizes.targets, 1)
    for start in range(0, len(origins), size):
        yield every_target(origins[start : start + size], windows.sizes.targets)
