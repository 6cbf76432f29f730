"""Static columns that come in a table of their own, such as a list of stores with their types."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading import numbers
from tkcast.data.reading.formats.header import plain_name
from tkcast.data.reading.ids import join_ids, parse_labels
from tkcast.data.reading.names import find_column, has_column
from tkcast.data.reading.packing import cells_of, codes_of
from tkcast.errors import InputError, listing


def static_roles(rows: pd.DataFrame, tables: Sequence[pd.DataFrame], columns: DataParams) -> dict[str, list[str]]:
    """Return the settings under which the tables are used.

    Unless they are named, the ids are the columns that a table shares with the rows, and its others are static.
    """
    shared = [
        str(find_column(rows, name).name) for table in tables for name in table if name and has_column(rows, name)
    ]
    static = list(columns.static)
    # A column that two tables have, such as `name`, is neither's unless it is named.
    counts = Counter(map(plain_name, [*rows, *columns.names, *(name for table in tables for name in table)]))
    for table in tables:
        if not any(has_column(table, name) for name in columns.static):
            static += [name for name in table if name and counts[plain_name(name)] == 1]
    return {"data.series": columns.ids or list(dict.fromkeys(shared)), "data.static": static}


def with_static(rows: pd.DataFrame, table: pd.DataFrame, columns: DataParams) -> pd.DataFrame:
    """Give the rows the table's static columns. A series that the table lacks keeps what its rows say."""
    wanted = [name for name in columns.covariates if name in columns.static or not has_column(rows, name)]
    keys, names = ([name for name in own if has_column(table, name)] for own in (columns.ids, wanted))
    if not names or not all(has_column(rows, key) for key in keys):
        return rows
    if not keys:
        raise InputError(
            f"has none of the columns that tell series apart ({listing(columns.ids) or 'none is named'}). "
            f"Its own are {listing(table.columns, 20)}. Add one, or name it with --series."
        )
    listed, owners = (join_ids([parse_labels(find_column(own, key)) for key in keys]) for own in (table, rows))
    values = pd.DataFrame({name: _with_decimal_points(find_column(table, name)) for name in names})[listed.notna()]
    by_id = values.mask(values.isin([""])).groupby(listed)
    changing = by_id.nunique() > 1
    if changing.any(axis=None):
        name = changing.any().idxmax()
        raise InputError(f"gives {changing[name].idxmax()!r} more than one {name!r}. Keep one row for each.")
    values = by_id.first()
    codes, distinct = codes_of(owners)
    places = np.append(values.index.get_indexer(distinct), -1)[codes]
    is_listed = places >= 0
    for name in names:
        # Packed, the digits of a number would pass for a category.
        cells, is_number = values[name].array, numbers.looks_numeric(values[name])
        column = pd.Series(cells.take(places, allow_fill=True) if is_number else cells_of(cells, places), rows.index)
        if has_column(rows, name):
            own = find_column(rows, name)
            column = column.astype(object).where(is_listed, own) if own[~is_listed].count() else column
        rows = rows.assign(**{str(own.name) if has_column(rows, name) else name: column})
    return rows


def _with_decimal_points(column: pd.Series) -> pd.Series:
    """Parse numbers that have commas here, since the rows' own file may write its numbers another way."""
    if not (column.astype("str").str.contains(",").any() and numbers.looks_numeric(column)):
        return column
    return numbers.parse_columns({str(column.name): column}, None, {}, wary=False)[0][str(column.name)]
