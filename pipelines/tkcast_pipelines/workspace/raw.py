"""The raw data: every file in data/raw read as one table, with the ingested batches laid over it."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.batches.checks import BATCH, with_batches
from tkcast.data.reading.files import read_file
from tkcast.data.reading.names import find_column, has_column
from tkcast.data.reading.packing import joined, plain_text
from tkcast.data.reading.raw import RawTable, in_long_form, numbered
from tkcast.data.series.merge import Arrival
from tkcast.errors import InputError, blaming
from tkcast_pipelines.workspace.batches import batch_paths, number_of, read_every_batch
from tkcast_pipelines.workspace.data_files import data_files, raw_stamp
from tkcast_pipelines.workspace.layout import RAW, Workspace
from tkcast_pipelines.workspace.memos import digest
from tkcast_pipelines.workspace.tables import notes_of, read_with_notes, write_with_notes


def static_tables(workspace: Workspace, columns: DataParams) -> list[RawTable]:
    """Read the tables of static columns."""
    return [read_static(path, columns, str(path.relative_to(workspace.root))) for path in data_files(workspace.static)]


def read_static(path: Path, columns: DataParams, source: str | None = None) -> RawTable:
    return read_file(path, DataParams(series=columns.series, static=columns.static, encoding=columns.encoding), source)


def with_static(workspace: Workspace, columns: DataParams, rows: RawTable | None) -> RawTable | None:
    """Give rows that came with a request the workspace's static tables, which may describe a new series."""
    return rows and rows.with_static(static_tables(workspace, columns))


def raw_source(workspace: Workspace) -> str:
    """Name the raw data for messages: its one file, or else its folder."""
    paths = [*data_files(workspace.raw), *batch_paths(workspace)]
    return str(RAW / paths[0].name if len(paths) == 1 else RAW)


def read_raw(
    workspace: Workspace, columns: DataParams, waiting: Sequence[tuple[pd.DataFrame, Arrival]] = ()
) -> RawTable:
    """Read the raw data. `waiting` are batches that are checked but not yet stored."""
    if not data_files(workspace.raw):
        raise InputError(f"{RAW} holds no file. Restore it with `dvc checkout` or `dvc pull`, or copy a table there.")
    if not waiting and batch_paths(workspace):
        return RawTable(_merged(workspace, columns), str(RAW), static=tuple(static_tables(workspace, columns)))
    return _read_afresh(workspace, columns, waiting)


def _merged(workspace: Workspace, columns: DataParams) -> pd.DataFrame:
    """Return the files with the batches laid over them. That takes longer than reading the result, so it is kept."""
    # Times without a zone meet their arrivals on this machine's clock.
    path, key = workspace.private / "merged.parquet", digest(workspace, (raw_stamp(workspace), columns, time.tzname))
    with contextlib.suppress(OSError, ValueError):
        if notes_of(path).get("key") == key:
            return read_with_notes(path)[0]
    rows = _read_afresh(workspace, columns, ()).rows
    with contextlib.suppress(OSError):
        write_with_notes(path, rows, key=key)
    return rows


def _read_afresh(
    workspace: Workspace, columns: DataParams, waiting: Sequence[tuple[pd.DataFrame, Arrival]]
) -> RawTable:
    paths = data_files(workspace.raw)
    raw = replace(read_files(paths, columns, RAW), source=str(RAW / paths[0].name if len(paths) == 1 else RAW))
    raw, stored = raw.with_static(static_tables(workspace, columns)), read_every_batch(workspace)
    if not stored and not waiting:
        return raw
    notes = sorted((item for own in stored for item in own.notes.items()), key=lambda item: item[0])
    after = number_of(notes[-1][0]) + 1 if notes else 0
    batches = [
        *(own.rows for own in stored),
        *(rows.assign(**{BATCH: after + n}) for n, (rows, _) in enumerate(waiting)),
    ]
    with blaming(raw.source):
        rows = with_batches(raw, batches, columns, [*(note.arrival for _, note in notes), *(own for _, own in waiting)])
    return RawTable(numbered(rows), str(RAW), static=raw.static)


def read_files(paths: Sequence[Path], columns: DataParams, place: Path) -> RawTable:
    """Read files as one table. Messages say that they lie in `place`."""
    files = {path.name: read_file(path, columns) for path in paths}
    return files[paths[0].name] if len(paths) == 1 else _joined(files, columns, place)


def _joined(files: dict[str, RawTable], columns: DataParams, place: Path) -> RawTable:
    parts = []
    for file, raw in files.items():
        with blaming(place / file):
            part = frame = in_long_form(raw, columns).rows
            # A static column may be in a table of its own.
            optional = [*columns.static, *columns.optional]
            names = [
                name for name in [*columns.names, *columns.optional] if name not in optional or has_column(frame, name)
            ]
            if columns.time:
                named = {name: find_column(frame, name) for name in names}
                others = frame.loc[:, ~frame.columns.duplicated(keep=False)]
                part = pd.concat([pd.DataFrame(named), others.drop(columns=[c.name for c in named.values()])], axis=1)
        parts.append(part.set_axis(frame.index.astype("str") + f" of {file}"))
    if any(not plain_text(part[:0]).dtypes.equals(plain_text(parts[0][:0]).dtypes) for part in parts):
        parts = [part.astype("str") for part in parts]
    separators = {raw.separator for raw in files.values()}
    separator = separators.pop() if len(separators) == 1 else None
    rows, untyped = joined(parts, ignore_index=False).rename_axis("line"), any(raw.untyped for raw in files.values())
    return RawTable(rows, None, columns.day_first, columns.decimal, separator, untyped)
