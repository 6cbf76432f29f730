"""Numbers that loggers and publishers write where they have no value, such as -9999."""

import numpy as np
import pandas as pd

_NINES = [float(f"{'9' * digits}.{'9' * decimals}") for digits in range(2, 13) for decimals in range(4)]
_REPEATED = [float(digit * count) for digit in "678" for count in range(4, 8)]
_INTEGER_LIMITS = [float(2**bits - less) for bits in (15, 16, 31, 32) for less in (0, 1)]
CODES = np.unique([*_NINES, *_REPEATED, *_INTEGER_LIMITS, 999.25, 9998, 99998])
# From here on, a number is a type's largest value or a file format's fill value.
HUGE = 1e20
# Smaller codes, such as 999, are common prices. A code must also be this many times the largest real value.
SMALLEST_PLAIN_CODE, TIMES_THE_LARGEST = 9999, 5
# Relative, since a code may have been stored as float32.
TOLERANCE = 1e-7
SMALLEST_CODE = CODES[0] * (1 - TOLERANCE)


def is_code(values: np.ndarray) -> np.ndarray:
    """Mark the values that look like placeholders. A value is one only if it also lies apart from the others."""
    found = (values >= SMALLEST_CODE) | (values <= -SMALLEST_CODE)
    sizes = np.abs(values[found])
    nearest = CODES[np.searchsorted(CODES, sizes * (1 - TOLERANCE)).clip(max=len(CODES) - 1)]
    found[found] = (np.abs(sizes - nearest) <= TOLERANCE * nearest) | (sizes >= HUGE)
    return found


def plain_placeholders(column: pd.Series, *, amounts: bool = False) -> np.ndarray:
    """Mark the codes that no other value comes near. Among `amounts`, -999 may be a refund and 9999 a sale."""
    values = column.to_numpy()
    codes = is_code(values)
    if not codes.any():
        return codes
    low, high = (reduce(values[~codes], initial=np.nan) for reduce in (np.fmin.reduce, np.fmax.reduce))
    large = np.abs(values) >= SMALLEST_PLAIN_CODE
    below = (values < 0) & ~(values >= min(low, 0) - (high - low) * (low < 0)) & (large | (not amounts))
    return codes & (below | (large & (not amounts) & ~(np.abs(values) <= TIMES_THE_LARGEST * max(abs(low), abs(high)))))
