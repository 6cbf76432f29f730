"""The commands `inspect` and `init`."""

import json
import re
import shlex
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from tkcast.config.loading import load_params, make_params, parse_settings
from tkcast.config.params import Params
from tkcast.data import inspection, sample
from tkcast.data.dataset import read_table, split_panel
from tkcast.data.names import find_column, has_column
from tkcast.data.read import read_file
from tkcast.data.table import INFERRED
from tkcast.data.write import write_table
from tkcast.errors import InputError, blaming
from tkcast_pipelines.cli.arguments import COLUMN_OPTIONS, LIST_OPTIONS
from tkcast_pipelines.cli.destination import check_out
from tkcast_pipelines.cli.summaries import describe_data
from tkcast_pipelines.workspace.create import check_vacant, create_workspace
from tkcast_pipelines.workspace.layout import Workspace


def inspect(arguments: Namespace) -> None:
    check_out(arguments.out, arguments.file)
    frame = _read(arguments.file, arguments)
    params = make_params(_column_settings(arguments, frame) | parse_settings(arguments.set))
    with blaming(arguments.file):
        table, names = read_table(frame, params), list(frame.columns)
        del frame  # as text, the largest thing in memory
        found = inspection.inspect(table, params)
    facts = found.facts | {"problem": None}
    try:
        split_panel(found.panel, params)
    except InputError as error:
        facts["problem"] = str(error)
    if arguments.out:
        write_table(found.cleaned_table(), arguments.out)
    print(json.dumps(facts, indent=2, ensure_ascii=False) if arguments.json else describe_data(facts, names))


def init(arguments: Namespace) -> None:
    workspace = Workspace(arguments.folder.resolve())
    check_vacant(workspace, arguments.data)
    resolved = partial(load_params, workspace.params) if workspace.params.exists() else make_params
    settings = {"window.horizon": arguments.horizon} if arguments.horizon is not None else {}
    settings |= parse_settings(arguments.set)
    with tempfile.TemporaryDirectory() as scratch:
        data = arguments.data or _write_sample(Path(scratch), resolved(settings))
        frame = _read(data, arguments)
        columns = (sample.COLUMNS if arguments.sample else {}) | _column_settings(arguments, frame)
        settings = {"name": _model_name(workspace.root)} | columns | settings
        params = resolved(settings)
        with blaming(data.name if arguments.sample else data):
            found = inspection.inspect(read_table(frame, params), params)
            split_panel(found.panel, params)
        # Written down, so that a few rows given later are read as the whole file was.
        settings |= {f"data.{key}": getattr(found.panel.columns, key) for key in INFERRED}
        create_workspace(workspace, data, resolved(settings), settings)
    print(describe_data(found.facts, list(frame.columns)))
    print(f"\nThe workspace is ready, and forecasts {params.window.horizon} steps. Next:")
    if workspace.root != Path.cwd():
        print(f"  cd {shlex.quote(str(arguments.folder))}")
    print("  tkcast run --quick    a first look\n  tkcast run            the full search")


def _read(path: Path, arguments: Namespace) -> pd.DataFrame:
    """The names given help to find the header, among titles and units."""
    given = {f"data.{name}": getattr(arguments, name) for name in ("series", "encoding")}
    given |= {f"data.{name}": ",".join(getattr(arguments, name) or []) for name in LIST_OPTIONS}
    settings = {key: value for key, value in parse_settings(arguments.set).items() if key.startswith("data.")}
    return read_file(path, make_params(given | settings).data)


def _column_settings(arguments: Namespace, frame: pd.DataFrame) -> dict[str, Any]:
    """Names as the file spells them. A comma separates them, unless a column has that very name."""

    def spelled(name: str) -> str:
        with blaming(getattr(arguments, "file", None) or arguments.data or "the sample"):
            return str(find_column(frame, name).name)

    given = {name: value for name in COLUMN_OPTIONS if (value := getattr(arguments, name)) is not None}
    for option in given.keys() & LIST_OPTIONS:
        names = [name for text in given[option] for name in ([text] if has_column(frame, text) else text.split(","))]
        given[option] = [spelled(name) for name in names if name.strip()]
    if "series" in given:
        given["series"] = spelled(given["series"])
    return {f"data.{name}": value for name, value in given.items()}


def _write_sample(folder: Path, params: Params) -> Path:
    write_table(sample.sample_load(future_hours=params.window.lead), folder / "sample.csv")
    return folder / "sample.csv"


def _model_name(root: Path) -> str:
    return re.sub(r"[^\w.-]+", "-", root.name).strip(".-")[:100] or "tkcast"
