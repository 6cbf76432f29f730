"""What a workspace needs of its file system. Hard links are not among it: without them, files are copied."""

import contextlib
import sqlite3
import tempfile
from pathlib import Path

from tkcast.errors import InputError
from tkcast_pipelines.failures import full_disk


def check_file_system(folder: Path) -> None:
    """Refuse a place without file locks, or without the write-ahead log of SQLite, which Prefect's database needs."""
    import fcntl  # which Windows lacks, where `inspect` must still load

    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        try:
            with (Path(scratch) / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with contextlib.closing(sqlite3.connect(Path(scratch) / "probe.db")) as database:
                database.executescript("pragma synchronous = off; pragma journal_mode = wal; create table probe (x);")
        except (OSError, sqlite3.OperationalError) as error:
            if full_disk(error):
                raise
            raise InputError(
                f"{folder} is on a file system without the locks or shared memory that SQLite needs ({error}), as some "
                "network drives are. Put the workspace on a local disk."
            ) from None
