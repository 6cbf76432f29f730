"""The rows that a command is given: a file, or a URL with perhaps a table or a query."""

import contextlib
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tkcast.config.addresses import is_address
from tkcast.config.params import DataParams, SourceParams
from tkcast.data.reading.raw import RawTable
from tkcast.errors import InputError, errors_naming
from tkcast_pipelines.workspace.raw import read_files

if TYPE_CHECKING:
    from tkcast_pipelines.sources.fetching import Seen


@dataclass(frozen=True)
class Given:
    files: list[Path]
    name: str
    """For messages. It holds no secret."""
    source: SourceParams | None = None
    seen: "Seen | None" = None

    def read(self, columns: DataParams) -> RawTable:
        return replace(read_files(self.files, columns, self.files[0].parent), source=self.name)


@contextlib.contextmanager
def given_data(reference: str, arguments: Namespace) -> Iterator[Given]:
    """Yield local files that hold the rows. What was fetched is deleted after the block."""
    if not is_address(reference):
        check_no_selection(arguments)
        yield Given([Path(reference)], reference)
        return
    from tkcast_pipelines.sources.fetching import fetch
    from tkcast_pipelines.sources.variables import SOURCE_PREFIX, anchored, without_secrets

    url = anchored(without_secrets(reference, SOURCE_PREFIX), Path.cwd())
    source = SourceParams(url=url, table=arguments.table, query=arguments.query)
    with tempfile.TemporaryDirectory() as folder:
        fetched = fetch(source, Path(folder))
        if not fetched.files:
            raise InputError(f"{url}: has no rows, or no file matches.")
        with errors_naming(url, fetched.files[0] if len(fetched.files) == 1 else Path(folder)):
            yield Given(fetched.files, url, source, fetched.seen)


def given_rows(arguments: Namespace, columns: DataParams) -> RawTable | None:
    """Read the rows of `--data`, if there are any."""
    if not arguments.data:
        check_no_selection(arguments)
        return None
    with given_data(arguments.data, arguments) as given:
        return given.read(columns)


def check_no_selection(arguments: Namespace) -> None:
    if arguments.table or arguments.query:
        raise InputError(
            "--table and --query say what to read from a database. Give its URL, as in --data sqlite:///sales.db."
        )
