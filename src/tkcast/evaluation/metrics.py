"""Errors against the values as recorded, summed as they come so that no forecast need be kept."""

from typing import Protocol

import numpy as np

from tkcast.data.windows import Windows
from tkcast.model.fitted import in_chunks


class Forecasts(Protocol):
    def forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray: ...


class Errors:
    """Of one method, over every step of every origin and target. Steps without a recorded value are left out."""

    def __init__(self, method: Forecasts, windows: Windows, origins: np.ndarray) -> None:
        panel = windows.panel
        shape = (len(panel.series), windows.sizes.targets)
        self.count, self.absolute, self.squared = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self._step_count, self._step_absolute = np.zeros(windows.horizon), np.zeros(windows.horizon)
        for rows, targets in in_chunks(origins, windows.sizes.targets):
            actual = panel.targets[windows.forecast_rows(rows), targets[:, None]]
            recorded = ~np.isnan(actual)
            error = np.where(recorded, np.abs(method.forecast(windows, rows, targets) - actual), 0)
            for total, values in ((self.count, recorded), (self.absolute, error), (self.squared, error**2)):
                np.add.at(total, (panel.series_of_row[rows], targets), values.sum(axis=1))
            self._step_count += recorded.sum(axis=0)
            self._step_absolute += error.sum(axis=0)

    @property
    def mae(self) -> float:
        return float(_ratio(self.absolute.sum(), self.count.sum()))

    @property
    def rmse(self) -> float:
        return float(np.sqrt(_ratio(self.squared.sum(), self.count.sum())))

    @property
    def mae_by_step(self) -> np.ndarray:
        return _ratio(self._step_absolute, self._step_count)

    @property
    def mae_by_series(self) -> np.ndarray:
        """[series, target]."""
        return _ratio(self.absolute, self.count)

    def scaled_mae(self, unit: np.ndarray) -> float:
        """The mean over series and targets of MAE / `unit`, leaving out those whose unit is 0 or unknown."""
        ratios = _ratio(self.mae_by_series, unit)
        return float(_ratio(np.nansum(ratios), np.isfinite(ratios).sum()))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)
