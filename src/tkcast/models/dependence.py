"""How errors go together, from step to step and from series to series: a Gaussian copula.

A series' error is a sum of parts: one that all series share, one for each of its groups, and its own.
"""

import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tkcast.stored import Stored

EVERY_SERIES = ""
"""In place of a column's name, for the part that all series share."""


class Memory(Stored):
    """How a part of the error carries on from step to step."""

    lasting: float = 0.2
    """The share of its variance that is the same in every step."""
    fading: float = 0.5
    """The correlation of the rest from one step to the next."""

    def correlation(self, lags: np.ndarray) -> np.ndarray:
        return self.lasting + (1 - self.lasting) * self.fading**lags

    def draw(self, keys: Sequence[str], steps: int, count: int) -> np.ndarray:
        """Draw standard normal paths [key, step, path]. The same key always gives the same ones."""
        noise = np.stack([generator(key).standard_normal((steps + 1, count), np.float32) for key in keys])
        level, paths = noise[:, :1], noise[:, 1:]
        for step in range(1, steps):
            paths[:, step] = self.fading * paths[:, step - 1] + (1 - self.fading**2) ** 0.5 * paths[:, step]
        return self.lasting**0.5 * level + (1 - self.lasting) ** 0.5 * paths


class Dependence(Stored):
    """The defaults are assumed where no forecasts have been held out, as for a model of format 1."""

    shares: dict[str, float] = {EVERY_SERIES: 0.1}
    """By column, the share of the variance that series have in common where that column has the same value."""
    shared: Memory = Memory()
    own: Memory = Memory()

    def draw(self, keys: pd.Series, names: pd.Series, groups: pd.DataFrame, steps: int, count: int) -> np.ndarray:
        """Draw standard normal errors [forecast, step, path] for the series of those `names` and `groups`.

        Only forecasts with the same key go together. No draw depends on which other series are asked for.
        """
        left, paths = np.ones(len(keys), np.float32), np.zeros((len(keys), steps, count), np.float32)
        for column, share in self.shares.items():
            values = groups.get(column, pd.Series(None if column else "", groups.index, object))
            place, distinct = pd.factorize(keys + f" {column}=" + values.astype("str"))
            if len(distinct):
                own = np.float32(share) * (place >= 0)
                paths += np.sqrt(own)[:, None, None] * self.shared.draw(distinct, steps, count)[place]
                left -= own
        return paths + np.sqrt(left.clip(0))[:, None, None] * self.own.draw(keys + " " + names, steps, count)


def generator(key: str) -> np.random.Generator:
    """Return random numbers that follow from `key` alone."""
    text = key.encode()
    # Two checksums, since 32 bits would repeat among 30,000 series.
    return np.random.default_rng([zlib.crc32(text), zlib.crc32(text[::-1]), zlib.adler32(text)])
