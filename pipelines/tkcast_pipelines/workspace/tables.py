"""Typed tables and panels as Parquet files, with their versions. What describes them is in the file's metadata."""

import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from tkcast.config.params import DataParams
from tkcast.data.reading.formats.parquet import read_columns
from tkcast.data.reading.ids import Spelling
from tkcast.data.reading.table import Table
from tkcast.data.series.merge import join_versions, split_versions
from tkcast.data.series.panel import Panel
from tkcast.data.series.versions import Versions
from tkcast.data.time_grid.grid import TimeGrid
from tkcast.files import replacing
from tkcast_pipelines.workspace.layout import Workspace

SPELLINGS = TypeAdapter(dict[str, Spelling])


def save_table(path: Path, table: Table, **notes: str) -> None:
    rows = table.rows
    if table.versions is not None:
        rows = join_versions(rows, table.versions.set_axis(rows.index[:1].repeat(len(table.versions))), keep_index=True)
    write_with_notes(
        path,
        rows,
        columns=table.columns.model_dump(mode="json"),
        notes=[table.notes, table.first_notes],
        spellings=SPELLINGS.dump_python(table.spellings),
        **notes,
    )


def load_table(path: Path) -> tuple[Table, dict[str, Any]]:
    """Return the table, and the notes that it was saved with."""
    rows, notes = read_with_notes(path)
    table = Table(rows, DataParams(**notes["columns"]), *notes["notes"])
    return split_versions(replace(table, spellings=SPELLINGS.validate_python(notes.get("spellings", {})))), notes


def save_panel(workspace: Workspace, panel: Panel) -> None:
    folder = workspace.outputs("clean")
    write_with_notes(folder / "rows.parquet", panel.values, **_described(panel))
    (folder / "versions.parquet").unlink(missing_ok=True)
    if panel.versions:
        write_with_notes(folder / "versions.parquet", panel.versions.rows.reset_index(drop=True))


def load_panel(workspace: Workspace) -> Panel:
    """Load the rows as the stage `clean` left them."""
    rows, versions = (workspace.outputs("clean") / name for name in ("rows.parquet", "versions.parquet"))
    return _panel(*read_with_notes(rows), read_with_notes(versions)[0] if versions.exists() else None)


def as_parquet(panel: Panel) -> tuple[bytes, dict[str, Any], bytes | None]:
    """Pack a panel to be sent: its values, its description, and any versions."""
    return panel.values.to_parquet(), _described(panel), panel.versions.rows.to_parquet() if panel.versions else None


def from_parquet(sent: tuple[bytes, dict[str, Any], bytes | None]) -> Panel:
    values, notes, versions = sent
    return _panel(
        pd.read_parquet(io.BytesIO(values)), notes, pd.read_parquet(io.BytesIO(versions)) if versions else None
    )


def _described(panel: Panel) -> dict[str, Any]:
    described = {name: getattr(panel, name).model_dump(mode="json") for name in ("grid", "columns")}
    spans = {"series": panel.series, "first": panel.first.tolist(), "lengths": panel.lengths.tolist()}
    return described | spans | {"spellings": SPELLINGS.dump_python(dict(panel.spellings))}


def _panel(values: pd.DataFrame, notes: dict[str, Any], versions: pd.DataFrame | None) -> Panel:
    columns = DataParams(**notes["columns"])
    return Panel(
        TimeGrid.model_validate(notes["grid"]),
        columns,
        notes["series"],
        np.array(notes["first"]),
        np.array(notes["lengths"]),
        values,
        None if versions is None else Versions(versions, columns.known),
        SPELLINGS.validate_python(notes.get("spellings", {})),
    )


def write_with_notes(path: Path, rows: pd.DataFrame, **notes: Any) -> None:
    rows = rows.copy(deep=False)
    rows.attrs = notes
    with replacing(path) as scratch:
        rows.to_parquet(scratch, write_page_checksum=True)


def read_with_notes(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    rows = read_columns(path, page_checksum_verification=True)
    notes, rows.attrs = rows.attrs, {}
    return rows, notes


def notes_of(path: Path) -> dict[str, Any]:
    """Read a file's notes without its rows."""
    return json.loads((pq.read_schema(path).metadata or {}).get(b"PANDAS_ATTRS", "{}"))
