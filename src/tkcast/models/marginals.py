"""Each step's whole distribution: its band's shape, stretched to its mean."""

from statistics import NormalDist

import numpy as np

from tkcast.models.intervals import UNCALIBRATED, Band, Calibration

# Normal scores at which the shape is tabulated. The calibrated quantiles end within this range.
SCORES = np.linspace(-3.2, 3.2, 65)
LEVELS = [NormalDist().cdf(score) for score in SCORES]
CHANCES = np.diff([0, *map(NormalDist().cdf, (SCORES[1:] + SCORES[:-1]) / 2), 1])


class Marginals:
    def __init__(self, band: Band, calibration: Calibration) -> None:
        self.mean = band.mean
        usual, own = (shape.multiples(LEVELS) for shape in (UNCALIBRATED, calibration))
        widths = np.where(own > 0, band.above[..., None], band.below[..., None])
        light, heavy = (
            np.maximum(band.forecast[..., None] + multiples * widths, band.floor[..., None])
            for multiples in (own.clip(np.minimum(usual, -1), np.maximum(usual, 1)), own)
        )
        # The shape is of all series together, and its far tails may be another's. Each takes what its mean calls for.
        wanted, most = self.mean - light @ CHANCES, (heavy - light) @ CHANCES
        values = light + (heavy - light) * (wanted / np.where(most != 0, most, np.inf)).clip(0, 1)[..., None]
        # Values with a floor are stretched from it, and others are moved.
        base = np.where(np.isfinite(band.floor), band.floor, np.nan)[..., None]
        found, mean = (values @ CHANCES)[..., None], self.mean[..., None]
        stretched = base + (values - base) * (mean - base) / np.where(found > base, found - base, np.nan)
        self._values = np.where(np.isnan(stretched), values + mean - found, stretched)

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt((self._values - self.mean[..., None]) ** 2 @ CHANCES)

    def at(self, scores: np.ndarray) -> np.ndarray:
        """Turn normal `scores` [window, step, path] into values."""
        place = ((scores - SCORES[0]) / (SCORES[1] - SCORES[0])).astype(np.float32).clip(0, len(SCORES) - 1.001)
        below = place.astype(np.int32)
        place -= below
        below += len(SCORES) * np.arange(self.mean.size, dtype=np.int32).reshape(*self.mean.shape, 1)
        values = self._values.ravel()
        return values[below] + place * np.diff(values)[below]
