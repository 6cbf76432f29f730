"""The tables that stages hand on, as Parquet beside a description in JSON."""

from pathlib import Path

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.grid import TimeGrid
from tkcast.data.panel import Panel
from tkcast.data.split import Split
from tkcast.data.table import Table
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
    _save(workspace.outputs("validate"), table.rows, TableDescription(columns=table.columns))


def load_table(workspace: Workspace) -> Table:
    folder = workspace.outputs("validate")
    return Table(pd.read_parquet(folder / "rows.parquet"), TableDescription.read(folder / "rows.json").columns)


def save_panel(workspace: Workspace, panel: Panel, split: Split) -> None:
    description = PanelDescription(
        grid=panel.grid,
        columns=panel.columns,
        series=panel.series,
        first=panel.first.tolist(),
        lengths=panel.lengths.tolist(),
        split=split,
    )
    _save(workspace.outputs("clean"), panel.values, description)


def load_panel(workspace: Workspace) -> tuple[Panel, Split]:
    folder = workspace.outputs("clean")
    known, values = PanelDescription.read(folder / "rows.json"), pd.read_parquet(folder / "rows.parquet")
    panel = Panel(known.grid, known.columns, known.series, np.array(known.first), np.array(known.lengths), values)
    return panel, known.split


def _save(folder: Path, rows: pd.DataFrame, description: Stored) -> None:
    with replacing(folder / "rows.parquet") as scratch:
        rows.to_parquet(scratch, index=False)
    description.write(folder / "rows.json")
