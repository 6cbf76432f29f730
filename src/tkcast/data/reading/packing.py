"""Text in a large table is packed: each cell is a code for one of the column's distinct texts.

A partition of that table is unpacked again, so only code that handles the whole table meets packed text.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

# A table of more rows than the first figure is large, and is worked on in partitions of about the second.
LARGE_ROWS, PARTITION_ROWS = 2_000_000, 400_000


def is_large(rows: int) -> bool:
    return rows > LARGE_ROWS


def is_packed(rows: pd.DataFrame) -> bool:
    return any(isinstance(kind, pd.CategoricalDtype) for kind in rows.dtypes)


def cells_of(distinct: ExtensionArray, codes: np.ndarray) -> ExtensionArray:
    """Look up each code, where -1 is a blank. Text is packed if the codes are many."""
    if distinct.dtype != "str" or not is_large(len(codes)):
        return distinct.take(codes, allow_fill=True)
    return pd.Categorical(distinct).take(codes, allow_fill=True)


def codes_of(column: pd.Series, *, sort: bool = False) -> tuple[np.ndarray, pd.Index]:
    """Return a code for each cell, -1 if it is blank, and the distinct values that the column has."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return pd.factorize(column, sort=sort)
    codes, names = column.array.codes, column.cat.categories
    is_used = np.zeros(len(names) + 1, bool)
    is_used[codes] = True
    recoded, used = np.full(len(is_used), -1, codes.dtype), np.flatnonzero(is_used[:-1])
    recoded[used], distinct = pd.factorize(names[used], sort=sort)
    return recoded[codes], distinct


def unpacked(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with plain text, unless they are still many."""
    return rows if is_large(len(rows)) else plain_text(rows)


def taken(rows: pd.DataFrame, places: np.ndarray) -> pd.DataFrame:
    """Return the rows at those places, numbered from 0. The place -1 gives an empty row."""
    columns = {name: column.array.take(places, allow_fill=True) for name, column in rows.items()}
    return unpacked(pd.DataFrame(columns, pd.RangeIndex(len(places)), copy=False))


def plain_text(rows: pd.DataFrame) -> pd.DataFrame:
    packed = {name: column.array for name, column in rows.items() if column.dtype == "category"}
    if not packed:
        return rows
    texts = {n: own.categories.astype("str").array.take(own.codes, allow_fill=True) for n, own in packed.items()}
    return rows.assign(**texts)


def joined(parts: Sequence[pd.DataFrame], *, ignore_index: bool = True) -> pd.DataFrame:
    """Concatenate frames. A column that is packed in any of them is packed in the result."""
    for name in {name for part in parts for name, column in part.items() if column.dtype == "category"}:
        distinct = [pd.Index(part[name].unique()).dropna().tolist() for part in parts if name in part]
        kind = pd.CategoricalDtype(list(dict.fromkeys(chain(*distinct))))
        parts = [part.assign(**{name: _packed_as(kind, part, name)}) for part in parts]
    return pd.concat(parts, ignore_index=ignore_index)


def _packed_as(kind: pd.CategoricalDtype, rows: pd.DataFrame, name: str) -> pd.Categorical:
    given = rows[name] if name in rows else pd.Series(np.nan, rows.index)
    return given.astype("category").array.set_categories(kind.categories)


def with_cells(column: pd.Series, rows: np.ndarray, values: pd.Series) -> pd.Series:
    """Return a copy of the column with `values` in those rows."""
    if column.dtype == "category":
        values = values.astype("str")
        column = column.cat.add_categories(pd.Index(values.dropna().unique()).difference(column.cat.categories))
    column = column.copy()
    column.iloc[rows] = values.array
    return column


def in_slices(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (rows.iloc[start : start + PARTITION_ROWS] for start in range(0, len(rows) or 1, PARTITION_ROWS))
