"""What is fixed for each series: its ids and its static columns. Series with the same value in one form a group."""

import numpy as np
import pandas as pd

from tkcast.data.reading.ids import split_ids
from tkcast.data.reading.packing import plain_text
from tkcast.data.series.panel import Panel

# Only the first few columns are searched for a pattern, or reported on.
MOST_GROUPINGS = 8
# A column of numbers names groups only if it has at most this many values.
MOST_CODES = 12


def attributes(panel: Panel) -> pd.DataFrame:
    """Return each series' ids and static columns, in the panel's order."""
    static = {name: panel.first_values(name) for name in panel.columns.static}
    return plain_text(split_ids(panel.series, panel.columns.ids).assign(**static))


def grouping_columns(panel: Panel) -> pd.DataFrame:
    """Return the attributes that put the series into several groups, of two or more on average."""
    found = attributes(panel)
    most = np.minimum(np.where(found.dtypes == "float64", MOST_CODES, len(found)), len(found) // 2)
    return found.loc[:, ((found.nunique() > 1) & (found.nunique() <= most)).to_numpy(bool)].iloc[:, :MOST_GROUPINGS]
