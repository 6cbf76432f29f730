"""Fetching a source's rows into local files: all of them, or what may have changed since the last time."""

import contextlib
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from tkcast.config.params import DataParams, SourceParams
from tkcast.errors import InputError, blaming, errors_naming
from tkcast.stored import Stored
from tkcast_pipelines.sources.connection import connected
from tkcast_pipelines.sources.database import Bookmark, Rows
from tkcast_pipelines.sources.remote_files import explaining, is_file_system, list_files, write_parquet
from tkcast_pipelines.workspace.batches import digest_of
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_files

ALL_FILES = "all files.parquet"


class Seen(Stored):
    """What has been taken in from a source. Without it, the next fetch takes everything, and no harm is done."""

    format: int = 1
    source: str
    """A hash of its address, and of its table or query."""
    bookmark: Bookmark | None = None
    stamps: dict[str, str] = {}
    digests: dict[str, str] = {}
    """By the name of each file."""

    @classmethod
    def nothing(cls, source: SourceParams) -> "Seen":
        return cls(source=hashlib.sha256(source.model_dump_json().encode()).hexdigest()[:16])

    @classmethod
    def in_workspace(cls, workspace: Workspace, source: SourceParams) -> "Seen":
        with contextlib.suppress(OSError, ValueError):
            if (seen := cls.read(workspace.source_seen)).source == cls.nothing(source).source:
                return seen
        return cls.nothing(source)


@dataclass(frozen=True)
class Fetched:
    files: list[Path]
    """Those that differ from the last fetch's, the oldest first."""
    seen: Seen
    """To be stored once they are taken in."""


def fetch(source: SourceParams, folder: Path, seen: Seen | None = None, columns: DataParams | None = None) -> Fetched:
    """Fetch into `folder` what has not been `seen`. A database needs the `columns` to tell which rows those are."""
    assert source.url
    seen = seen or Seen.nothing(source)
    with blaming(source.url):
        if not is_file_system(source.url):
            files, update = _from_a_database(source, folder, seen, columns)
        elif source.table or source.query:
            raise InputError("a table or a query is for a database, and this is the address of files.")
        else:
            files, update = _from_files(source.url, folder, seen, columns)
    digests = {path.name: digest_of(path) for path in files}
    changed = [path for path in files if digests[path.name] != seen.digests.get(path.name)]
    return Fetched(changed, seen.model_copy(update=update | {"digests": seen.digests | digests}))


def with_bookmark(seen: Seen, source: SourceParams, columns: DataParams, fetched_rows: int) -> Seen:
    """Add a database's bookmark after its first fetch, which had to come before its columns were known."""
    assert source.url
    if is_file_system(source.url):
        return seen
    with blaming(source.url), connected(source.url) as connection:
        bookmark = (rows := Rows(connection, source)).bookmark(columns)
        # Rows that have come since the fetch might lie before it.
        return seen.model_copy(update={"bookmark": bookmark}) if rows.counts(columns)[0] == fetched_rows else seen


def joined_files(paths: list[Path], columns: DataParams) -> Path:
    """Write files that lie in one folder as one table, beside them."""
    return write_parquet(read_files(paths, columns, paths[0].parent).rows, paths[0].with_name(ALL_FILES))


def _from_a_database(
    source: SourceParams, folder: Path, seen: Seen, columns: DataParams | None
) -> tuple[list[Path], dict]:
    path = folder / f"{re.sub(r'[^A-Za-z0-9_-]+', '_', source.table or 'query')[:100]}.parquet"
    with connected(str(source.url)) as connection:
        rows = Rows(connection, source)
        # First, so that a row that comes meanwhile is taken next time.
        bookmark = columns and rows.bookmark(columns)
        count = rows.save(path, columns, seen.bookmark if bookmark else None)
    return [path] * bool(count), {"bookmark": bookmark}


def _from_files(address: str, folder: Path, seen: Seen, columns: DataParams | None) -> tuple[list[Path], dict]:
    with explaining(address):
        listed = list_files(address)
        changed = [file for file in listed if not file.stamp or file.stamp != seen.stamps.get(file.name)]
        # Several files may each have a share of one day's sales, which would replace the others' if it came alone.
        together = columns if columns and columns.adds_rows and changed and len(listed) > 1 else None
        paths = [file.download(folder) for file in (listed if together else changed)]
    if together:
        with errors_naming(address, folder):
            paths = [joined_files(paths, together)]
    return paths, {"stamps": {file.name: file.stamp for file in listed}}
