"""Sales that a source once had and has no more, as when an order is cancelled or moved to another item."""

import pandas as pd

from tkcast.data.reading.raw import numbered
from tkcast.data.reading.table import TIME, Table
from tkcast.data.series.merge import KEY
from tkcast.errors import InputError

# More look like a table that is being loaded again.
MOST_CANCELLED, ALWAYS_ALLOWED = 0.1, 5


def with_cancellations(history: Table, batch: Table, *, plausible: bool) -> Table:
    """Add a 0 for each series and time within the batch's span that it lacks.

    Its first time may have been cut short by the source, so it is left out if the history has more rows there.
    """
    old, new, targets = history.rows, batch.rows, history.columns.target
    if (old[TIME] == (first := new[TIME].min())).sum() > (new[TIME] == first).sum() and new[TIME].max() > first:
        new = new[new[TIME] > first]
    span = old[TIME].between(first, new[TIME][new[targets].notna().any(axis=1)].max(), "right")
    sold = old.loc[span & (old[targets].abs() > 0).any(axis=1), KEY].drop_duplicates()
    gone = sold[~pd.MultiIndex.from_frame(sold).isin(pd.MultiIndex.from_frame(new[KEY]))]
    if plausible and len(gone) > max(MOST_CANCELLED * len(sold), ALWAYS_ALLOWED):
        raise InputError(
            f"lacks {len(gone):,} of the {len(sold):,} sales that the workspace has since {first}. If they were "
            "cancelled, ingest it with --accept."
        )
    # Where rows are counted, a row of 0 would count too.
    if gone.empty or history.columns.aggregate == "count":
        return Table(new, batch.columns)
    zeros = gone.assign(**dict.fromkeys(targets, 0.0))
    return Table(numbered(pd.concat([new, zeros], ignore_index=True)), batch.columns)
