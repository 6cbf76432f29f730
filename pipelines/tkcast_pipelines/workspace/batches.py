"""Ingested batches, numbered in order of arrival and never changed: Parquet files in data/raw/ingested.

The latest have a file each. Older ones lie together in bundles, where a column gives each row's batch.
"""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow.parquet as pq

from tkcast.data.batches.checks import BATCH, CheckedBatch
from tkcast.data.series.merge import Arrival
from tkcast.errors import InputError
from tkcast.files import replacing
from tkcast.stored import Stored
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.memos import file_stamp

FORMAT, BUNDLE_FORMAT = 1, 2
T = TypeVar("T")
BUNDLE_SUFFIX = ".bundle.parquet"


class BatchMetadata(Stored):
    """What is known of a batch, kept in its file's metadata."""

    format: int = FORMAT
    source: str
    new_rows: int
    new_values: int
    revised_values: int
    end_before: str
    end: str
    """The time of the last target value, without the batch and with it."""
    columns: list[str]
    arrived: str
    on_schedule: bool

    @property
    def arrival(self) -> Arrival:
        return Arrival(pd.Timestamp(self.arrived), self.on_schedule)


def digest_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def batch_paths(workspace: Workspace) -> list[Path]:
    return sorted(workspace.ingested.glob("[0-9]*.parquet"))


def store_batch(workspace: Workspace, batch: CheckedBatch, source: str, digest: str, arrival: Arrival) -> str:
    """Write a batch, and return its name."""
    number = max(map(number_of, _every_note(workspace)), default=0) + 1
    counts = {name: getattr(batch.changes, name) for name in ("new_rows", "new_values", "revised_values")}
    rows = batch.rows.copy(deep=False)
    rows.attrs = BatchMetadata(
        source=source,
        columns=batch.columns,
        arrived=arrival.time.isoformat(),
        on_schedule=arrival.on_schedule,
        end_before=batch.end_before.isoformat(),
        end=batch.end.isoformat(),
        **counts,
    ).model_dump()
    path = workspace.ingested / f"{number:08d}-{digest}.parquet"
    with replacing(path) as scratch:
        rows.to_parquet(scratch, index=False)
    return path.name


@dataclass(frozen=True)
class Batches:
    """The content of one file."""

    rows: pd.DataFrame
    """With the column BATCH."""
    notes: dict[str, BatchMetadata]
    """By each batch's name, which is that of the file that it first had."""


def number_of(name: str) -> int:
    return int(name.partition("-")[0])


def read_batches(path: Path) -> Batches:
    with _readable(path):
        rows = pd.read_parquet(path)
    notes, rows.attrs = _notes(path, rows.attrs), {}
    rows = rows if BATCH in rows else rows.assign(**{BATCH: number_of(path.name)})
    return Batches(rows, {name: BatchMetadata(**note) for name, note in notes.items()})


def read_every_batch(workspace: Workspace) -> list[Batches]:
    """Read each batch once, though another process may be bundling them."""
    return _at_rest(workspace, lambda paths: without_repeats(map(read_batches, paths)))


def without_repeats(files: Iterable[Batches]) -> list[Batches]:
    """Keep each batch's first copy. A kill may have left one both in a bundle and on its own."""
    found, seen = [], set[str]()
    for own in files:
        new = {name: note for name, note in own.notes.items() if name not in seen}
        if len(new) == len(own.notes):
            found.append(own)
        elif new:
            found.append(Batches(own.rows[own.rows[BATCH].isin(list(map(number_of, new)))], new))
        seen |= set(new)
    return found


def batch_metadata(workspace: Workspace) -> dict[str, BatchMetadata]:
    """Return what is known of each batch, by name, the oldest first."""
    return {name: BatchMetadata(**note) for name, note in sorted(_every_note(workspace).items())}


def ingested_span(workspace: Workspace) -> tuple[pd.Timestamp, pd.Timestamp] | None:
    """Return where the targets ended before the first batch, and where they end now, both on the wall clock."""
    if not (notes := list(batch_metadata(workspace).values())):
        return None
    return pd.Timestamp(notes[0].end_before).tz_localize(None), pd.Timestamp(notes[-1].end).tz_localize(None)


def _every_note(workspace: Workspace) -> dict[str, Any]:
    def notes_of(path: Path) -> dict[str, Any]:
        with _readable(path):
            return _notes(path, json.loads((pq.read_schema(path).metadata or {}).get(b"PANDAS_ATTRS", "{}")))

    return _at_rest(workspace, lambda paths: {name: own for path in paths for name, own in notes_of(path).items()})


def _at_rest(workspace: Workspace, read: Callable[[list[Path]], T]) -> T:
    """Read the files, and again if any came or went meanwhile."""
    while True:
        before = file_stamp(workspace.ingested)
        try:
            found = read(batch_paths(workspace))
        except FileNotFoundError:
            if file_stamp(workspace.ingested) == before:
                raise
        else:
            if file_stamp(workspace.ingested) == before:
                return found


def _notes(path: Path, attributes: dict[Any, Any]) -> dict[str, Any]:
    if not 0 < attributes.get("format", 0) <= BUNDLE_FORMAT:
        raise InputError(f"{path}: not a batch that this tkcast reads. Move it away, or upgrade tkcast.")
    return attributes.get("batches") or {path.name: attributes}


@contextlib.contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path} is damaged. Restore it with `dvc checkout --force`.") from None
