"""Moves single values from before a level shift to the new level, as `Windows` does with a whole look-back."""

from dataclasses import dataclass

import numpy as np

from tkcast.data.features.box_cox import box_cox, inverse_box_cox
from tkcast.data.features.scale import Scaler
from tkcast.data.quality.level_shifts import LevelShifts


@dataclass(frozen=True)
class LatestLevel:
    shifts: LevelShifts
    scaler: Scaler
    powers: np.ndarray | None
    owner: np.ndarray
    """Each row's series."""
    baseline: np.ndarray
    """[row, target]: the series' centre and its profile."""

    def move(self, values: np.ndarray, origins: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> None:
        """Change in place the `values` [B, ...] of those `rows`, for each window at whose origin a shift holds."""
        shifts, scaler, powers = self.shifts, self.scaler, self.powers
        if not (holds := shifts.active[origins, targets] > 0).any():
            return
        origins, targets = (own[holds].reshape(-1, *[1] * (values.ndim - 1)) for own in (origins, targets))
        number, cell, rows = shifts.active[origins, targets], (self.owner[origins], targets), rows[holds]
        baseline, unit, size = self.baseline[rows, targets], scaler.unit[cell], shifts.size[number]
        scaled = ((values[holds] if powers is None else box_cox(values[holds], powers[cell])) - baseline) / unit
        has_moved = (rows < shifts.row[number]) & shifts.is_at_the_old_level(scaled, shifts.level[number], size)
        moved = np.where(rows >= shifts.row[number] - shifts.ramp, shifts.level[number], scaled + size)
        moved = moved * unit + baseline + shifts.gain[number] * (baseline - scaler.centre[cell])
        moved = moved if powers is None else inverse_box_cox(moved, powers[cell])
        values[holds] = np.where(has_moved, moved, values[holds])
