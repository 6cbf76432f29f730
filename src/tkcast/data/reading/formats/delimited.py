"""CSV and its relatives, plain or compressed, as a frame of text."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tkcast.config.params import DataParams
from tkcast.data.reading.formats.header import FIGURE, SAMPLE_ROWS, header_row, plain_name
from tkcast.data.reading.formats.limits import check_bytes, check_shape
from tkcast.errors import InputError, listing

SEPARATORS = "\t;|,"
OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Bytes and cells that are read at a time, to bound memory.
BLOCK, CELLS_AT_ONCE = 2**22, 2**21
# Room for a remark that has more separators in it than any sampled row.
SPARE_FIELDS = 8
# A separator is a candidate if it splits this share as many rows evenly as the best one does.
LEAST_AGREEMENT = 0.6
# A quoted line with this many separators is a swallowed row, however wide the table.
SEPARATORS_OF_A_ROW = 20


@dataclass(frozen=True)
class _Layout:
    encoding: str
    separator: str
    header: int
    fields: int


def read_delimited(path: Path, columns: DataParams) -> tuple[pd.DataFrame, str]:
    """Return the cells as text, indexed by line, and the file's separator."""
    line_count, has_quotes = _measure(path)
    with _opened(path) as stream:
        # Among all code pages, the few letters of a header cannot tell which one it is.
        encodings = ["utf_8", "utf_16", "utf_32", columns.encoding or "cp1252"]
        match = charset_normalizer.from_bytes(stream.read(), cp_isolation=encodings, threshold=1).best()
    if match is None:
        raise InputError(f"is not text in Unicode or {encodings[-1]}. Name its encoding with --encoding.")
    encoding = match.encoding
    del match
    with _opened(path) as stream, io.TextIOWrapper(stream, encoding) as text:
        lines = list(islice(io.StringIO(text.read(BLOCK).removeprefix("\ufeff")), SAMPLE_ROWS))
    separator = _separator(lines, columns.names)
    rows = _split(lines, separator)
    header = header_row(rows, columns.names)
    names = [name.strip() for name in rows[header]]
    if max(map(len, rows)) < 2:
        raise InputError("has only one column. Separate time and values by commas, semicolons or tabs.")
    fields = max(map(len, rows[header:]))
    check_shape(line_count, fields)
    layout = _Layout(encoding, separator, header, fields)
    # Arrow is several times faster, but takes only rows of one length, with nothing before a quote. A remark below
    # the table may have more separators in it than any row.
    attempts = [_parts_by_arrow(path, layout)] * (separator != " " and not any(' "' in line for line in lines))
    for parts in [*attempts, _parts_by_pandas(path, layout)]:
        with suppress(pa.ArrowInvalid, pd.errors.ParserError):
            frame = _joined(parts, layout, names, has_quotes)
            break
    else:
        frame = _joined(
            _parts_by_pandas(path, replace(layout, fields=fields + SPARE_FIELDS)), layout, names, has_quotes
        )
    return frame, separator


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() != ".zip":
        with OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
            yield stream
        return
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not (name.endswith("/") or name.startswith("__MACOSX/"))]
        if len(names) != 1:
            raise InputError(f"holds {len(names)} files ({listing(names)}). Unpack it and give the table's.")
        with archive.open(names[0]) as stream:
            yield stream


def _measure(path: Path) -> tuple[int, bool]:
    """Count the lines, and tell whether anything is quoted. A file that expands without end is never held whole."""
    size, lines, has_quotes = 0, 0, False
    with _opened(path) as stream:
        while block := stream.read(BLOCK):
            ends = block.count(b"\n") or block.count(b"\r")
            if not ends and len(block) == BLOCK:
                raise InputError(f"has a line longer than the limit of {BLOCK // 2**20} MiB. It is not a table.")
            size, lines, has_quotes = size + len(block), lines + ends, has_quotes or b'"' in block
            check_bytes(size)
            check_shape(lines, 1)
    return lines, has_quotes


