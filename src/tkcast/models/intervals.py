"""The band around a forecast: how far its 0.1 and 0.9 quantiles lie from it, and the other quantiles from those.

It comes from a small network of its own, so that asking for intervals cannot cost the forecast any accuracy.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from tkcast.data.features.past import nan_mean
from tkcast.data.features.windows import Windows
from tkcast.models.contender import Prediction
from tkcast.models.dependence import Dependence
from tkcast.models.mean import UNFITTED_SLOPES
from tkcast.stored import Array, Stored

TAIL = 0.1
"""The share of actual values that should lie beyond each edge of the band."""
# The bands whose widths are calibrated. Until validation says otherwise, errors are taken to be logistic.
COVERAGES = np.array([0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.98, 0.998])
LOGISTIC_SHAPE = np.arctanh(COVERAGES) / np.arctanh(1 - 2 * TAIL)
OWN_FEATURES, HIDDEN = 21, 32
# These keep a flat look-back or a wild value from giving a band no width or an endless one.
LEAST_NOISE, FEATURE_LIMIT, WIDEST = 0.01, 4, 6
# A random walk's errors grow with the power 0.5. However little validation shows, some growth is allowed for.
LEAST_GROWTH, ASSUMED_GROWTH, MOST_GROWTH, MOST_WIDENING = 0.25, 0.35, 1.0, 10
# The recent noise is that of the look-back's last seventh: a day, where it holds a week.
RECENT_PARTS = 7
# These keep the logarithm of a change or a level of 0 finite.
LEAST_CHANGE, LEAST_LEVEL = 0.05, 0.02


@dataclass(frozen=True)
class Band:
    """[window, step], in original units."""

    forecast: np.ndarray
    below: np.ndarray
    above: np.ndarray
    lift: np.ndarray
    """The mean less `forecast`, which is the median."""
    floor: np.ndarray
    """The lowest that a quantile may be."""

    @property
    def mean(self) -> np.ndarray:
        return np.maximum(self.forecast + self.lift, self.floor)

    @classmethod
    def joined(cls, bands: Iterable["Band"]) -> "Band":
        return cls(*map(np.concatenate, zip(*(vars(band).values() for band in bands), strict=True)))


class Calibration(Stored):
    by_step: Array
    """What the network's widths are multiplied by."""
    shape: Array
    """For each of COVERAGES, the half-width of that band in half-widths of the 80% one."""
    shape_below: Array | None = None
    """The same for the lower side, where that differs."""
    by_window: bool = False
    """Whether the network is given only what each window shows. A model of format 1 also sees the series' scale."""
    growth: float = ASSUMED_GROWTH
    """Errors grow with this power of the distance from the last value."""
    slopes: Array = UNFITTED_SLOPES
    """Of the mean's lift above the median."""
    dependence: Dependence = Dependence()
    total_weight: float = 0.0
    """How far the means move towards a forecast of their grand total."""

    def widening(self, steps: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Return how much wider the bands of `steps` are, if they really lie `distances` from the last value."""
        return np.minimum((distances / steps) ** self.growth, MOST_WIDENING)

    def multiples(self, levels: Sequence[float]) -> np.ndarray:
        """Return how many widths each quantile lies above the forecast, or below it if negative."""
        coverages = np.abs(2 * np.array(levels) - 1)
        shapes = self.shape, self.shape if self.shape_below is None else self.shape_below
        above, below = (np.interp(np.arctanh(coverages), np.arctanh(COVERAGES), shape) for shape in shapes)
        return np.where(np.array(levels) >= 0.5, above, -below)


UNCALIBRATED = Calibration(by_step=np.ones(1), shape=LOGISTIC_SHAPE, by_window=True)


class WidthNetwork(nn.Module):
    def __init__(self, known_numbers: int, targets: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(OWN_FEATURES + known_numbers, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, 2))
        for weights in self.layers[-1].parameters():
            nn.init.zeros_(weights)
        self.by_target = nn.Parameter(torch.zeros(targets, 2))

    @classmethod
    def from_weights(cls, weights: dict[str, Tensor]) -> Self:
        with torch.random.fork_rng([]):
            network = cls(weights["layers.0.weight"].shape[1] - OWN_FEATURES, len(weights["by_target"]))
        network.load_state_dict(weights)
        return network.eval().requires_grad_(False)

    def forward(self, features: Tensor, target: Tensor) -> Tensor:
        """Map [..., feature] to the widths below and above [..., 2], in units of each window's noise."""
        return (self.layers(features) + self.by_target[target]).clamp(-WIDEST, WIDEST).exp()


@dataclass(frozen=True)
class Intervals:
    network: WidthNetwork
    calibration: Calibration

    @torch.inference_mode()
    def widths(self, features: Tensor, noise: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the widths below and above [window, step, 2], in original units."""
        widths = self.network(features, torch.tensor(targets)[:, None]).numpy()
        return widths * noise[..., None] * self.calibration.by_step[:, None]


def describe_windows(
    windows: Windows, origins: np.ndarray, targets: np.ndarray, made: Prediction, *, by_window: bool
) -> tuple[Tensor, np.ndarray]:
    """Describe what bears on a forecast's error [window, step, feature], and each look-back's noise [window, 1]."""
    forecast, disagreement = made.forecast, made.disagreement
    periods, series = windows.panel.grid.periods, windows.panel.series_of_row[origins]
    cycle = next((period for period in periods if 2 * period <= windows.lookback), 1)
    centre, unit = (values[series, targets, None] for values in (windows.scaler.centre, windows.scaler.unit))
    past = windows.history(origins, targets, windows.lookback // cycle * cycle).reshape(len(origins), -1, cycle)
    changes, steps = np.abs(np.diff(past, axis=1)), np.arange(windows.gap, windows.lead)
    # Values that were carried across a gap look calm, so the training rows' noise stands in for theirs.
    recorded = windows.is_recorded(origins, targets)[:, -past[0].size :].reshape(past.shape)
    usual = (windows.scaler.residual_spread[series, targets, None] * unit)[..., None]
    changes = np.where(recorded[:, 1:] & recorded[:, :-1], changes, usual)
    # A drop to 0 on a closed day is no noise.
    closed = windows.closed[origins[:, None] + np.arange(1 - past[0].size, 1), targets[:, None]].reshape(past.shape)
    if (across := closed[:, 1:] | closed[:, :-1]).any():
        others = nan_mean(np.where(across, np.nan, changes).reshape(len(past), -1))[:, None, None]
        changes = np.where(across, np.where(others > 0, others, usual), changes)
    noise = changes.mean(axis=(1, 2))[:, None] + LEAST_NOISE * unit
    level, last, phase = past.mean(axis=(1, 2))[:, None], past[:, -1, steps % cycle], steps % cycle
    slope = np.diff(forecast, prepend=past[:, -1, -1:])
    recent = changes[:, -max(changes.shape[1] // RECENT_PARTS, 1) :].mean(axis=(1, 2))[:, None]
    sizes = [changes.mean(axis=1)[:, phase], recent, changes[:, -1, -1:], forecast - last, slope, disagreement * unit]
    known, clock = windows.known_ahead(origins)
    turns = [clock % period / period for period in [*periods, 1, 1][:2]]
    angles = [2 * np.pi * turn for turn in (turns[0], 2 * turns[0], turns[1])]
    # In a short series, the place within its training range gives away where it went next.
    beside_series = [np.log(noise / unit) + 1, *(np.arcsinh((own - centre) / unit) for own in (forecast, level))]
    spread = noise + past.std(axis=(1, 2))[:, None] if by_window else unit
    own = [
        *(np.log(np.abs(size) / noise + LEAST_CHANGE) for size in sizes),
        *(feature * (not by_window) for feature in beside_series),
        np.arcsinh((forecast - last) / noise),
        np.arcsinh((forecast - level) / spread),
        np.log(np.abs(forecast) / (np.abs(level) + noise) + LEAST_LEVEL),
        np.log((steps + 1) / windows.lead) + 1,
        2 / (steps + 1),
        windows.share_missing(origins, targets),
        *(wave(angle) for angle in angles for wave in (np.sin, np.cos)),
    ]
    features = np.concatenate([np.stack(np.broadcast_arrays(*own), -1, dtype="f4"), known], -1)
    return torch.from_numpy(np.nan_to_num(features).clip(-FEATURE_LIMIT, FEATURE_LIMIT)), noise
