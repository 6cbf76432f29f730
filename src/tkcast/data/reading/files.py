"""Files to frames. Only Parquet comes back typed: `table.py` decides what each column means."""

import csv
import lzma
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa

from tkcast.config.params import DataParams
from tkcast.data.reading.formats.delimited import read_delimited
from tkcast.data.reading.formats.parquet import read_parquet
from tkcast.data.reading.raw import RawTable
from tkcast.data.reading.wide import unpivoted
from tkcast.errors import InputError, blaming

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
UNREAD = (".numbers", ".json", ".jsonl", ".7z", ".rar", ".tar", ".tgz", ".zst")
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error, pa.ArrowException)
# openpyxl and zipfile have no errors of their own for damaged XML, an absent part or a password.
DAMAGED = (SyntaxError, KeyError, RuntimeError, ValueError)


def read_file(path: Path, columns: DataParams | None = None, source: str | None = None) -> RawTable:
    """Read a file as `columns` says that it is written. Messages call it `source`, or else by its path."""
    columns, source = columns or DataParams(), source or str(path)
    with blaming(source):
        if not path.is_file():
            raise InputError("no such file. Give the path of a CSV, xlsx or Parquet file.")
        try:
            raw = _read(path, columns)
            rows = unpivoted(raw.rows, columns)
        except InputError:
            raise
        except (*UNREADABLE, *DAMAGED) as error:
            raise InputError(f"cannot be read ({str(error).strip()}). Mend it or export it again.") from None
    return RawTable(rows, source, columns.day_first, columns.decimal, raw.separator, raw.untyped)


def _read(path: Path, columns: DataParams) -> RawTable:
    suffix = path.suffix.lower()
    if suffix in UNREAD:
        raise InputError(f"{suffix} files are not read. Save the table as CSV, xlsx or Parquet.")
    if suffix in (".parquet", ".pq"):
        return RawTable.of(read_parquet(path))
    if suffix in WORKBOOKS:
        from tkcast.data.reading.formats.workbook import read_workbook

        return RawTable(read_workbook(path, columns), untyped=True)
    rows, separator = read_delimited(path, columns)
    return RawTable(rows, separator=separator, untyped=True)
