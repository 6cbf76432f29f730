"""Tables to files."""

from pathlib import Path

import pandas as pd

from tkcast.errors import InputError
from tkcast.files import replacing

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
FORMULA = r"^(?![+-]?\d+(?:\.\d+)?$)(?=[=+\-@\t\r])"


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise InputError(f"{path}: cannot write a table there. Give a file name that ends in .csv or .parquet.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    check_destination(path)
    with replacing(path) as scratch:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(scratch, index=False)
        else:
            spreadsheet_safe(table).to_csv(scratch, index=False)


def spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before names and text that a spreadsheet would take for a formula."""
    table = table.copy(deep=False)
    for name, column in table.select_dtypes("str").items():
        distinct = pd.Series(column.dropna().unique(), dtype=object)
        risky = distinct[distinct.str.contains(FORMULA)]
        table[name] = column.mask(column.isin(risky), "'" + column)
    return table.set_axis(table.columns.astype(object).str.replace(FORMULA, "'", regex=True), axis=1)


def write_workbook(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook()
    for row, values in enumerate([list(table.columns), *table.itertuples(index=False)], 1):
        for column, value in enumerate(values, 1):
            if not isinstance(value, str):
                book.active.cell(row, column, value)
            elif value:
                # Left to itself, openpyxl stores text that begins with = as a formula.
                book.active.cell(row, column, ILLEGAL_CHARACTERS_RE.sub("", value)).data_type = "s"
    with replacing(path) as scratch:
        book.save(scratch)
