"""Takes the cycle out of each window's values, by a classical decomposition that favours recent cycles."""

from dataclasses import dataclass

import numpy as np

from tkcast.data.features.past import nan_mean
from tkcast.data.features.windows import Windows

# A model sees this many cycles, or this many steps if that is more. A longer cycle than the last is left to others.
CYCLES, FEWEST_STEPS, LONGEST_CYCLE = 8, 120, 53
# Each cycle counts this much beside the next.
CYCLE_DECAY = 0.8


@dataclass(frozen=True)
class Adjusted:
    values: np.ndarray
    """[B, N] without the cycle, the oldest first; NaN where absent."""
    factors: np.ndarray
    offsets: np.ndarray
    """[B, H] each: the cycle in the steps ahead."""

    def restore(self, forecast: np.ndarray) -> np.ndarray:
        return forecast * self.factors + self.offsets


def cycle_of(windows: Windows) -> int:
    return next(iter(windows.panel.grid.periods), 1)


def seasonally_adjusted(windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Adjusted:
    return without_cycle(latest_cycles(windows, origins, targets), cycle_of(windows), windows.steps)


def latest_cycles(windows: Windows, origins: np.ndarray, targets: np.ndarray, *, spikes: bool = False) -> np.ndarray:
    """Return the values [B, N] of whole cycles up to each origin, the oldest first."""
    cycle = cycle_of(windows)
    length = min(max(CYCLES * cycle, FEWEST_STEPS), windows.past.length, int(windows.panel.age[origins].max()) + 1)
    return windows.past.at(origins, targets, np.arange(-(-length // cycle) * cycle)[None, ::-1], spikes=spikes)


def without_cycle(values: np.ndarray, cycle: int, steps: np.ndarray) -> Adjusted:
    """Divide a window that is all above 0 by its cycle, and subtract the cycle from any other."""
    is_ratio, trend = np.fmin.reduce(values, axis=1, keepdims=True) > 0, _centred_mean(values, cycle)
    departures = (values - trend) / np.where(is_ratio, trend, 1)
    shape = _shape(departures.reshape(len(values), -1, cycle).swapaxes(1, 2))
    behind, ahead = np.tile(shape, values.shape[1] // cycle), shape[:, (steps - 1) % cycle]
    adjusted = (values - behind * ~is_ratio) / np.maximum(1 + behind * is_ratio, 0.01)
    return Adjusted(adjusted, 1 + ahead * is_ratio, ahead * ~is_ratio)


def _centred_mean(values: np.ndarray, cycle: int) -> np.ndarray:
    """Average over one cycle around each step. It is NaN where a quarter of that is absent."""
    present, half = ~np.isnan(values), cycle // 2
    padded = np.pad(np.stack([np.nan_to_num(values), present]), ((0, 0), (0, 0), (half + 1, half))).cumsum(-1)
    # Two windows, which for an even cycle lie a step apart.
    sums = padded[..., cycle:] - padded[..., :-cycle]
    total, count = sums[..., : values.shape[1]] + sums[..., -values.shape[1] :]
    is_inside = (np.arange(values.shape[1]) < values.shape[1] - half) & (count >= 1.5 * cycle)
    is_inside &= np.arange(values.shape[1]) >= present.argmax(1)[:, None] + half
    return total / np.where(is_inside, count, np.nan)


def _shape(departures: np.ndarray) -> np.ndarray:
    """Average [B, phase, cycle] over the cycles, and shrink that as far as it could be noise."""
    weights = CYCLE_DECAY ** np.arange(departures.shape[2])[::-1] * ~np.isnan(departures)
    shape = nan_mean(departures, weights)
    count = np.nan_to_num(nan_mean(weights.sum(2) ** 2 / np.where(weights.any(2), (weights**2).sum(2), np.nan)))
    noise = nan_mean(nan_mean((departures - shape[..., None]) ** 2, weights)) / np.where(count > 1.1, count - 1, np.nan)
    shape = np.nan_to_num(shape - nan_mean(shape)[:, None])
    power = (shape**2).mean(1)
    return shape * np.nan_to_num(1 - noise / np.where(power > 0, power, np.nan)).clip(0, 1)[:, None]
