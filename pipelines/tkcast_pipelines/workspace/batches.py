"""Ingested batches: a Parquet file each in data/raw/ingested, numbered in order of arrival and never changed."""

import hashlib
from pathlib import Path

import pandas as pd

from tkcast.data.batches.checks import CheckedBatch
from tkcast.data.series.merge import Arrival
from tkcast.errors import InputError
from tkcast.files import replacing
from tkcast.stored import Stored
from tkcast_pipelines.workspace.layout import Workspace

FORMAT = 1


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


def store_batch(workspace: Workspace, batch: CheckedBatch, source: str, digest: str, arrival: Arrival) -> Path:
    number = max((int(path.name.partition("-")[0]) for path in batch_paths(workspace)), default=0) + 1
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
    return path


def read_batch(path: Path) -> tuple[pd.DataFrame, BatchMetadata]:
    try:
        rows = pd.read_parquet(path)
    except ValueError:
        raise InputError(f"{path} is damaged. Restore it with `dvc checkout --force`.") from None
    if not 0 < rows.attrs.get("format", 0) <= FORMAT:
        raise InputError(f"{path}: not a batch that this tkcast reads. Move it away, or upgrade tkcast.")
    note, rows.attrs = BatchMetadata(**rows.attrs), {}
    return rows, note


def read_metadata(path: Path) -> BatchMetadata:
    return read_batch(path)[1]


def ingested_span(workspace: Workspace) -> tuple[pd.Timestamp, pd.Timestamp] | None:
    """Return where the targets ended before the first batch, and where they end now, both on the wall clock."""
    if not (paths := batch_paths(workspace)):
        return None
    before, now = read_metadata(paths[0]).end_before, read_metadata(paths[-1]).end
    return pd.Timestamp(before).tz_localize(None), pd.Timestamp(now).tz_localize(None)
