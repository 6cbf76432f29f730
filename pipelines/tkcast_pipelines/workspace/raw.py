"""The raw data: every file in data/raw read as one table, with the ingested batches laid over it."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.batches.checks import with_batches
from tkcast.data.reading.files import read_file
from tkcast.data.reading.names import find_column, has_column
from tkcast.data.reading.raw import RawTable, in_long_form, numbered
from tkcast.data.series.merge import Arrival
from tkcast.errors import InputError, blaming
from tkcast_pipelines.workspace.batches import batch_paths, read_batch
from tkcast_pipelines.workspace.layout import RAW, Workspace

PARTIAL_SUFFIXES = (".tmp", ".part", ".partial", ".crdownload", ".filepart")


def data_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_file() and is_data_name(path.name))


def is_data_name(name: str) -> bool:
    # Editors and spreadsheets leave lock and backup files beside the ones that they have open.
    return name[0] not in ".~" and name[-1] != "~"


def static_tables(workspace: Workspace, columns: DataParams) -> list[RawTable]:
    """Read the tables of static columns."""
    return [read_static(path, columns, str(path.relative_to(workspace.root))) for path in data_files(workspace.static)]


def read_static(path: Path, columns: DataParams, source: str | None = None) -> RawTable:
    return read_file(path, DataParams(series=columns.series, static=columns.static, encoding=columns.encoding), source)


def with_static(workspace: Workspace, columns: DataParams, rows: RawTable | None) -> RawTable | None:
    """Give rows that came with a request the workspace's static tables, which may describe a new series."""
    return rows and rows.with_static(static_tables(workspace, columns))


def raw_stamp(workspace: Workspace) -> tuple[object, ...]:
    """Return a value that changes when the raw data does. Batches never change, so their folder stands for them."""
    found = []
    for path in [*data_files(workspace.raw), *data_files(workspace.static), workspace.ingested]:
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            found.append((path.name, status.st_ctime_ns, status.st_size))
    return tuple(found)


def raw_source(workspace: Workspace) -> str:
    """Name the raw data for messages: its one file, or else its folder."""
    paths = [*data_files(workspace.raw), *batch_paths(workspace)]
    return str(RAW / paths[0].name if len(paths) == 1 else RAW)


def read_raw(
    workspace: Workspace, columns: DataParams, waiting: Sequence[tuple[pd.DataFrame, Arrival]] = ()
) -> RawTable:
    """Read the raw data. `waiting` are batches that are checked but not yet stored."""
    paths = data_files(workspace.raw)
    if not paths:
        raise InputError(f"{RAW} holds no file. Restore it with `dvc checkout` or `dvc pull`, or copy a table there.")
    raw = replace(read_files(paths, columns, RAW), source=str(RAW / paths[0].name if len(paths) == 1 else RAW))
    raw = raw.with_static(static_tables(workspace, columns))
    stored = [(rows, note.arrival) for rows, note in map(read_batch, batch_paths(workspace))]
    if not (batches := [*stored, *waiting]):
        return raw
    with blaming(raw.source):
        rows = with_batches(raw, [rows for rows, _ in batches], columns, [arrival for _, arrival in batches])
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
    if any(not part.dtypes.equals(parts[0].dtypes) for part in parts):
        parts = [part.astype("str") for part in parts]
    separators = {raw.separator for raw in files.values()}
    separator = separators.pop() if len(separators) == 1 else None
    rows, untyped = pd.concat(parts).rename_axis("line"), any(raw.untyped for raw in files.values())
    return RawTable(rows, None, columns.day_first, columns.decimal, separator, untyped)
