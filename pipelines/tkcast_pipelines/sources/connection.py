"""Connecting to a user's database, and saying why that failed."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy
from sqlalchemy import Connection, NullPool
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, StatementError

from tkcast.errors import InputError
from tkcast_pipelines.failures import TransientError, first_line
from tkcast_pipelines.sources.variables import expanded, unset_note

CONNECT_SECONDS = 20  # the drivers' own limits run to minutes
LASTING = re.compile("authentication failed|does not exist|no password supplied|access denied|unable to open", re.I)
PASSING = re.compile("database is locked|deadlock|could not serialize|duplicate key", re.I)


@contextlib.contextmanager
def connected(address: str, *, create: bool = False) -> Iterator[Connection]:
    """Yield a connection whose work is rolled back unless it is committed. `create` allows a new SQLite file."""
    url = _parsed(address)
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database in (None, "", ":memory:"):
        raise InputError("names no file. Give one, as in sqlite:///forecasts.db.")
    if backend == "sqlite" and not create and not Path(url.database or "").is_file():
        raise InputError("no such file. An absolute path follows four slashes, as in sqlite:////data/meters.db.")
    is_unlimited = backend in ("postgresql", "mysql", "mariadb") and "connect_timeout" not in url.query
    options = {"connect_timeout": CONNECT_SECONDS} if is_unlimited and url.get_driver_name() != "pg8000" else {}
    try:
        connection = sqlalchemy.create_engine(url, poolclass=NullPool, connect_args=options).connect()
    except (NoSuchModuleError, ImportError) as error:
        remedy = "Install tkcast with the extra `team`" if backend == "postgresql" else "Install its SQLAlchemy driver"
        raise InputError(f"{url.drivername} cannot be opened ({first_line(error)}). {remedy}.") from None
    except DBAPIError as error:
        reason = f"cannot connect: {first_line(error.orig or error)}.{unset_note(address)}"
        raise (InputError(reason) if LASTING.search(reason) else TransientError(f"{address}: {reason}")) from None
    try:
        with connection:
            yield connection
    except StatementError as error:
        reason = first_line(error.orig or error)
        if getattr(error, "connection_invalidated", False) or PASSING.search(reason):
            raise TransientError(f"{address}: {reason}.") from None
        raise InputError(f"the database says: {reason}.") from None


def table_named(name: str) -> tuple[str, str | None]:
    """Split a table's name from its schema's, if it has one."""
    schema, _, table = name.rpartition(".")
    return table, schema or None


def _parsed(address: str) -> sqlalchemy.URL:
    try:
        # Many hosts hand out the shorter name, which SQLAlchemy does not know.
        return sqlalchemy.make_url(re.sub("^postgres://", "postgresql://", expanded(address)))
    except (ArgumentError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError("not the URL of a database. Give one such as postgresql://ann@host:5432/sales.") from None
