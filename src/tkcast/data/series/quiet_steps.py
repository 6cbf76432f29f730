"""In a table of sales, the steps on which nothing was sold: for want of demand, or of stock."""

import numpy as np
import pandas as pd

from tkcast.data.reading.stockouts import MOST_OUT_OF_STOCK
from tkcast.data.series.panel import Panel
from tkcast.errors import InputError

# A column is a calendar if the series agree on it at this share of the times.
AGREEING = 0.95


def zero_where_nothing_happened(panel: Panel, recorded_rows: np.ndarray, last: int) -> int:
    """Put 0 in the steps without a row, up to the position of the `last` sale. Count them."""
    targets, ends = panel.values[panel.columns.target], panel.end
    # The table's last step counts only if it is over, which the series that have a row in it show.
    stop = np.minimum(last + (ends.max() > last), panel.first + panel.lengths)
    # An item that has only been planned so far has no history.
    lengths = (stop - panel.first).clip(0) * (ends > panel.start)
    empty = np.repeat(np.tile([True, False], len(ends)), np.column_stack([lengths, panel.lengths - lengths]).ravel())
    empty[recorded_rows] = False
    panel.values[panel.columns.target] = np.where(empty[:, None], 0.0, targets)
    return int(empty.sum())


def fill_covariates(panel: Panel, sold_rows: np.ndarray) -> None:
    """Give covariates a value on the steps without a sale. Left blank, they would tell a model that nothing sold.

    A calendar's value comes from the other series. Any other comes from the rows to either side, and changes at a
    random step between them: were it always at the later sale, the change would give that sale away.
    """
    rows, owner, positions = pd.Series(np.arange(len(panel.values))), panel.series_of_row, panel.positions
    for name in [*panel.columns.known, *panel.columns.observed]:
        column = panel.values[name]
        is_given = (rows.isin(sold_rows) | column.notna()).to_numpy()
        if not (lacking := ~is_given & (positions < panel.end[owner])).any():
            continue
        given = rows.where(is_given).groupby(owner)
        source, after = given.ffill(), given.bfill()
        if name in panel.columns.known:
            chance = pd.util.hash_array(positions[source.fillna(0).astype(int)]) / 2**64
            source = source.mask(rows - source > chance * (after - source), after)
        filled = column.reindex(source).set_axis(column.index)
        by_time = column[is_given].groupby(positions[is_given])
        compared = by_time.nunique(dropna=False)[by_time.size() > 1]
        if len(compared) and (compared == 1).mean() >= AGREEING:
            shared = by_time.first().reindex(positions).set_axis(column.index)
            filled = filled.mask(np.isin(positions, positions[is_given]), shared)
        panel.values[name] = column.mask(lacking, filled)


def blank_stockouts(panel: Panel) -> int:
    """Blank the targets where the flag says out of stock, since demand then is unknown. Count those steps."""
    if (name := panel.columns.stockout) not in panel.values:
        return 0
    flagged, targets = panel.values[name] > 0, panel.values[panel.columns.target]
    sold = (targets > 0).any(axis=1)
    if sold.any() and flagged[sold].mean() > MOST_OUT_OF_STOCK and flagged.mean() > MOST_OUT_OF_STOCK:
        raise InputError(
            f"{name!r} flags {flagged[sold].mean():.0%} of the steps with sales as out of stock. If it marks those in "
            "stock, give a column with the opposite meaning."
        )
    panel.values.loc[flagged, panel.columns.target] = np.nan
    return int(flagged.sum())
