"""Simple forecasts of each step from far offsets: the same point of recent cycles, last month and last year.

Time-TK chooses among them with a gate, and the trees start from them.
"""

import numpy as np

from tkcast.data.features.covariates import Encoding, Features
from tkcast.data.features.earlier_times import earlier_times, steps_a_year
from tkcast.data.features.local_regression import LocalRegression
from tkcast.data.features.past import Past, last_value, nan_mean, nan_median
from tkcast.last_answer import keeps_last_answer

# Medians are of this many of the shortest cycle, and of this many of a longer one.
CYCLES, LONGER_CYCLES = 8, 4
# The level is compared with last year's over this share of a year, or this many steps if that is more.
LEVEL_SHARE, FEWEST_LEVEL_STEPS = 1 / 6, 4
# With fewer years of training rows, too few of them have a counterpart to learn its worth from.
FEWEST_YEARS = 1.2
# Last year's values are scaled by no more than this.
MOST_GROWTH = 3


class References:
    def __init__(self, past: Past, encoding: Encoding, known: Features, seasonal: np.ndarray) -> None:
        panel, self.past = past.panel, past
        self.periods = [period for period in panel.grid.periods if period <= past.length]
        self.earlier = earlier_times(panel, past.length)
        self.regression = None
        if encoding.names("known") or panel.columns.holidays:
            last_year = self.earlier.get("last year")
            self.regression = LocalRegression(past, encoding, known, seasonal, last_year)
        if encoding.longest < FEWEST_YEARS * steps_a_year(panel):
            self.earlier = {name: steps for name, steps in self.earlier.items() if "year" not in name}
        self.year = steps_a_year(panel) if "last year" in self.earlier else 0
        self.count = 2 + 2 * len(self.periods) + len(self.earlier) + bool(self.year) + bool(self.regression)

    @keeps_last_answer
    def of(self, origins: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return the references [B, S, count] for `steps` [B or 1, S] ahead, in original units, NaN where absent."""
        recent = self.past.latest(origins, targets, max(*self.periods[:1], CYCLES, 0))
        found = [last_value(recent)[:, None], nan_median(recent)[:, None]]
        for place, period in enumerate(self.periods):
            values = self.in_phase(origins, targets, steps, period, LONGER_CYCLES if place else CYCLES)
            found += [last_value(values), nan_median(values)]
        if "last month" in self.earlier:
            found.append(self.past.at(origins, targets, self.ages("last month", origins, steps)))
        if self.year:
            found += self._last_year(origins, targets, steps)
        if self.regression:
            found.append(self.regression.forecast(origins, targets, steps))
        peaks = self.past.peaks_ahead(origins, targets, steps)
        return np.stack([own + peaks for own in found], -1)

    def in_phase(
        self, origins: np.ndarray, targets: np.ndarray, steps: np.ndarray, period: int, count: int
    ) -> np.ndarray:
        """Return each step's values [B, S, count] at the same point of the latest cycles, the oldest first."""
        return self.past.at(origins, targets, (-steps % period)[..., None] + period * np.arange(count - 1, -1, -1))

    def ages(self, name: str, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return how far before the origin each step's counterpart lies, going further back if it is still ahead."""
        distance = self.earlier[name][origins[:, None] + steps]
        return (distance - steps) % np.maximum(distance, 1)

    def _last_year(self, origins: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> list[np.ndarray]:
        """Return last year's counterparts and the median around them, brought to today's level."""
        span = np.arange(max(int(LEVEL_SHARE * self.year), FEWEST_LEVEL_STEPS))[None]
        now, then = (self.past.at(origins, targets, span + back) for back in (0, self.year))
        recency = 0.5 ** (3 * span / span.size)
        now, then = (nan_mean(own + 0 * other, recency)[:, None] for own, other in ((now, then), (then, now)))
        is_ratio = (now > 0) & (then > 0)
        growth = np.where(is_ratio, now / np.where(is_ratio, then, 1), 1).clip(1 / MOST_GROWTH, MOST_GROWTH)
        shift = np.nan_to_num(now - growth * then)
        ages = {name: self.ages(name, origins, steps) for name in self.earlier if "year" in name}
        around = ages["last year"][..., None] + max(self.year // 52, 1) * np.arange(-2, 3)
        # A peak that comes once a year looks like a spike.
        found = [self.past.at(origins, targets, own, spikes=True) for own in ages.values()]
        return [growth * values + shift for values in (*found, nan_median(self.past.at(origins, targets, around)))]
