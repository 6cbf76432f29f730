"""Splits many windows into chunks, which bounds the memory of forecasting them."""

from collections.abc import Iterator

import numpy as np

from tkcast.data.features.pairs import every_target
from tkcast.data.features.windows import Windows

WINDOWS_AT_ONCE, VALUES_AT_ONCE = 4096, 200_000


def windows_at_once(windows: Windows) -> int:
    return max(min(WINDOWS_AT_ONCE, VALUES_AT_ONCE // windows.horizon), 1)


def in_chunks(origins: np.ndarray, windows: Windows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield every pair of origin and target, a bounded number at a time."""
    size = max(windows_at_once(windows) // windows.sizes.targets, 1)
    for start in range(0, len(origins), size):
        yield every_target(origins[start : start + size], windows.sizes.targets)
