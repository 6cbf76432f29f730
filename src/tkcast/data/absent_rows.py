"""What a step without a row means: a reading that was lost, or a day on which nothing was sold."""

import numpy as np
import pandas as pd

from tkcast.data.grid import DAY, HOUR
from tkcast.data.panel import Panel
from tkcast.errors import InputError

# Absent rows are a habit of a series once there are this many separate gaps, and they are this share of its steps.
FEWEST_GAPS, LEAST_ABSENT, OFTEN_ABSENT = 5, 0.02, 0.1
# Counts that are 1 this often would also be 0 now and then, if zeros were written down.
SHARE_OF_ONES = 0.05
# Amounts that come this near 0, as a share of their median, or whose smallest is this common, may be sales.
NEAR_ZERO, SHARE_OF_THE_SMALLEST = 0.25, 0.1
MOST_RETURNS, FEWEST_CYCLES = 0.05, 3


def are_zeros(panel: Panel, recorded_rows: np.ndarray) -> bool:
    """Whether the steps without a row are plainly zeros. Raises InputError if they may be, and may not."""
    values, owner = panel.targets, panel.series_of_row
    absent = panel.positions < panel.observed_span[1][owner]
    absent[recorded_rows] = False
    if (
        panel.grid.step < HOUR
        or absent.sum() < FEWEST_GAPS
        or (values == 0).any()
        or np.mean(values < 0) > MOST_RETURNS
    ):
        return False
    gaps = np.bincount(owner, absent & ~np.roll(absent, 1))
    share = np.where(gaps >= FEWEST_GAPS, np.bincount(owner, absent) / panel.lengths, 0)
    habitual = values[(share >= LEAST_ABSENT)[owner] & ~np.isnan(values).any(axis=1)]
    if len(habitual) and (habitual % 1 == 0).all() and (habitual == 1).mean(axis=0).min() >= SHARE_OF_ONES:
        return True
    if panel.grid.step >= DAY and (doubtful := (share >= OFTEN_ABSENT) & _may_be_sales(panel, absent)).any():
        series = int(np.where(doubtful, share, 0).argmax())
        where = f" of series {panel.series[series]!r}" if panel.columns.series else ""
        first = panel.grid.label(panel.positions[(absent & (owner == series)).argmax()])
        raise InputError(
            f"{share[series]:.0%} of the steps{where} have no row, such as {first}, and no row is 0. If nothing was "
            "sold then, add --aggregate sum; if the values are unknown, --aggregate mean. In params.yaml or Python, "
            "set data.aggregate."
        )
    return False


def _may_be_sales(panel: Panel, absent: np.ndarray) -> np.ndarray:
    """For each series: its amounts come near 0 or repeat a smallest one, or a weekday or season has no rows."""
    amounts = pd.Series(np.where(panel.targets[:, 0] > 0, panel.targets[:, 0], np.nan))
    groups, cycle = amounts.groupby(panel.series_of_row), next(iter(panel.grid.periods), 1)
    smallest = (amounts == groups.transform("min")).groupby(panel.series_of_row).sum()
    by_phase = pd.Series(absent).groupby([panel.series_of_row, panel.grid.clock(panel.positions) % cycle])
    always = by_phase.all() & (by_phase.size() >= FEWEST_CYCLES)
    small = (groups.min() < NEAR_ZERO * groups.median()) | (
        smallest >= np.maximum(SHARE_OF_THE_SMALLEST * groups.count(), 2)
    )
    return (small | always.groupby(level=0).any()).to_numpy()
