"""Stretches of readings that no longer look like their series: stuck, out of all scale, or plain noise.

An update learns nothing from them and is not judged on them. A level or a shape that has changed is not suspect.
"""

import warnings

import numpy as np

from tkcast.data.cadence import WEEK
from tkcast.data.panel import Panel

SHORTEST_BLOCK, FEWEST_BLOCKS = 12, 8
SCALE_FACTOR = 5
# The mean step over the standard deviation: 1.13 for white noise, and about 0.3 for a daily curve.
NOISY, NOISIER = 0.8, 1.5
# In days. What goes on for longer is how the series now behaves.
LONGEST_FAULT = 2 * WEEK
FEWEST_FOR_A_HABIT = 3


def without_suspects(panel: Panel, day: int) -> Panel:
    """The panel with its suspect target values blank."""
    suspect = find_suspects(panel, day)
    return panel.with_values(np.where(suspect, np.nan, panel.targets)) if suspect.any() else panel


def find_suspects(panel: Panel, day: int) -> np.ndarray:
    """[row, target]. Each series is cut into blocks of whole days, counted back from its last value."""
    size, suspect = day * -(-SHORTEST_BLOCK // day), np.zeros(panel.targets.shape, bool)
    for start, length in zip(panel.starts, panel.observed_span[1] - panel.first, strict=True):
        if length // size >= FEWEST_BLOCKS:
            rows = slice(start + length % size, start + length)
            blocks = panel.targets[rows].reshape(-1, size, panel.targets.shape[1])
            odd = _without_habits(_unlike_the_rest(blocks, has_shape=size == day))
            suspect[rows] = _passing_faults(odd, -(-LONGEST_FAULT * day // size)).repeat(size, axis=0)
    return suspect & ~np.isnan(panel.targets)


def _unlike_the_rest(blocks: np.ndarray, *, has_shape: bool) -> np.ndarray:
    """[block, step, target] to [block, target]. Only within a day is a smooth shape to be counted on."""
    ordered, count = np.sort(blocks, axis=1), (~np.isnan(blocks)).sum(axis=1, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, count * quarter // 4, 1)[:, 0] for quarter in (1, 3))
    width = np.where(count[:, 0] > blocks.shape[1] / 2, upper - lower, np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        roughness = np.nanmean(np.abs(np.diff(blocks, axis=1)), axis=1) / np.nanstd(blocks, axis=1)
        narrow, wide = np.nanquantile(width, [0.2, 0.8], axis=0)
        rough = np.maximum(NOISIER * np.nanquantile(roughness, 0.8, axis=0), NOISY)
    out_of_scale = (narrow > 0) & ((width < narrow / SCALE_FACTOR) | (width > wide * SCALE_FACTOR))
    return out_of_scale | ((roughness > rough) & ~np.isnan(width) & has_shape)


def _without_habits(odd: np.ndarray) -> np.ndarray:
    """A site that closes every Sunday is not at fault on Sundays."""
    for weekday in (odd[first::WEEK] for first in range(WEEK)):
        weekday &= weekday.sum(axis=0) < max(len(weekday) / 3, FEWEST_FOR_A_HABIT)
    return odd


def _passing_faults(odd: np.ndarray, longest: int) -> np.ndarray:
    """Runs of odd blocks that are short enough to be faults, with the block on each side, where they begin or end."""
    faults = np.zeros_like(odd)
    targets, edges = np.nonzero(np.diff(odd, axis=0, prepend=False, append=False).T)
    for target, start, stop in zip(targets[::2], edges[::2], edges[1::2], strict=True):
        if stop - start <= longest:
            # One quiet day, such as a holiday, does not cost the days around it.
            margin = int(stop - start > 1)
            faults[max(start - margin, 0) : stop + margin, target] = True
    return faults
