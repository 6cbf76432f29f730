"""A robust regression that is fitted afresh in each window: a series' own response to its covariates, at its level."""

from functools import cached_property
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from tkcast.data.features.covariates import Encoding, Features
from tkcast.data.features.earlier_times import steps_a_year
from tkcast.data.features.past import Past, nan_mean, nan_median

# These bound its cost: the steps that it is fitted on, its inputs, the categories of one column, and a batch.
LONGEST, MOST_INPUTS, MOST_CATEGORIES, WINDOWS_AT_ONCE = 448, 40, 12, 64
PENALTY, HARMONICS = 3, 3
# Each round gives less weight to the values that the last one missed by more than this share of the mean error.
ROUNDS, OUTLYING = 3, 0.8
# The level may wander on these scales, in days of hours or weeks of days. What it has lately done fades as quickly.
FADING, SHORTEST_UNIT, LONGEST_UNIT = np.array([2, 16]), 7, 24
# In standard deviations.
WILDEST = 4
# The share of what was unexplained a year ago that is expected again, and the weeks around that it is measured from.
REPEATING_SHARE, WEEKS_AROUND = 0.6, np.arange(-10, 11, 2)


class LocalRegression:
    def __init__(
        self, past: Past, encoding: Encoding, known: Features, seasonal: np.ndarray, last_year: np.ndarray | None
    ) -> None:
        """Set up from the known features, the profile [row, target], and each row's steps to last year."""
        self.past, self._encoding, self._known = past, encoding, known
        self._seasonal, self._last_year = seasonal, last_year
        self.length, self._cycle = min(past.length, LONGEST), next(iter(past.panel.grid.periods), 1)
        self._scales = FADING * np.clip(self._cycle, SHORTEST_UNIT, LONGEST_UNIT)

    @cached_property
    def _inputs(self) -> Tensor:
        """[row, input]. If there would be too many, the recent means and the squares are the first to go."""
        panel, known, (numbers, codes) = self.past.panel, self._known, self._encoding.changing(self._known)
        turns = 2 * np.pi * (panel.grid.clock(panel.positions) % self._cycle) / self._cycle
        # Within a day, the shape may differ from the training profile's.
        harmonics = range(1, 1 + HARMONICS * (len(panel.grid.periods) > 1))
        numbers = [place for place in numbers if not known.names[place].startswith("time of year")]
        plain = [place for place in numbers if ", mean of" not in known.names[place]]
        columns = chain(
            (wave(turns * harmonic) for harmonic in harmonics for wave in (np.sin, np.cos)),
            (known.numbers[:, place] for place in plain),
            (
                known.codes[:, place] == code + 1
                for place in reversed(codes)
                if known.cardinalities[place] <= MOST_CATEGORIES
                for code in range(known.cardinalities[place])
            ),
            (known.numbers[:, place] for place in numbers if place not in plain),
            # The square lets a response bend, as that of load does to temperature.
            (known.numbers[:, place] ** 2 / 3 for place in plain if known.names[place] in panel.columns.known),
        )
        table = np.array(list(islice(columns, MOST_INPUTS)), np.float32).reshape(-1, len(turns))
        return torch.from_numpy(table).T.contiguous()

    def forecast(self, origins: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Forecast `steps` [B or 1, S] ahead, in original units, without yearly peaks. NaN if there are no values."""
        steps = np.broadcast_to(steps, (len(origins), steps.shape[1]))
        parts = (slice(first, first + WINDOWS_AT_ONCE) for first in range(0, len(origins), WINDOWS_AT_ONCE))
        return np.concatenate([self._forecast(origins[part], targets[part], steps[part]) for part in parts])

    def _forecast(self, origins: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> np.ndarray:
        ages = np.arange(min(self.length, self.past.panel.age[origins].max() + 1))
        values, recency = self.past.at(origins, targets, ages[None]), 0.5 ** (2 * ages / self.length)
        level = nan_mean(values, recency)[:, None]
        spread = np.sqrt(nan_mean((values - level) ** 2, recency))[:, None]
        spread = np.where(spread > 0, spread, 1)
        labels = ((values - level) / spread).clip(-WILDEST, WILDEST)
        behind = self._design(np.maximum(origins[:, None] - ages, 0), targets, ages[None], spread)
        slopes = _fitted(
            behind,
            *(torch.tensor(own[:, None]).float() for own in (np.nan_to_num(labels), ~np.isnan(labels) * recency)),
        )
        forecast = (slopes @ self._design(origins[:, None] + steps, targets, steps, spread).mT)[:, 0].numpy()
        if self._last_year is not None:
            residuals = labels - (slopes @ behind.mT)[:, 0].numpy()
            forecast = forecast + self._repeating(residuals, self._last_year[origins[:, None] + steps] - steps)
        return level + spread * forecast.clip(-WILDEST, WILDEST)

    def _design(self, rows: np.ndarray, targets: np.ndarray, distances: np.ndarray, spread: np.ndarray) -> Tensor:
        """Gather the inputs [B, step, input]. The last is the constant."""
        fading = np.broadcast_to(np.exp(-distances[..., None] / self._scales, dtype="f4"), (*rows.shape, len(FADING)))
        profile = (self._seasonal[rows, targets[:, None]] / spread).clip(-WILDEST, WILDEST)[..., None]
        own = torch.from_numpy(np.concatenate([fading, profile, np.ones_like(profile)], -1, dtype="f4"))
        return torch.cat(
            [self._inputs.index_select(0, torch.from_numpy(rows.ravel())).unflatten(0, rows.shape), own], -1
        )

    def _repeating(self, residuals: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """Return what is expected again of last year's `residuals` [B, age]. One year cannot teach a slope for that."""
        places = ages[..., None] + WEEKS_AROUND * max(steps_a_year(self.past.panel) // 52, 1)
        inside = (places >= 0) & (places < residuals.shape[1])
        around = np.where(inside, residuals[np.arange(len(ages))[:, None, None], places * inside], np.nan)
        return REPEATING_SHARE * np.nan_to_num(around[..., len(WEEKS_AROUND) // 2] - nan_median(around))


def _fitted(inputs: Tensor, labels: Tensor, present: Tensor) -> Tensor:
    """Fit the slopes [B, 1, input] to the labels [B, 1, step] by ridge regression, with Huber's weights.

    Vectors are rows, since torch multiplies a batch of those by matrices several times faster than columns.
    """
    penalty, weights = PENALTY * torch.eye(inputs.shape[2]), present
    penalty[-1, -1] = 1e-3

    def solved(weights: Tensor) -> Tensor:
        weighted = inputs * weights.mT
        gram, moments = weighted.mT @ inputs + penalty, labels @ weighted
        return torch.linalg.solve_ex(gram.double(), moments.mT.double())[0].float().mT.contiguous()

    for _ in range(ROUNDS - 1):
        errors = (labels - solved(weights) @ inputs.mT).abs()
        usual = (errors * present).sum(2, keepdim=True) / present.sum(2, keepdim=True).clamp(min=1e-9) + 1e-6
        weights = present / (errors / (OUTLYING * usual)).clamp(min=1)
    return solved(weights)
