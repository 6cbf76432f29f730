"""Quantiles of values that lie group after group. Sorting each group is several times faster than pandas' grouping."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np


def group_quantiles(values: np.ndarray, lengths: np.ndarray, levels: Sequence[float]) -> list[np.ndarray]:
    """Return each quantile for groups of those `lengths`. Blanks do not count, and a group of nothing else gets NaN."""
    ordered, edges = np.append(values, np.nan), np.append(0, np.cumsum(lengths))
    counts = lengths - np.diff(np.searchsorted(np.flatnonzero(np.isnan(values)), edges))
    for start, stop in pairwise(edges.tolist()):
        ordered[start:stop].sort()
    found = []
    for level in levels:
        below, share = np.divmod(level * (counts - 1), 1)
        low, high = (ordered[np.where(counts > 0, edges[:-1] + below + own, -1).astype(int)] for own in (0, share > 0))
        found.append(np.where(share > 0, low + (high - low) * share, low))
    return found
