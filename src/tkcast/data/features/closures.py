"""When a target is sure to be 0: under a flag such as `closed` in a known column, or once it has stopped."""

import numpy as np
import pandas as pd

from tkcast.data.features.past import Past
from tkcast.data.series.panel import Panel
from tkcast.stored import Stored

# The share of rows that may have a sale all the same, and how likely so many zeros may be by chance.
STRAY_SHARE, CHANCE = 0.01, 1e-4
# Where nearly all values are 0 anyway, a flag under which they are 0 shows nothing.
MOST_OTHER_ZEROS = 0.9
# A series has not stopped before this many zeros in a row.
FEWEST_ZEROS = 14


class Closure(Stored):
    column: str
    value: float | str
    target: str


def find_closures(training: Panel) -> list[Closure]:
    is_zero, is_there = training.targets == 0, ~np.isnan(training.targets)
    targets, closures = np.flatnonzero(is_zero.any(axis=0)), []
    for name in training.columns.known if len(targets) else []:
        flags = _flags(training.values[name])
        zeros, count = (pd.DataFrame(own[:, targets]).groupby(flags).sum() for own in (is_zero, is_there))
        elsewhere = (is_zero[:, targets].sum(0) - zeros + 1) / (is_there[:, targets].sum(0) - count + 2)
        holds = (zeros >= (1 - STRAY_SHARE) * count) & (elsewhere < MOST_OTHER_ZEROS) & (elsewhere**zeros < CHANCE)
        closures += [
            Closure(column=name, value=holds.index[value], target=training.columns.target[targets[target]])
            for value, target in zip(*np.nonzero(holds), strict=True)
        ]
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


def have_stopped(past: Past, origins: np.ndarray, targets: np.ndarray, length: int) -> np.ndarray:
    """Mark the windows [B] that end in `length` zeros or more, and have never come back from half as many."""
    length, stopped = max(length, FEWEST_ZEROS), past.at(origins, targets, np.arange(2)[None]).sum(1) == 0
    if stopped.any():
        is_zero = past.latest(origins[stopped], targets[stopped], max(past.length, length)) == 0
        steps = np.arange(is_zero.shape[1])
        run = steps - np.maximum.accumulate(np.where(is_zero, -1, steps), axis=1)
        stopped[stopped] = (run[:, -1] >= length) & ~((2 * run[:, :-1] >= length) & ~is_zero[:, 1:]).any(axis=1)
    return stopped
