"""What earlier rows say about how to read later ones, which may be too few to speak for themselves."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class FormatHints:
    categorical: list[str]
    end: pd.Timestamp
    """Where the earlier rows end. It can tell day first from month first."""
    sizes: dict[str, tuple[float, float]]
    """The smallest and the largest usual size of each column's numbers. They can tell decimals from thousands."""
