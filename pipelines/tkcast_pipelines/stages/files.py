"""The tables that stages hand on, as Parquet beside a description in JSON."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading.table import Table
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Split
from tkcast.data.series.versions import Versions
from tkcast.data.time_grid.grid import TimeGrid
from tkcast.files import replacing
from tkcast.stored import Stored
from tkcast_pipelines.workspace.layout import Workspace


class TableDescription(Stored):
    columns: DataParams


class PanelDescription(Stored):
    grid: TimeGrid
    columns: DataParams
    series: list[str]
    first: list[int]
    lengths: list[int]
    split: Split


def save_table(workspace: Workspace, table: Table) -> None:
    _save(workspace.outputs("validate"), table.rows, table.versions, TableDescription(columns=table.columns))


def load_table(workspace: Workspace) -> Table:
    folder = workspace.outputs("validate")
    columns = TableDescription.read(folder / "rows.json").columns
    return Table(pd.read_parquet(folder / "rows.parquet"), columns, versions=_versions(folder))


def save_panel(workspace: Workspace, panel: Panel, split: Split) -> None:
    description = PanelDescription(
        grid=panel.grid,
        columns=panel.columns,
        series=panel.series,
        first=panel.first.tolist(),
        lengths=panel.lengths.tolist(),
        split=split,
    )
    _save(workspace.outputs("clean"), panel.values, panel.versions.rows if panel.versions else None, description)


def load_panel(workspace: Workspace) -> tuple[Panel, Split]:
    folder = workspace.outputs("clean")
    known, values = PanelDescription.read(folder / "rows.json"), pd.read_parquet(folder / "rows.parquet")
    panel = Panel(known.grid, known.columns, known.series, np.array(known.first), np.array(known.lengths), values)
    versions = _versions(folder)
    return replace(panel, versions=None if versions is None else Versions(versions, known.columns.known)), known.split


def _versions(folder: Path) -> pd.DataFrame | None:
    return pd.read_parquet(folder / "versions.parquet") if (folder / "versions.parquet").exists() else None


def _save(folder: Path, rows: pd.DataFrame, versions: pd.DataFrame | None, description: Stored) -> None:
    (folder / "versions.parquet").unlink(missing_ok=True)
    for name, table in (("rows", rows), ("versions", versions)):
        if table is not None:
            with replacing(folder / f"{name}.parquet") as scratch:
                table.to_parquet(scratch, index=False)
    description.write(folder / "rows.json")
