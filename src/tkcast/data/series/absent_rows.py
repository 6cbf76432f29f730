"""What a step without a row means: a reading that was lost, or a day on which nothing was sold."""

import numpy as np
import pandas as pd

from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY, MINUTE
from tkcast.errors import InputError

# Absent rows are a habit of a series once there are this many separate gaps, and they are this share of its steps.
FEWEST_GAPS, LEAST_ABSENT, OFTEN_ABSENT = 5, 0.02, 0.1
# No working feed loses this many readings.
MOSTLY_ABSENT = 0.45
# A series that leaves its zeros out may still write down this many for each absent row.
STRAY_ZEROS = 0.05
# Counts that are 1 this often would also be 0 now and then, if zeros were written down.
SHARE_OF_ONES = 0.05
# Amounts that come this near 0, as a share of their median, or whose smallest is this common, may be sales.
NEAR_ZERO, SHARE_OF_DROPS, SHARE_OF_THE_SMALLEST = 0.25, 0.03, 0.1
# Sales have at most this share of negative values. A time is closed if it has no row in this many cycles or more.
MOST_RETURNS, FEWEST_CYCLES = 0.05, 3


def are_zeros(panel: Panel, recorded_rows: np.ndarray) -> bool:
    """Tell whether the steps without a row are plainly zeros. Raise InputError if they could be either."""
    values, owner = panel.targets, panel.series_of_row
    absent = panel.positions < panel.end[owner]
    absent[recorded_rows] = False
    if panel.grid.step < MINUTE or absent.sum() < FEWEST_GAPS or np.mean(values < 0) > MOST_RETURNS:
        return False
    gaps, lacking = np.bincount(owner, absent & ~np.roll(absent, 1)), np.bincount(owner, absent)
    # A series that writes its zeros down does not leave them out.
    skips = (gaps >= FEWEST_GAPS) & (np.bincount(owner, (values == 0).any(axis=1)) <= STRAY_ZEROS * lacking)
    share = np.where(skips, lacking / panel.lengths, 0)
    habitual = values[(share >= LEAST_ABSENT)[owner] & ~np.isnan(values).any(axis=1)]
    if len(habitual) and (habitual % 1 == 0).all() and (habitual == 1).mean(axis=0).min() >= SHARE_OF_ONES:
        return True
    if not (share >= OFTEN_ABSENT).any():
        return False
    like_sales = _is_ever_closed(panel, absent) | (_has_small_amounts(panel) & (panel.grid.step >= DAY))
    if (doubtful := (share >= MOSTLY_ABSENT) | ((share >= OFTEN_ABSENT) & like_sales)).any():
        series = int(np.where(doubtful, share, 0).argmax())
        where = f" of series {panel.series[series]!r}" if panel.columns.series else ""
        first = panel.grid.label(panel.positions[(absent & (owner == series)).argmax()])
        raise InputError(
            f"{share[series]:.0%} of the steps{where} have no row, such as {first}. If nothing was "
            "sold then, add --aggregate sum; if the values are unknown, --aggregate mean. In params.yaml or Python, "
            "set data.aggregate."
        )
    return False


def _has_small_amounts(panel: Panel) -> np.ndarray:
    """Mark the series whose amounts come near 0, or often equal the smallest, as one item's price does."""
    amounts = pd.Series(np.where(panel.targets[:, 0] > 0, panel.targets[:, 0], np.nan))
    groups = amounts.groupby(panel.series_of_row)
    smallest = (amounts == groups.transform("min")).groupby(panel.series_of_row).sum()
    repeated = smallest >= np.maximum(SHARE_OF_THE_SMALLEST * groups.count(), 2)
    # A trend that starts from nothing comes near 0 too, but never drops there.
    drops = (amounts < groups.ffill().groupby(panel.series_of_row).shift() / 2).groupby(panel.series_of_row).sum()
    erratic = drops >= SHARE_OF_DROPS * groups.count()
    return ((groups.min() < NEAR_ZERO * groups.median()) & erratic | repeated).to_numpy()


def _is_ever_closed(panel: Panel, absent: np.ndarray) -> np.ndarray:
    """Mark the series in which a good part of the day, week or year never has a row."""
    cycle = max(panel.grid.periods, default=1)
    by_phase = pd.Series(absent).groupby([panel.series_of_row, panel.grid.clock(panel.positions) % cycle])
    never = by_phase.all() & (by_phase.size() >= FEWEST_CYCLES)
    return (never.groupby(level=0).mean() >= OFTEN_ABSENT).to_numpy()
