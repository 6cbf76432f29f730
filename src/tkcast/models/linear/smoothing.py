"""Seasonal exponential smoothing as a fixed linear map. With few windows to learn from, forecasts lean on it."""

import functools

import numpy as np
import torch
from torch import Tensor

from tkcast.data.features.windows import Windows

# Chosen on monthly and quarterly series of the M3 and Tourism competitions.
CYCLE_DECAY, LEVEL_DECAY, SHAPE_SHARE, SLOPE_SHARE, LAST_CYCLE_SHARE = 0.6, 0.7, 0.85, 0.25, 0.2


def smoothing_cycle(windows: Windows) -> int:
    return next((period for period in windows.panel.grid.periods if period <= windows.lookback), 1)


@functools.cache
@torch.inference_mode(False)
def smoothing_weights(cycle: int, lookback: int, gap: int, horizon: int) -> Tensor:
    """Build weights [H, L] for the latest level, the recent cycles' shape and a part of their slope."""
    count, phases = lookback // cycle, np.arange(cycle)
    # Each row below is a set of weights on the look-back.
    cycles = np.eye(lookback)[lookback - count * cycle :].reshape(count, cycle, lookback)
    means = cycles.mean(axis=1)
    slope = (means[-1] - means[0]) / (cycle * max(count - 1, 1))
    shape = np.average(cycles - means[:, None], axis=0, weights=CYCLE_DECAY ** np.arange(count)[::-1])
    shape = SHAPE_SHARE * (shape - (phases - phases.mean())[:, None] * slope)
    recency = LEVEL_DECAY ** phases[::-1]
    level, lag = np.average(cycles[-1] - shape, axis=0, weights=recency), np.average(phases[::-1], weights=recency)
    steps = np.arange(gap, gap + horizon)
    smoothed = level + shape[steps % cycle] + SLOPE_SHARE * (lag + 1 + steps)[:, None] * slope
    return torch.tensor(smoothed + LAST_CYCLE_SHARE * (cycles[-1][steps % cycle] - smoothed)).float()
