"""In a table of sales, the steps on which nothing was sold: for want of demand, or of stock."""

import numpy as np
import pandas as pd

from tkcast.data.series.panel import Panel
from tkcast.errors import InputError

# A column is a calendar if the series agree on it at this share of the times.
AGREEING = 0.95
MOST_OUT_OF_STOCK = 0.6


def fill_covariates(panel: Panel, recorded_rows: np.ndarray) -> None:
    """Give covariates a value on the steps without a row. Left blank, they would tell a model that nothing sold.

    A calendar's value comes from the other series, an amount such as a price is carried on, and a flag or a text
    gets its commonest value.
    """
    has_row = np.zeros(len(panel.values), bool)
    has_row[recorded_rows] = True
    lacking, positions = ~has_row & (panel.positions < panel.end[panel.series_of_row]), panel.positions[has_row]
    for name in [*panel.columns.known, *panel.columns.observed] if lacking.any() else []:
        column = panel.values[name]
        given = column[has_row]
        if column.dtype == "float64" and given.nunique() > 2:
            filled = column.groupby(panel.series_of_row).ffill()
        else:
            filled = pd.Series(given.mode(dropna=False).iloc[0], column.index, column.dtype)
        by_time = given.groupby(positions)
        compared = by_time.nunique(dropna=False)[by_time.size() > 1]
        if len(compared) and (compared == 1).mean() >= AGREEING:
            shared = by_time.first().reindex(panel.positions).set_axis(column.index)
            filled = filled.mask(np.isin(panel.positions, positions), shared)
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
