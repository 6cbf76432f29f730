"""The recorded values at any distance behind an origin, as they were known then."""

import numpy as np

from tkcast.data.features.latest_level import LatestLevel
from tkcast.data.quality.faults import Faults, is_masked
from tkcast.data.series.panel import Panel


class Past:
    """Reads single values, so that a year back costs no more than a day back.

    They are at the latest level and without the yearly peaks, which `peaks_ahead` gives back.
    """

    def __init__(
        self,
        panel: Panel,
        *,
        length: int,
        faults: Faults,
        delay: np.ndarray,
        closed: np.ndarray,
        peaks: np.ndarray | None,
        latest_level: LatestLevel | None,
    ) -> None:
        """Set up for `length` steps up to each origin. The arrays are [row, target]."""
        self.panel, self.length, self._faults, self._delay = panel, length, faults, delay
        self._peaks, self._latest_level = peaks, latest_level
        self._values = np.where(closed, np.nan, panel.targets).T.ravel()
        self._is_doubted = ((faults.ever | (delay > 0)) & ~np.isnan(panel.targets)).T.ravel()
        self._has_doubts = bool(self._is_doubted.any())

    def at(self, origins: np.ndarray, targets: np.ndarray, ages: np.ndarray, *, spikes: bool = False) -> np.ndarray:
        """Return the values `ages` [B or 1, ...] steps before each origin, in original units.

        They are NaN if out of reach, blank, closed, or a fault by then. So are spikes, unless asked for.
        """
        column = (-1, *[1] * (ages.ndim - 1))
        oldest = np.minimum(self.panel.age[origins], self.length - 1).reshape(column)
        inside = (ages >= 0) & (ages <= oldest)
        cells = (targets * len(self.panel.age) + origins).reshape(column) - ages * inside
        values = np.where(inside, self._values[cells], np.nan)
        if self._has_doubts and len(places := np.flatnonzero(self._is_doubted[cells])):
            target, row = np.divmod(cells.ravel()[places], len(self.panel.age))
            age, faults = origins[places // cells[0].size] - row, self._faults
            masked = is_masked(age, faults.since[row, target], faults.until[row, target], faults.held[row, target])
            if not spikes:
                masked |= (self._delay[row, target] > 0) & (self._delay[row, target] <= age)
            np.put(values, places[masked], np.nan)
        if self._latest_level:
            self._latest_level.move(values, origins, targets, cells % len(self.panel.age))
        if self._peaks is None:
            return values
        peaks = self._peaks[cells % len(self.panel.age), targets.reshape(column)]
        # An item that has stopped does not sell less than nothing on the day of its peak.
        return np.where((values == 0) & (peaks > 0), 0, values - peaks)

    def peaks_ahead(self, origins: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return what the yearly peaks add [B, S] to the `steps` [B or 1, S] ahead."""
        rows = origins[:, None] + steps
        return np.zeros(rows.shape) if self._peaks is None else self._peaks[rows, targets[:, None]]

    def latest(self, origins: np.ndarray, targets: np.ndarray, length: int) -> np.ndarray:
        """Return the `length` values [B, length] up to each origin, the oldest first."""
        return self.at(origins, targets, np.arange(length - 1, -1, -1)[None])


def nan_mean(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Average the values present along the last axis. It is NaN where there are none, without a warning."""
    present = ~np.isnan(values)
    total = (present * weights).sum(-1)
    return (np.where(present, values, 0) * weights).sum(-1) / np.where(total > 0, total, np.nan)


def nan_median(values: np.ndarray) -> np.ndarray:
    """Return the median of the values present along the last axis, many times faster than numpy's."""
    ordered, count = np.sort(values, axis=-1), (~np.isnan(values)).sum(-1, keepdims=True)
    low, high = (np.take_along_axis(ordered, place, -1) for place in (np.maximum(count - 1, 0) // 2, count // 2))
    return (low + high)[..., 0] / 2


def last_value(values: np.ndarray) -> np.ndarray:
    """Return the last value present along the last axis."""
    place = values.shape[-1] - 1 - np.argmax(~np.isnan(values[..., ::-1]), axis=-1, keepdims=True)
    return np.take_along_axis(values, place, -1)[..., 0]
