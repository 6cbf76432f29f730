"""Later tables laid over earlier ones: a revised value wins, and a blank never erases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tkcast.data.stamps.zones import localise
from tkcast.data.table import SERIES, TIME, Table
from tkcast.errors import InputError

KEY = [SERIES, TIME]


@dataclass(frozen=True)
class Changes:
    rows: np.ndarray
    """Which rows of the batch change anything."""
    new_rows: int
    new_values: int
    revised_values: int


def overlay(tables: Sequence[Table]) -> Table:
    """Times that one table repeats stay repeated, for the grid to merge."""
    rows = pd.concat([table.rows for table in tables], ignore_index=True)
    rank = pd.Series(np.repeat(np.arange(len(tables)), [len(table.rows) for table in tables]))
    key = rows.groupby(KEY, sort=False).ngroup()
    names = rows.columns.drop(KEY)
    for name in names:
        rows[name] = rows[name].where(rank == rank.where(rows[name].notna()).groupby(key).transform("max"))
    # What is left of the earlier rows fills the blanks of the latest, so that a revision is not a duplicate.
    latest = rank == rank.groupby(key).transform("max")
    earlier = _by_key(rows[~latest], key[~latest]).reindex(key[latest]).set_axis(rows.index[latest])
    rows = rows[latest].fillna(earlier)
    return Table(rows.set_axis(pd.RangeIndex(1, len(rows) + 1, name="row")), tables[0].columns)


def changes(history: Table, batch: Table) -> Changes:
    keys = pd.MultiIndex.from_frame(batch.rows[KEY])
    shared = history.rows[history.rows[TIME].between(batch.rows[TIME].min(), batch.rows[TIME].max())]
    summed = history.columns.target if history.columns.aggregate == "sum" else []
    new, known = (_by_key(rows, [rows[name] for name in KEY], summed) for rows in (batch.rows, shared))
    old = known.reindex(index=new.index, columns=new.columns)
    added, revised = new.notna() & old.isna(), new.notna() & old.notna() & (new.astype(object) != old.astype(object))
    unknown = ~new.index.isin(known.index)
    return Changes(
        rows=((added | revised).any(axis=1) | unknown).reindex(keys).to_numpy(),
        new_rows=int(unknown.sum()),
        new_values=int(added.sum(axis=None)),
        revised_values=int(revised.sum(axis=None)),
    )


def localised(table: Table) -> Table:
    """In data.timezone if there is one, so that the two halves of a repeated hour have keys of their own."""
    zone, rows = table.columns.timezone, table.rows
    return Table(rows.assign(**{TIME: localise(rows[TIME], zone, rows[SERIES])}), table.columns) if zone else table


def in_zone_of(history: Table, batch: Table, *, checked: bool) -> Table:
    """The batch with its times written as the history's are. One `checked` under other settings must stay readable."""
    times, known = localised(batch).rows[TIME], history.rows[TIME]
    if (times.dt.tz is None) != (known.dt.tz is None):
        # Days keep their dates, with or without an offset.
        if known.dt.tz is None and (checked or (known - known.dt.normalize()).nunique() == 1):
            times = times.dt.tz_localize(None)
        else:
            have, lack = ("the earlier rows", "these times") if known.dt.tz else ("these times", "the earlier rows")
            raise InputError(f"{have} have a time zone and {lack} do not. Write them alike, or set data.timezone.")
    return Table(batch.rows.assign(**{TIME: times.dt.tz_convert(known.dt.tz) if known.dt.tz else times}), batch.columns)


def as_raw(table: Table) -> pd.DataFrame:
    """Typed rows under the user's names, which read back as the same table."""
    columns = table.columns
    rows = table.rows.rename(columns={TIME: columns.time[0], SERIES: columns.series or SERIES})
    for time_of_day in columns.time[1:]:
        rows[time_of_day] = 0  # the first column holds it already
    return rows if columns.series else rows.drop(columns=SERIES)


def _by_key(rows: pd.DataFrame, key: pd.Series | list[pd.Series], summed: Sequence[str] = ()) -> pd.DataFrame:
    groups = rows.drop(columns=KEY).groupby(key)
    merged = groups.agg({name: "mean" if c.dtype == "float64" else "last" for name, c in groups.obj.items()})
    return merged.assign(**{name: groups[name].sum(min_count=1) for name in summed})
