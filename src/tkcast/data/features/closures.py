"""Values of a known column under which a target is always 0, such as a shop's flag for closed."""

import numpy as np
import pandas as pd

from tkcast.data.series.panel import Panel
from tkcast.stored import Stored

# The share of rows that may have a sale all the same, and how likely so many zeros may be by chance.
STRAY_SHARE, CHANCE = 0.01, 1e-4
# Where nearly all values are 0 anyway, a flag under which they are 0 shows nothing.
MOST_OTHER_ZEROS = 0.9


class Closure(Stored):
    column: str
    value: float | str
    target: str


def find_closures(training: Panel) -> list[Closure]:
    closures = []
    for target in training.columns.target:
        rows = training.values[training.values[target].notna()]
        is_zero = rows[target] == 0
        for name in training.columns.known if is_zero.any() else []:
            for value, (zeros, count) in is_zero.groupby(_flags(rows[name])).agg(["sum", "size"]).iterrows():
                elsewhere = (is_zero.sum() - zeros + 1) / (len(rows) - count + 2)
                if zeros >= (1 - STRAY_SHARE) * count and elsewhere < MOST_OTHER_ZEROS and elsewhere**zeros < CHANCE:
                    closures.append(Closure(column=name, value=value, target=target))
    return closures


def closed_cells(panel: Panel, closures: list[Closure]) -> np.ndarray:
    """Mark the cells [row, target] that a closure covers."""
    closed = np.zeros(panel.targets.shape, bool)
    for closure in closures:
        closed[:, panel.columns.target.index(closure.target)] |= panel.values[closure.column] == closure.value
    return closed


def _flags(column: pd.Series) -> pd.Series:
    """Keep the values that can mean closed: any text, either value of a yes/no column, or an amount of 0."""
    return column.where(column == 0) if column.dtype == "float64" and column.nunique() > 2 else column
