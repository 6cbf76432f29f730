"""A later file, typed as the rows before it were. It may have only some of their columns, as a weather feed has."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.merge import KEY
from tkcast.data.names import find_column, has_column
from tkcast.data.precedent import Precedent
from tkcast.data.read import numbered
from tkcast.data.table import ISSUED, SERIES, TIME, VERSION, Table, parse_table
from tkcast.errors import InputError, listing


def typed(frame: pd.DataFrame, columns: DataParams, precedent: Precedent | None = None) -> Table:
    """Columns without a role come along as text, since a later run may give them one."""
    frame = numbered(frame)
    table = parse_table(frame, columns, precedent)
    roles = [name for name in [*table.columns.names, *columns.optional] if has_column(frame, name)]
    rest = frame.loc[table.rows.index, ~frame.columns.duplicated(keep=False)]
    rest = rest.drop(columns=["", ISSUED, VERSION, *(find_column(frame, n).name for n in roles)], errors="ignore")
    return replace(table, rows=table.rows.join(rest.astype("str").replace("", np.nan)))


def typed_like(history: Table, frame: pd.DataFrame, issued: str | None = None) -> Table:
    """`issued` names its column of issue times, if that is not the history's."""
    frame, columns, old = numbered(frame), history.columns, history.rows
    values = [*columns.target, *columns.covariates]
    absent = [name for name in values if not has_column(frame, name)]
    if absent == values and not (columns.baseline and has_column(frame, columns.baseline)):
        raise InputError(f"has none of the columns {listing(values)}. Its own are {listing(frame.columns, 20)}.")
    # Weather may be for all series, and its time column may have another name.
    shared = bool(columns.series) and not has_column(frame, columns.series or "") and set(columns.target) <= set(absent)
    own: dict[str, object] = {"issued": str(find_column(frame, issued).name)} if issued else {}
    own |= {"series": None} if shared else {}
    own |= {} if all(has_column(frame, name) for name in columns.time) else {"time": [], "periods_a_day": None}
    categorical = [name for name in columns.covariates if old[name].dtype != "float64"]
    usual = old.select_dtypes("float64").abs().groupby(old[SERIES]).mean()
    sizes = {name: (size.min(), size.max()) for name, size in usual.items()}
    precedent = Precedent(categorical, old[TIME][old[columns.target].notna().any(axis=1)].max(), sizes)
    rows = typed(frame.assign(**dict.fromkeys(absent, np.nan)), columns.model_copy(update=own), precedent).rows
    if shared:
        rows = numbered(pd.concat([rows.assign(**{SERIES: name}) for name in old[SERIES].unique()], ignore_index=True))
    names = [name for name in old.columns.drop(KEY) if has_column(rows, name)]
    return Table(rows.rename(columns={find_column(rows, name).name: name for name in names}), columns)
