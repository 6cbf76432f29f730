"""What the trees are given of each step of a window. Values are relative to the window's own level and spread.

Nothing here is measured against the series' mean or range over the training rows. In a short series those give away
where it went next, and the trees would learn that every rise is followed by a fall.
"""

from dataclasses import dataclass

import numpy as np

from tkcast.data.features.past import last_value, nan_mean, nan_median
from tkcast.data.features.windows import Windows
from tkcast.models.trees.covariates import known_features, observed_features

LAST_VALUES, LAST_CYCLES = 4, 4
# The level is the mean of the look-back, or of this many steps. The longer view covers this many of those spans.
SHORTEST_SPAN, LONGER_VIEW = 12, 4
# A window's spread may be 0, so these shares of the longer view's and the series' own are added.
LONGER_SHARE, CALM_SHARE = 0.3, 0.01
# Where swings grow with the level, the spread is drawn towards this share of the level, by at most the factor.
LEVEL_SHARE, MOST_DRAWN = 0.2, 2
# In spreads of the window.
FURTHEST = 20


@dataclass(frozen=True)
class Samples:
    """Shapes: B windows, S steps of each."""

    level: np.ndarray  # [B, 1] in original units
    spread: np.ndarray  # [B, 1] in original units
    anchors: np.ndarray  # [B, S, anchor] simple forecasts, NaN where absent; the references come last
    of_window: np.ndarray  # [B, feature]
    of_step: np.ndarray  # [B, S, feature]

    def table(self, start: np.ndarray) -> np.ndarray:
        """Lay out a row of features for each step, given the forecast [B, S] that the trees start from."""
        own = np.broadcast_to(self.of_window[:, None], (*start.shape, self.of_window.shape[1]))
        columns = [start[..., None], self.anchors - start[..., None], own, self.of_step]
        return np.concatenate(columns, -1, dtype=np.float32).reshape(start.size, -1)


def describe_samples(windows: Windows, origins: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> Samples:
    """Describe the `steps` [B or 1, S] ahead of each window."""
    past, cycle = windows.past, next(iter(windows.references.periods), 1)
    span, short = max(windows.lookback, SHORTEST_SPAN), max(cycle, LAST_VALUES)
    values = past.latest(origins, targets, max(min(LONGER_VIEW * span, past.length), short))
    level, spread = _level_and_spread(windows, origins, targets, values, span)

    def relative(own: np.ndarray) -> np.ndarray:
        column = (-1, *[1] * (own.ndim - 1))
        return ((own - level.reshape(column)) / spread.reshape(column)).clip(-FURTHEST, FURTHEST).astype(np.float32)

    recent, lengths = relative(values), [max(short // 4, 2), short, 3 * short, values.shape[1]]
    means = [nan_mean(recent[:, -length:]) for length in lengths]
    cycles = relative(windows.references.in_phase(origins, targets, steps, cycle, LAST_CYCLES))
    # How far the latest values lie from what is usual at their point of the cycle.
    ages = np.arange(short)[::-1, None] + cycle * np.arange(1, LAST_CYCLES + 1)
    surprise = recent[:, -short:] - relative(nan_mean(past.at(origins, targets, ages[None])))
    surprises, usual = (
        [last_value(surprise), nan_mean(surprise[:, -lengths[0] :]), nan_mean(surprise)],
        nan_mean(cycles),
    )
    anchors = [usual, *(usual + own[:, None] for own in surprises), *(own[:, None] + 0 * steps for own in means)]
    of_window = [
        *(recent[:, -1 - back] - means[1] for back in range(LAST_VALUES)),
        recent[:, -1] - recent[:, -2],
        *surprises,
        np.fmin.reduce(recent[:, -short:], 1),
        np.fmax.reduce(recent[:, -short:], 1),
        nan_median(recent[:, -span:]),
        nan_mean(np.abs(np.diff(recent[:, -span:]))),
        nan_mean(np.abs(recent - means[-1][:, None])),
        (values[:, -span:] == 0).mean(1),
        np.logical_and.accumulate(values[:, ::-1] == 0, 1).sum(1),
        relative(0 * level)[:, 0],
        targets,
        *observed_features(windows, origins, short),
    ]
    peaks = past.peaks_ahead(origins, targets, steps) / spread
    references = relative(windows.references.of(origins, targets, steps))
    of_step = [cycles[..., :-1] - usual[..., None], *known_features(windows, origins, targets, steps, cycle)]
    return Samples(
        level=level,
        spread=spread,
        anchors=np.concatenate([np.stack(anchors, -1) + peaks[..., None], references], -1, dtype="f4"),
        of_window=np.stack(of_window, -1, dtype="f4"),
        of_step=np.concatenate(of_step, -1, dtype="f4"),
    )


def _level_and_spread(
    windows: Windows, origins: np.ndarray, targets: np.ndarray, values: np.ndarray, span: int
) -> tuple[np.ndarray, np.ndarray]:
    cell, scaler = (windows.panel.series_of_row[origins, None], targets[:, None]), windows.scaler
    # The mean of the last span, or failing that of the longer view. It is NaN if that too has no value.
    level = last_value(np.column_stack([nan_mean(values), nan_mean(values[:, -span:])]))[:, None]
    near, far = (np.nan_to_num(nan_mean(np.abs(own - level)))[:, None] for own in (values[:, -span:], values))
    spread = near + LONGER_SHARE * far + CALM_SHARE * scaler.yardstick[cell]
    drawn = np.sqrt(LEVEL_SHARE * (np.abs(level) + far) / spread).clip(1 / MOST_DRAWN, MOST_DRAWN)
    return level, spread * np.where(scaler.floor_at_zero[cell] > 0, drawn, 1)
