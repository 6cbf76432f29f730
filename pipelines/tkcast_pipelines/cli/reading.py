"""The commands `inspect` and `init`."""

import contextlib
import json
import re
import shlex
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tkcast.config.loading import load_params, make_params, parse_settings
from tkcast.config.params import LONGEST_MODEL_NAME, DataParams, Params
from tkcast.data import inspection, sample
from tkcast.data.batches.checks import CheckedBatch, checked_batch
from tkcast.data.dataset import check_user_rules, read_table, split_panel
from tkcast.data.reading.files import WORKBOOKS, read_file
from tkcast.data.reading.keys import infer_time_columns
from tkcast.data.reading.names import find_column, has_column
from tkcast.data.reading.raw import RawTable, in_long_form
from tkcast.data.reading.static_tables import static_roles
from tkcast.data.reading.table import INFERRED
from tkcast.data.time_grid.local_days import with_lead
from tkcast.data.writing import write_table
from tkcast.errors import InputError, blaming, listing
from tkcast_pipelines.cli.arguments import COLUMN_OPTIONS, LIST_OPTIONS
from tkcast_pipelines.cli.destination import check_out
from tkcast_pipelines.cli.given_data import Given, check_no_selection, given_data
from tkcast_pipelines.cli.summaries import describe_data
from tkcast_pipelines.workspace.create import check_vacant, create_workspace
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_static

if TYPE_CHECKING:
    from tkcast_pipelines.sources.fetching import Seen

TABLE_SUFFIXES = (".csv", ".parquet", *WORKBOOKS)
PRESENT = "present_forecast"
DAY_AHEAD_HOURS = 72  # of known covariates in the sample, to reach past the end of tomorrow


def inspect(arguments: Namespace) -> None:
    check_out(arguments.out, named := arguments.file or arguments.data)
    with given_data(named, arguments) as data:
        raw, columns = _read(data, _static_files(arguments), arguments)
    params = make_params(columns | parse_settings(arguments.set))
    with blaming(data.name):
        table, names = read_table(raw, params), list(raw.rows.columns)
        check_user_rules(raw, params)
        del raw  # as text, the largest thing in memory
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
    _settle_folder(arguments)
    workspace = Workspace(arguments.folder.resolve())
    check_vacant(workspace, arguments.data)
    resolved = partial(load_params, workspace.params) if workspace.params.exists() else make_params
    window = {f"window.{key}": getattr(arguments, key) for key in ("horizon", "issue_time", "delay")}
    if arguments.issue_time and arguments.horizon:
        raise InputError("--issue-time sets the horizon. Leave out --horizon.")
    present = Path(arguments.baseline) if arguments.baseline and Path(arguments.baseline).is_file() else None
    arguments.baseline = None if present else arguments.baseline
    settings = {key: value for key, value in window.items() if value is not None}
    settings |= parse_settings(arguments.set)
    usual = sample.SETTINGS.get(arguments.sample, {})
    with contextlib.ExitStack() as stack:
        static = _static_files(arguments)
        if arguments.sample:
            check_no_selection(arguments)
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            rows, *static = _write_sample(arguments.sample, scratch, resolved(usual | settings))
            data = Given([rows], rows.name)
        else:
            data = stack.enter_context(given_data(arguments.data, arguments))
        raw, columns = _read(data, static, arguments, usual)
        settings = {"name": _model_name(workspace.root)} | columns | settings
        if data.source:
            settings = {f"source.{key}": value for key, value in data.source} | settings
        params = resolved(settings)
        with blaming(data.name):
            found = inspection.inspect(read_table(raw, params), params)
            check_user_rules(raw, params)
            split_panel(found.panel, params)
        # Written down, so that a few rows given later are read as the whole file was.
        settings |= {f"data.{key}": getattr(found.panel.columns, key) for key in [*INFERRED, "observed"]}
        lead = with_lead(params, found.panel.grid).window
        settings |= {"window.gap": lead.gap, "window.horizon": lead.horizon} if lead.issue_time else {}
        batch = None
        if present:
            settings["data.baseline"] = PRESENT
            batch = _present_forecast(present, raw, resolved(settings).data), present
        keys = [key for key, value in settings.items() if value is not None]
        create_workspace(workspace, data.files, resolved(settings), keys, batch, static)
    print(describe_data(found.facts, list(raw.rows.columns)))
    if data.seen:
        print(_follow_source(workspace, data.seen, resolved(settings), len(raw.rows)))
    if present:
        print(f"Your present forecast, from {present.name}, is a baseline.")
    task = f"each next day by {lead.issue_time}" if lead.issue_time else f"{lead.horizon} steps"
    print(f"\nThe workspace is ready, and forecasts {task}. Next:")
    if workspace.root != Path.cwd():
        print(f"  cd {shlex.quote(str(arguments.folder))}")
    print("  tkcast run --quick    a first look\n  tkcast run            the full search")


