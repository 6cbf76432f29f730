"""A table as it was given, before its columns are typed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading.names import has_column
from tkcast.data.reading.static_tables import with_static
from tkcast.data.reading.wide import unpivoted
from tkcast.errors import InputError, blaming

Frame = Any
"""A RawTable, a pandas or polars frame, an Arrow table, or another that narwhals reads."""


@dataclass(frozen=True)
class RawTable:
    rows: pd.DataFrame
    """The index is each row's line or number, for messages."""
    source: str | None = None
    """The file, for messages."""
    day_first: bool | None = None
    decimal: str | None = None
    """How the user has said that dates and numbers are written. It overrides how a model's training rows were."""
    separator: str | None = None
    untyped: bool = False
    """Whether its file has no types, so that an id of digits is a number."""
    static: tuple["RawTable", ...] = ()
    """Tables of static columns, with a row for each series or group."""

    @classmethod
    def of(cls, frame: Frame) -> "RawTable":
        """Wrap any table."""
        return frame if isinstance(frame, RawTable) else cls(numbered(frame))

    def with_static(self, tables: Frame | Sequence[Frame] | None) -> Self:
        given = tables if isinstance(tables, list | tuple) else [] if tables is None else [tables]
        return replace(self, static=(*self.static, *map(RawTable.of, given)))

    def with_rows(self, rows: pd.DataFrame) -> Self:
        return replace(self, rows=rows)


def in_long_form(frame: Frame, columns: DataParams) -> RawTable:
    """Return any table with a row for each time, and its static columns.

    Rows that are counted need no column for their target.
    """
    raw = RawTable.of(frame)
    rows, counted = unpivoted(raw.rows, columns), columns.target if columns.aggregate == "count" else []
    for table in raw.static:
        with blaming(table.source or "the static table"):
            rows = with_static(rows, table.rows, columns)
    return raw.with_rows(rows.assign(**{name: 1.0 for name in counted if not has_column(rows, name)}))


def as_pandas(frame: Frame) -> pd.DataFrame | pd.Series:
    """Convert a polars frame, an Arrow table or the like."""
    if isinstance(frame, pd.DataFrame | pd.Series):
        return frame
    import narwhals

    try:
        return narwhals.from_native(frame).lazy().collect().to_pandas()
    except TypeError:
        raise InputError(f"a {type(frame).__name__} is not a table. Give a pandas, polars or Arrow one.") from None


def numbered(frame: Frame) -> pd.DataFrame:
    """Number the rows from 1. An index that is named, or is more than numbers, stays as columns."""
    frame = as_pandas(frame)
    frame = frame.to_frame() if isinstance(frame, pd.Series) else frame
    if frame.index.name in ("line", "row") and frame.index.is_unique:
        return frame
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row")).rename(columns=str)
    for place, level in enumerate(levels):
        unnamed = "time" if len(levels) == 1 and "time" not in frame else f"index {place}"
        if (level.name is not None or not pd.api.types.is_numeric_dtype(level)) and str(level.name) not in frame:
            frame.insert(0, unnamed if level.name is None else str(level.name), level.array)
    return frame
