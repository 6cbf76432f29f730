"""Typed tables and panels as Parquet files, with their versions. What describes them is in the file's metadata."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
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
        rows = join_versions(rows, table.versions.set_axis(rows.index[:1].repeat(len(table.versions))))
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
    described = {name: getattr(panel, name).model_dump(mode="json") for name in ("grid", "columns")}
    spans = {"series": panel.series, "first": panel.first.tolist(), "lengths": panel.lengths.tolist()}
    write_with_notes(
        folder / "rows.parquet",
        panel.values,
        **described,
        **spans,
        spellings=SPELLINGS.dump_python(dict(panel.spellings)),
    )
    (folder / "versions.parquet").unlink(missing_ok=True)
    if panel.versions:
        write_with_notes(folder / "versions.parquet", panel.versions.rows.reset_index(drop=True))


def load_panel(workspace: Workspace) -> Panel:
    """Load the rows as the stage `clean` left them."""
    folder = workspace.outputs("clean")
    values, notes = read_with_notes(folder / "rows.parquet")
    grid, columns = TimeGrid.model_validate(notes["grid"]), DataParams(**notes["columns"])
    panel = Panel(grid, columns, notes["series"], np.array(notes["first"]), np.array(notes["lengths"]), values)
    panel = replace(panel, spellings=SPELLINGS.validate_python(notes.get("spellings", {})))
    if not (folder / "versions.parquet").exists():
        return panel
    return replace(panel, versions=Versions(read_with_notes(folder / "versions.parquet")[0], columns.known))


def write_with_notes(path: Path, rows: pd.DataFrame, **notes: Any) -> None:
    rows = rows.copy(deep=False)
    rows.attrs = notes
    with replacing(path) as scratch:
        rows.to_parquet(scratch, write_page_checksum=True)


def read_with_notes(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    rows = read_columns(path, page_checksum_verification=True)
    notes, rows.attrs = rows.attrs, {}
    return rows, notes