def _follow_source(workspace: Workspace, seen: "Seen", params: Params, rows: int) -> str:
    """Note what has been fetched, and say how the rest will be."""
    from tkcast_pipelines.sources.fetching import Seen, with_bookmark
    from tkcast_pipelines.sources.variables import variables_of

    seen = seen.model_copy(update={"source": Seen.nothing(params.source).source})
    with_bookmark(seen, params.source, params.data, rows).write(workspace.source_seen)
    needs = " and ".join(variables_of(params.source.url or ""))
    return (
        f"\n`tkcast ingest` fetches new rows from {params.source.url}, which params.yaml now holds."
        + f" No secret is stored, so set {needs} for it." * bool(needs)
    )


def _settle_folder(arguments: Namespace) -> None:
    """Tell the folder from the kind of sample, since `--sample` may stand before either."""
    if arguments.folder is None and arguments.sample not in (None, "load"):
        arguments.folder = Path(arguments.sample)
        arguments.sample = arguments.sample if arguments.sample in sample.SETTINGS else "load"
    if arguments.folder is None:
        raise InputError("no folder is named. Give one, as in `tkcast init site --sample`.")
    if arguments.sample not in (None, *sample.SETTINGS):
        raise InputError(f"there is no sample {arguments.sample!r}. Give one of {listing(sample.SETTINGS)}.")


def _static_files(arguments: Namespace) -> list[Path]:
    """Take the files out of `--static`, which leaves its columns."""
    texts = [own for text in arguments.static or [] for own in ([text] if Path(text).is_file() else text.split(","))]
    files = [Path(text) for text in texts if Path(text).is_file() or Path(text).suffix.lower() in TABLE_SUFFIXES]
    if len({path.name for path in files}) < len(files):
        raise InputError("two files of --static have the same name. Rename one.")
    if files:
        arguments.static = [text for text in texts if Path(text) not in files] or None
    return files


def _read(
    data: Given, static: list[Path], arguments: Namespace, usual: dict[str, Any] | None = None
) -> tuple[RawTable, dict[str, Any]]:
    """Read the file in long form, and turn the column options into settings, over the `usual` ones.

    The column names given help to find its header, among titles and units.
    """
    given = {f"data.{name}": getattr(arguments, name) for name in ("encoding", "aggregate")}
    given |= {f"data.{name}": ",".join(getattr(arguments, name) or []) for name in LIST_OPTIONS}
    given["data.series"] = [name for name in given["data.series"].split(",") if name]
    settings = {key: value for key, value in parse_settings(arguments.set).items() if key.startswith("data.")}
    columns = make_params(given | settings).data
    with blaming(data.name):
        raw = in_long_form(data.read(columns), columns)
    # Any of the rows' columns may be the id that shows a static table's header, which can be all text.
    tables = [read_static(own, columns.with_ids(list(raw.rows.columns))) for own in static]
    found = (usual or {}) | _column_settings(arguments, data.name, [own.rows for own in (raw, *tables)])
    if tables:
        found |= static_roles(raw.rows, [own.rows for own in tables], make_params(found | settings).data)
    return raw.with_static(tables), found


def _column_settings(arguments: Namespace, source: str, frames: list[pd.DataFrame]) -> dict[str, Any]:
    """Turn the column options into settings, with names as the file spells them.

    A comma separates names, unless a column has that very name.
    """

    frame = frames[0]

    def spelled(name: str) -> str:
        with blaming(source):
            return str(find_column(next((own for own in frames if has_column(own, name)), frame), name).name)

    given = {name: value for name in COLUMN_OPTIONS if (value := getattr(arguments, name)) is not None}
    for option in given.keys() & LIST_OPTIONS:
        names = [name for text in given[option] for name in ([text] if has_column(frame, text) else text.split(","))]
        given[option] = [spelled(name) for name in names if name.strip()]
    given |= {
        option: spelled(given[option]) for option in given.keys() & {"baseline", "stockout"} if given[option] != "none"
    }
    return {f"data.{name}": value for name, value in given.items()}


def _present_forecast(path: Path, history: RawTable, columns: DataParams) -> CheckedBatch:
    """Read the user's present forecast from a file of times and one other column, whatever that is called."""
    with blaming(path):
        frame = (raw := read_file(path, columns)).rows
        timed = all(has_column(frame, name) for name in columns.time)
        keys = columns.time if timed else infer_time_columns(frame, DataParams())
        keys = [find_column(frame, name).name for name in [*keys, *columns.ids]]
        if len(others := frame.columns.drop(keys)) != 1:
            raise InputError(f"must have just the forecast beside {listing(keys)}, and has {listing(others)}.")
        return checked_batch(
            history, raw.with_rows(frame.rename(columns={others[0]: PRESENT})), columns, plausible=False
        )


def _write_sample(kind: str, folder: Path, params: Params) -> list[Path]:
    """Write the sample's rows, and any static table after them."""
    if kind == "sales":
        tables = dict(zip(("orders", "items"), sample.sample_sales(future_days=params.window.lead), strict=True))
    else:
        hours = max(params.window.lead, DAY_AHEAD_HOURS * bool(params.window.issue_time))
        tables = {"sample": sample.sample_load(future_hours=hours)}
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    return [folder / f"{name}.csv" for name in tables]


def _model_name(root: Path) -> str:
    return re.sub(r"[^\w.-]+", "-", root.name).strip(".-")[:LONGEST_MODEL_NAME] or "tkcast"
