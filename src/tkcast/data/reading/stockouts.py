"""Finding the column that flags the steps that were out of stock."""

import re

import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading import numbers
from tkcast.data.reading.formats.header import plain_name
from tkcast.data.reading.names import find_column

STOCKOUT_NAMES = r"(?:is[ _-]?)?(?:out[ _-]?of[ _-]?stock|stock[ _-]?out|sold[ _-]?out|oos)(?:[ _-]?flag)?"
FLAG = r"[01](?:[.,]0*)?"
# A column that flags a larger share of the rows has another meaning.
MOST_OUT_OF_STOCK = 0.6


def with_stockout(rows: pd.DataFrame, columns: DataParams, *, infer: bool) -> DataParams:
    """Take a yes/no column with a name such as `out_of_stock` for that flag, unless it is known in advance."""
    if infer and not columns.stockout:
        taken = [plain_name(name) for name in columns.names if name not in columns.observed]
        found = (
            name for name in rows if re.fullmatch(STOCKOUT_NAMES, plain_name(name)) and plain_name(name) not in taken
        )
        flags = (name for name in found if _is_rare_flag(find_column(rows, name)))
        columns = columns.model_copy(update={"stockout": next(flags, None)})
    observed = [name for name in columns.observed if plain_name(name) != plain_name(columns.stockout or "")]
    return columns.model_copy(update={"observed": observed})


def _is_rare_flag(column: pd.Series) -> bool:
    text = numbers.as_text(column)
    return bool(
        text.dropna().str.fullmatch(FLAG).all() and text.str.startswith("1", na=False).mean() <= MOST_OUT_OF_STOCK
    )
