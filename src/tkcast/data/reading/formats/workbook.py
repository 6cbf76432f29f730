"""A workbook as a frame of text."""

import logging
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading.formats.header import SAMPLE_ROWS, header_row, plain_name
from tkcast.data.reading.formats.limits import check_shape
from tkcast.errors import InputError, listing

log = logging.getLogger(__name__)
MAX_UNPACKED = 2**29  # bytes, so that a small archive cannot fill the memory
SHEET_ROWS = 2**20  # Excel's own limit
SHEET = "sheet"

Cells = dict[int, list[str]]


def read_workbook(path: Path, columns: DataParams) -> pd.DataFrame:
    """Read the longest visible sheet with the columns, and any with the same header, told apart by `sheet`."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            # zipfile reads no further than these sizes, so they cannot understate.
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                raise InputError(f"unpacks to more than the limit of {MAX_UNPACKED // 2**20} MiB. Save it as CSV.")
    cells = _xlsx_sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _other_sheets(path)
    tables = {title: _table(rows, columns) for title, rows in cells.items() if rows}
    if not tables:
        raise InputError("is empty. It needs a header and rows of times and values.")
    headers = {title: list(map(plain_name, table)) for title, table in tables.items()}
    wanted = set(map(plain_name, columns.names))
    main = max(tables, key=lambda title: (len(wanted.intersection(headers[title])), len(tables[title])))
    alike = [title for title in tables if headers[title] == headers[main]]
    if len(tables) > 1:
        log.info("%s: reading the sheet%s %s.", path.name, "s" * (len(alike) > 1), listing(alike))
    if len(alike) == 1:
        return tables[main]
    parts = [
        tables[title].set_axis(tables[main].columns, axis=1).rename(index=lambda row, of=title: f"{row} of {of}")
        for title in alike
    ]
    if SHEET not in headers[main]:
        parts = [part.assign(**{SHEET: title}) for title, part in zip(alike, parts, strict=True)]
    return pd.concat(parts)


def _xlsx_sheets(path: Path) -> dict[str, Cells]:
    """Stream the visible sheets with openpyxl. calamine holds a whole rectangle, which one far cell makes huge."""
    with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs state them wrongly
        return {sheet.title: _cells(sheet.title, sheet.iter_rows(values_only=True)) for sheet in sheets}


def _other_sheets(path: Path) -> dict[str, Cells]:
    """Read .xls, .xlsb and .ods."""
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            titles = [own.name for own in book.sheets_metadata if own.visible == calamine.SheetVisibleEnum.Visible]
            sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
            for sheet in sheets.values():
                check_shape(sheet.height, sheet.width)
            return {title: _cells(title, sheet.to_python(skip_empty_area=False)) for title, sheet in sheets.items()}
    except calamine.CalamineError as error:
        raise ValueError(error) from None


def _cells(title: str, values: Iterable[Sequence[object]]) -> Cells:
    """Return the rows that hold anything, as text, by their number."""
    rows, widest = {}, 0
    for number, row in enumerate(values, 1):
        if number > SHEET_ROWS:
            raise InputError(f"sheet {title!r} has more than the {SHEET_ROWS:,} rows that a sheet can have.")
        cells = list(map(_as_text, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows[number], widest = cells, max(widest, len(cells))
            check_shape(len(rows), widest)
    return rows


def _table(rows: Cells, columns: DataParams) -> pd.DataFrame:
    numbers, cells = list(rows), list(rows.values())
    header = header_row(cells[:SAMPLE_ROWS], columns.names)
    names = cells[header]
    body = [row[: len(names)] + [""] * (len(names) - len(row)) for row in cells[header + 1 :]]
    return pd.DataFrame(body, pd.Index(numbers[header + 1 :], name="row"), names, dtype="str")


def _as_text(value: object) -> str:
    if isinstance(value, datetime):
        # A sheet counts days in floating point, so a filled-down column drifts by milliseconds.
        return (value + timedelta(milliseconds=50)).isoformat(" ", "milliseconds")[:-2]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))  # an id or a year
    if isinstance(value, float) and repr(value)[-4:-3] == "." and "e" not in repr(value):
        return f"{value!r}0"  # so that its three decimals cannot pass for thousands
    return "" if value is None else str(value).strip()
