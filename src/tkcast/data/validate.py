"""What a table must satisfy before anything is fitted to it or forecast from it."""

import numpy as np
import pandas as pd

from tkcast.data.numbers import located
from tkcast.data.table import SERIES, TIME, Table
from tkcast.errors import InputError

LARGEST = 1e100


def check_values(table: Table) -> None:
    for name, column in table.rows.select_dtypes("float64").items():
        if (infinite := column.abs() > LARGEST).any():
            raise InputError(
                f"{located(column, infinite)}: {name!r} must be finite and below {LARGEST:g}. "
                "Correct the value or leave the cell empty."
            )
    for name in table.columns.static:
        distinct = table.rows.groupby(SERIES)[name].nunique()
        if (distinct > 1).any():
            raise InputError(
                f"static column {name!r} changes within series {distinct.idxmax()!r}. "
                "Name it under --known or --observed instead."
            )


def check_table(table: Table) -> None:
    for name in table.columns.target:
        if table.rows[name].isna().all():
            raise InputError(f"target column {name!r} has no values. Fill it in, or name another --target.")
    check_values(table)


def summarise_columns(table: Table) -> pd.DataFrame:
    """One row of figures for each target and covariate, up to the last row with a target."""
    rows = table.rows
    with_target = rows[table.columns.target].notna().any(axis=1)
    if with_target.any():
        rows = rows[rows[TIME] <= rows.loc[with_target, TIME].max()]
    repeated = rows.duplicated([SERIES, TIME], keep=False)
    summary = [
        {
            "column": name,
            "role": role,
            "values": int(rows[name].count()),
            "distinct": int(rows[name].nunique()),
            "missing_share": float(rows[name].isna().mean()),
            "infinite": int(np.isinf(rows[name]).sum()) if rows[name].dtype == "float64" else 0,
            "conflicts": int((rows[repeated].groupby([SERIES, TIME])[name].nunique() > 1).sum()),
        }
        for role in ("target", "known", "observed", "static")
        for name in getattr(table.columns, role)
    ]
    return pd.DataFrame(summary)
