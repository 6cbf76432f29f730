"""Files to frames. Only Parquet comes back typed: `table.py` decides what each column means."""

import csv
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tkcast.config.params import DataParams
from tkcast.data.reading.formats.delimited import read_delimited
from tkcast.data.reading.formats.parquet import read_parquet
from tkcast.data.reading.names import has_column
from tkcast.data.reading.wide import unpivoted
from tkcast.errors import InputError, blaming

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
UNREAD = (".numbers", ".json", ".jsonl", ".7z", ".rar", ".tar", ".tgz", ".zst")
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error, pa.ArrowException)
# openpyxl and zipfile have no errors of their own for damaged XML, an absent part or a password.
DAMAGED = (SyntaxError, KeyError, RuntimeError, ValueError)

Frame = Any
"""A pandas or polars frame, an Arrow table, or another that narwhals reads."""


def read_file(path: Path, columns: DataParams | None = None, source: str | None = None) -> pd.DataFrame:
    """`columns` says how it may be written. For messages, the index is the line, and `source` by default the path."""
    columns, source = columns or DataParams(), source or str(path)
    with blaming(source):
        if not path.is_file():
            raise InputError("no such file. Give the path of a CSV, xlsx or Parquet file.")
        try:
            frame = unpivoted(_read(path, columns), columns)
        except InputError:
            raise
        except (*UNREADABLE, *DAMAGED) as error:
            raise InputError(f"cannot be read ({str(error).strip()}). Mend it or export it again.") from None
    return with_source(frame, source, columns)


def with_source(frame: pd.DataFrame, source: str, columns: DataParams) -> pd.DataFrame:
    """Note on the frame where it is from, and how the user has said that its dates and numbers are written."""
    frame.attrs |= {"source": source, "day_first": columns.day_first, "decimal": columns.decimal}
    return frame


def _read(path: Path, columns: DataParams) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in UNREAD:
        raise InputError(f"{suffix} files are not read. Save the table as CSV, xlsx or Parquet.")
    if suffix in (".parquet", ".pq"):
        frame = numbered(read_parquet(path))
        frame.attrs = {}
        return frame
    if suffix in WORKBOOKS:
        from tkcast.data.reading.formats.workbook import read_workbook

        return read_workbook(path, columns)
    return read_delimited(path, columns)


def as_rows(frame: Frame, columns: DataParams) -> pd.DataFrame:
    """Any table as numbered pandas rows, each of one time. Rows that are counted need no column for their target."""
    frame = unpivoted(numbered(frame), columns)
    counted = columns.target if columns.aggregate == "count" else []
    return frame.assign(**{name: 1.0 for name in counted if not has_column(frame, name)})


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
