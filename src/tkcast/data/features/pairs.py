"""A window is a pair of an origin and a target."""

import numpy as np


def every_target(origins: np.ndarray, targets: int) -> tuple[np.ndarray, np.ndarray]:
    """Pair each origin with each target."""
    return np.repeat(origins, targets), np.tile(np.arange(targets), len(origins))


def sample_pairs(origins: np.ndarray, targets: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return every pair of origin and target, or a fixed sample of `most` of them."""
    pairs = len(origins) * targets
    # Drawn, not strided: a stride could fall in step with the daily cycle or with the targets.
    chosen = np.arange(pairs) if pairs <= most else np.sort(np.random.default_rng(0).choice(pairs, most, False))
    return origins[chosen // targets], chosen % targets
