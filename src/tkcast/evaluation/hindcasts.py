"""Every row's error, from forecasts made at several offsets before it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.data.features.chunks import windows_at_once
from tkcast.data.features.pairs import every_target
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel, drop_empty_series
from tkcast.forecasting.rolling import NothingToScore
from tkcast.models.fitted import FittedModel

# Each row is forecast from this many origins, and from fewer where that would be too many windows in all.
OFFSETS, MOST_WINDOWS = 4, 400_000


class Hindcasts:
    def __init__(self, model: FittedModel, panel: Panel, share: float = 1) -> None:
        """Forecast the rows of a panel, or of a partition that has that `share` of them."""
        self._model, self._rows = model, drop_empty_series(panel)[0]
        windows = model.windows(self._rows, self._rows.end)
        self._windows, self.panel, count = windows, windows.recorded, windows.sizes.targets
        first, end = (bound[self.panel.series_of_row] for bound in self.panel.observed_span)
        age = self.panel.positions - first - (windows.lookback - 1) // 2
        candidates = (age >= 0) & (self.panel.positions + windows.gap + 1 < end)
        if not candidates.any():
            needed = (windows.lookback + 1) // 2 + windows.gap
            raise NothingToScore(f"too few rows: a score needs {needed} steps before it.")
        most = max(int(share * min(MOST_WINDOWS // count, model.affords(panel))), 1)
        stride = min(max(windows.horizon // OFFSETS, candidates.sum() // most, 1), windows.horizon)
        origins, targets = every_target(np.flatnonzero(candidates & (age % stride == 0)), count)
        # After a long gap there is nothing to forecast from, and a miss says nothing of the row.
        informed = self._count_behind(~np.isnan(self.panel.targets), origins, targets, -(-windows.lookback // 2)) > 0
        self._origins, self._targets = origins[informed], targets[informed]
        self._forecasts = self._forecast(windows, self._origins, self._targets)

    def errors(self) -> np.ndarray:
        """Return each cell's mean absolute error over the offsets [row, target], in the target's spread, or NaN."""
        cells = self._windows.forecast_rows(self._origins), self._targets[:, None]
        total, count = np.zeros((2, *self.panel.targets.shape))
        np.add.at(total, cells, np.abs(self._forecasts - self.panel.targets[cells]))
        np.add.at(count, cells, 1)
        return total / np.where(count > 0, count, np.nan) / self._windows.scaler.unit[self.panel.series_of_row]

    def hide(self, cells: np.ndarray) -> None:
        """Forecast again, without those values [row, target] in any history."""
        rows = self.panel.with_target_values(np.where(cells, np.nan, self.panel.targets))
        rows = rows.reframed(self._rows.first, self._rows.first + self._rows.lengths)
        windows = Windows(rows, self._windows.preparation, self._model.params)
        again = self._count_behind(cells, self._origins, self._targets, max(windows.lookback, windows.past.length)) > 0
        self._forecasts[again] = self._forecast(windows, self._origins[again], self._targets[again])

    def _forecast(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        size = windows_at_once(windows)
        parts = [
            self._model.forecast(windows, origins[i : i + size], targets[i : i + size])
            for i in range(0, len(origins), size)
        ]
        return np.concatenate([np.empty((0, windows.horizon)), *parts])

    @staticmethod
    def _count_behind(cells: np.ndarray, origins: np.ndarray, targets: np.ndarray, length: int) -> np.ndarray:
        totals = np.cumsum(cells, axis=0)
        return totals[origins, targets] - totals[np.maximum(origins - length, 0), targets]


def laid_over(reference: Panel, panel: Panel) -> Panel:
    """Return `panel` with the reference's rows of the same series before and after its own."""
    place = pd.Index(reference.series).get_indexer(panel.series)
    first, end = panel.first, panel.first + panel.lengths
    low, high = np.where(
        place >= 0, (reference.first[place], (reference.first + reference.lengths)[place]), (first, end)
    )
    whole = panel.reframed(np.minimum(first, low), np.maximum(end, high))
    owner, positions = whole.series_of_row, whole.positions
    outside = (positions < first[owner]) | (positions >= end[owner])
    covered = (positions >= low[owner]) & (positions < high[owner])
    source = np.where(outside & covered, reference.rows(place[owner], positions), -1)
    return replace(whole, values=whole.values.fillna(reference.values.reindex(source).reset_index(drop=True)))
