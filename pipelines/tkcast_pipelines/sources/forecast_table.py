"""Writing a forecast to a table of a database, where each delivery stands once."""

from typing import Any

import pandas as pd
import sqlalchemy as sql

from tkcast.errors import InputError, blaming, listing
from tkcast_pipelines.sources.connection import connected, table_named
from tkcast_pipelines.sources.remote_files import is_file_system

KEY = ("model", "delivery", "series", "target", "time")
# Some forecasts lack these. The table has them always, so that it fits the next forecast too.
OPTIONAL = {"fallback": "", "from_peers": False, "rolled": False}
# MySQL limits the length of a key.
KEY_TEXT = sql.Text().with_variant(sql.String(190), "mysql", "mariadb", "mssql")
ROWS_AT_ONCE = 10_000


def write_forecast(
    forecast: pd.DataFrame, address: str, name: str, *, model: str, delivery: str, replace: bool
) -> bool:
    """Write the rows in one transaction, and say whether they were written.

    If the model's delivery is there already, nothing is written unless `replace`. Then these series' rows give way.
    """
    if is_file_system(address):
        raise InputError(f"{address} is the address of files. Give a local file, or the URL of a database.")
    rows = _as_stored(forecast, model, delivery)
    table_name, schema = table_named(name)
    columns = [sql.Column(str(own), _type_of(rows[own]), primary_key=own in KEY, autoincrement=False) for own in rows]
    table = sql.Table(table_name, sql.MetaData(), *columns, schema=schema)
    same = (table.c["model"] == model) & (table.c["delivery"] == delivery)
    with blaming(address), connected(address, create=True) as connection:
        table.create(connection, checkfirst=True)
        present = {column["name"] for column in sql.inspect(connection).get_columns(table_name, schema)}
        if absent := [own for own in rows if own not in present]:
            raise InputError(f"the table {name!r} has no column {listing(absent)}. Add it, or name a new table.")
        if not replace and connection.scalar(sql.select(sql.func.count()).select_from(table).where(same)):
            return False
        own_series = table.delete().where(same, table.c["series"] == sql.bindparam("name"))
        connection.execute(own_series, [{"name": series} for series in rows["series"].unique()])
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = rows[start : start + ROWS_AT_ONCE].astype(object)
            connection.execute(table.insert(), part.where(part.notna(), None).to_dict("records"))
        connection.commit()
    return True


def _as_stored(forecast: pd.DataFrame, model: str, delivery: str) -> pd.DataFrame:
    rows = forecast.rename(columns={"model": "model_id", "delivery": "delivery_id"})
    rows = rows.assign(**{name: value for name, value in OPTIONAL.items() if name not in rows})
    # SQLite drops a zone, and with it what tells the halves of a repeated hour apart.
    rows = rows.assign(**{name: own.dt.tz_convert("UTC") for name, own in rows.select_dtypes("datetimetz").items()})
    return pd.concat([pd.DataFrame({"model": model, "delivery": delivery}, rows.index), rows], axis=1)


def _type_of(column: pd.Series) -> Any:
    if pd.api.types.is_datetime64_any_dtype(column):
        return sql.DateTime(timezone=column.dt.tz is not None)
    kinds = {"b": sql.Boolean(), "i": sql.BigInteger(), "u": sql.BigInteger(), "f": sql.Double()}
    return kinds.get(column.dtype.kind, KEY_TEXT if column.name in KEY else sql.Text())
