"""Finding a column by its name."""

import pandas as pd

from tkcast.data.reading.formats.header import plain_name
from tkcast.errors import InputError, listing, nearest


def has_column(frame: pd.DataFrame, name: str) -> bool:
    return any(plain_name(column) == plain_name(name) for column in frame.columns)


def find_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """Return the column of that name, in any letter case or spacing."""
    places = [i for i, column in enumerate(frame.columns) if column == name] or [
        i for i, column in enumerate(frame.columns) if plain_name(column) == plain_name(name)
    ]
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are named {name!r}. Rename all but one.")
    if not places:
        guess = nearest(name, frame.columns)
        remedy = f"Did you mean {guess!r}?" if guess else "Name one of them, or add the column."
        if not name.isascii() and not "".join(frame.columns).isascii():
            remedy += " If those names are garbled, give the file's encoding, such as --encoding cp1251."
        raise InputError(f"no column {name!r}. The columns are {listing(frame.columns, 20)}. {remedy}")
    return frame.iloc[:, places[0]]