def _parts_by_arrow(path: Path, layout: _Layout) -> Iterator[pd.DataFrame]:
    names = list(map(str, range(layout.fields)))
    reading = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=4 * BLOCK,
        skip_rows=layout.header + 1,
        column_names=names,
        encoding=layout.encoding,
    )
    parsing = pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False)
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()))
    with _opened(path) as stream:
        start = 0
        for batch in pyarrow.csv.open_csv(stream, reading, parsing, as_text):
            rows = pd.RangeIndex(start, start := start + len(batch))
            yield batch.to_pandas().set_axis(range(layout.fields), axis=1).set_axis(rows)


def _parts_by_pandas(path: Path, layout: _Layout) -> Iterator[pd.DataFrame]:
    options: dict[str, Any] = {"sep": layout.separator, "header": None, "names": range(layout.fields)}
    options |= {"index_col": False, "skiprows": layout.header + 1, "skip_blank_lines": False, "skipinitialspace": True}
    with _opened(path) as stream, io.TextIOWrapper(stream, layout.encoding) as text:
        yield from pd.read_csv(text, chunksize=CELLS_AT_ONCE // layout.fields, dtype=str, na_filter=False, **options)


def _joined(parts: Iterator[pd.DataFrame], layout: _Layout, names: list[str], has_quotes: bool) -> pd.DataFrame:
    kept = []
    for part in parts:
        part = part.apply(lambda column: column.str.strip()).set_axis(part.index + layout.header + 2)
        if has_quotes:
            _check_quotes(part, layout.separator, len(names))
        _check_overflow(part, layout.separator, len(names))
        part = part.iloc[:, : len(names)]
        # Exports that were joined end to end repeat their header.
        kept.append(part[(part != "").any(axis=1) & (part != names).any(axis=1)])
    return pd.concat(kept or [pd.DataFrame(columns=range(len(names)))]).set_axis(names, axis=1).rename_axis("line")


def _check_overflow(rows: pd.DataFrame, separator: str, columns: int) -> None:
    """Refuse a row with figures that runs past the last column: its values would be out of place. A remark may."""
    long = rows[(rows.iloc[:, columns:] != "").any(axis=1)]
    if len(long):
        figures = long.apply(lambda column: column.str.match(FIGURE.pattern)).sum(axis=1)
        if (at_fault := figures > ~long[0].str.match(FIGURE.pattern)).any():
            raise InputError(
                f"line {at_fault.idxmax()} has more fields than the header's {columns}. "
                f"Put quotes around values that contain {separator!r}."
            )


def _check_quotes(rows: pd.DataFrame, separator: str, columns: int) -> None:
    """Refuse two stray quotes, such as ditto marks, that would swallow every row between them."""
    swallowed_row = rf"\n(?:[^\n{separator}]*[{separator}]){{{min(columns - 1, SEPARATORS_OF_A_ROW)}}}"
    rows = rows[rows.apply(lambda column: column.str.contains("\n", regex=False)).any(axis=1)]
    if len(rows) and (at_fault := rows.apply(lambda column: column.str.contains(swallowed_row)).any(axis=1)).any():
        raise InputError(
            f'line {at_fault.idxmax()} opens a quote (") that runs on over other rows. Remove or close it.'
        )


def _separator(lines: list[str], expected: list[str]) -> str:
    """Pick the separator that splits out the `expected` names and that most lines agree on. Spaces count half."""
    wanted, splits = set(map(plain_name, expected)), {mark: _split(lines, mark) for mark in SEPARATORS + " "}
    agreement = {mark: _agreement(rows) / (2 if mark == " " else 1) for mark, rows in splits.items()}

    def names_found(mark: str) -> int:
        return max((len(wanted.intersection(map(plain_name, row))) for row in splits[mark] if len(row) > 1), default=0)

    plausible = [mark for mark in splits if agreement[mark] >= LEAST_AGREEMENT * max(agreement.values())]
    return max(plausible, key=lambda mark: (names_found(mark), agreement[mark]))


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _agreement(rows: list[list[str]]) -> int:
    """Count the rows that have the commonest number of fields above one."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
