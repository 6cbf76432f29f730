"""Files to frames. Text files come back as text: `table.py` decides what each column means."""

import csv
import gzip
import io
import zlib
from collections import Counter
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa

from tkcast.errors import InputError, blaming

MAX_BYTES = 2**30
MAX_COLUMNS = 5_000
SEPARATORS = "\t;|,"
SAMPLE_LINES = 200
# Open-ended detection mistakes a few accents or a degree sign for another script.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_file(path: Path) -> pd.DataFrame:
    """Read CSV, gzipped CSV or Parquet. For messages, the index is the line and `attrs["source"]` the file."""
    with blaming(path):
        if not path.is_file():
            raise InputError("no such file. Give the path of a CSV or Parquet file.")
        suffix = path.suffix.lower()
        if suffix in (".xlsx", ".xls", ".ods", ".zip"):
            raise InputError(f"{suffix} files are not read. Save the table as CSV or Parquet.")
        try:
            if suffix in (".parquet", ".pq"):
                frame = numbered(pd.read_parquet(path))
            else:
                frame = _read_delimited(_read_text(path))
        except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException, pd.errors.ParserError) as error:
            raise InputError(f"cannot be read ({str(error).strip()}). Mend it or export it again.") from None
    frame.attrs["source"] = str(path)
    return frame


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """Number the rows from 1, keeping a named or time index as a column."""
    if frame.index.name in ("line", "row") and frame.index.is_unique:
        return frame
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row")).rename(columns=str)


def _read_text(path: Path) -> str:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        # Measured by seeking, so that a file that expands without end is never held in memory.
        stream.seek(MAX_BYTES)
        if stream.read(1):
            raise InputError(f"holds more than {MAX_BYTES // 2**30} GiB of text. Save it as Parquet.")
        stream.seek(0)
        match = charset_normalizer.from_bytes(stream.read(), cp_isolation=ENCODINGS, threshold=1).best()
    if match is None:
        raise InputError("is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    return str(match)


def _read_delimited(text: str) -> pd.DataFrame:
    lines = list(islice(io.StringIO(text[: 2**22], newline=None), SAMPLE_LINES))
    separator = max(SEPARATORS, key=lambda candidate: _agreement(_split(lines, candidate)))
    rows = _split(lines, separator)
    header = _header_row(rows)
    names = [name.strip() for name in rows[header]]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"has {len(names):,} columns; the limit is {MAX_COLUMNS:,}. Use one row per series.")
    frame = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        header=None,
        names=range(max(map(len, rows[header:]))),
        skiprows=header + 1,
        skip_blank_lines=False,
        skipinitialspace=True,
        dtype=str,
        na_filter=False,
    )
    frame = frame.apply(lambda column: column.str.strip())
    frame.index = pd.RangeIndex(header + 2, header + 2 + len(frame), name="line")
    if '"' in text:
        _check_quotes(frame, separator, len(names))
    overflowing = (frame.iloc[:, len(names) :] != "").any(axis=1)
    if overflowing.any():
        raise InputError(
            f"line {overflowing.idxmax()} has more fields than the header's {len(names)}. "
            f"Put quotes around values that contain {separator!r}."
        )
    frame = frame.iloc[:, : len(names)].set_axis(names, axis=1)
    # Exports that were joined end to end repeat their header.
    return frame[(frame != "").any(axis=1) & (frame != names).any(axis=1)]


def _check_quotes(frame: pd.DataFrame, separator: str, columns: int) -> None:
    """Two stray quotes, such as ditto marks, would swallow every row between them."""
    swallowed_row = rf"\n(?:[^\n{separator}]*[{separator}]){{{min(columns - 1, 20)}}}"
    at_fault = frame.apply(lambda column: column.str.contains(swallowed_row)).any(axis=1)
    if at_fault.any():
        raise InputError(
            f'line {at_fault.idxmax()} opens a quote (") that runs on over other rows. Remove or close it.'
        )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _agreement(rows: list[list[str]]) -> int:
    """How many rows have the commonest number of fields above one."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _header_row(rows: list[list[str]]) -> int:
    """The first row about as full as the data: titles and notes above a header fill fewer cells."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError("is empty. It needs a header and rows of times and values.")
    usual = Counter(count for count in filled if count).most_common(1)[0][0]
    if max(filled) < 2:
        raise InputError("has only one column. Separate time and values by commas, semicolons or tabs.")
    numeric = [sum(cell.strip()[:1].isdigit() for cell in row) for row in rows]
    # One cell short is still a header when it is the corner above an unnamed time column.
    candidates = [
        index
        for index, row in enumerate(rows)
        if filled[index] >= max(usual, 2) or (row and not row[0].strip() and 0 < filled[index] >= usual - 1)
    ]
    first_data = next((index for index in candidates[1:] if numeric[index] >= 2), len(rows))

    def place(index: int) -> int:
        # Of two rows as full, a second header holds units, in brackets; otherwise the first was a title.
        return -1 if any(cell.strip()[:1] in ("(", "[") for cell in rows[index]) else index

    above = [index for index in candidates if index < first_data]
    return max(above, key=lambda index: (filled[index] - numeric[index], place(index)))
