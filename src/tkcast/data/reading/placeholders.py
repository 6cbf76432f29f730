"""Numbers that loggers and publishers write where they have no value, such as -9999."""

import numpy as np
import pandas as pd

_NINES = [float(f"{'9' * digits}.{'9' * decimals}") for digits in range(2, 13) for decimals in range(4)]
_REPEATED = [float(digit * count) for digit in "678" for count in range(4, 8)]
_INTEGER_LIMITS = [float(2**bits - less) for bits in (15, 16, 31, 32) for less in (0, 1)]
CODES = np.unique([*_NINES, *_REPEATED, *_INTEGER_LIMITS, 999.25, 9998, 99998])
# From here on, a number is a type's largest value or a file format's fill value.
HUGE = 1e20
# Smaller codes, such as 999, are common prices.
SMALLEST_PLAIN_CODE, TIMES_THE_LARGEST = 9999, 5


def is_code(values: np.ndarray) -> np.ndarray:
    """Whether each value looks like a placeholder. It is one only if it also lies apart from the other values."""
    sizes = np.abs(values)
    nearest = CODES[np.searchsorted(CODES, sizes * (1 - 1e-7)).clip(max=len(CODES) - 1)]
    # A tolerance, since the value may have been stored as float32.
    return (np.abs(sizes - nearest) <= 1e-7 * nearest) | (sizes >= HUGE)


def plain_placeholders(column: pd.Series, *, amounts: bool = False) -> np.ndarray:
    """The codes that no other value of the column comes near. Among `amounts`, -999 may be a refund and 9999 a sale."""
    values = column.to_numpy()
    codes = is_code(values)
    if not codes.any():
        return codes
    low, high = (reduce(values[~codes], initial=np.nan) for reduce in (np.fmin.reduce, np.fmax.reduce))
    large = np.abs(values) >= SMALLEST_PLAIN_CODE
    below = (values < 0) & ~(values >= min(low, 0) - (high - low) * (low < 0)) & (large | (not amounts))
    return codes & (below | (large & (not amounts) & ~(np.abs(values) <= TIMES_THE_LARGEST * max(abs(low), abs(high)))))
