"""The commands `report` and `anomalies`. Neither waits for the workspace's lock."""

import logging
import sys
import webbrowser
from argparse import Namespace
from numbers import Integral
from pathlib import Path

from tkcast.config.loading import load_params
from tkcast.data.writing import write_table
from tkcast.errors import blaming
from tkcast.evaluation.anomalies import events_of
from tkcast.processes import keep_freed_memory
from tkcast_pipelines.cli.destination import check_file, check_out
from tkcast_pipelines.cli.given_data import given_rows
from tkcast_pipelines.cli.tables import format_table
from tkcast_pipelines.cluster.choice import on_any_cluster
from tkcast_pipelines.production.forecasting import open_model
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

log = logging.getLogger(__name__)
EVENTS_SHOWN = 10  # the file has them all


def report(arguments: Namespace) -> None:
    from tkcast.report.page import write_page
    from tkcast_pipelines.production.live_report import live_page

    workspace = Workspace.around(Path.cwd())
    out = arguments.out or workspace.root / "report.html"
    check_file(out, workspace, "the report", ".html", ".htm")
    keep_freed_memory()
    write_page(live_page(workspace, arguments.model), out)
    print(out.resolve())
    if sys.stdout.isatty() and not arguments.out:
        webbrowser.open(out.resolve().as_uri())


@on_any_cluster()
def anomalies(arguments: Namespace) -> None:
    workspace = Workspace.around(Path.cwd())
    check_out(arguments.out, arguments.data)
    keep_freed_memory()
    forecaster = open_model(workspace, load_params(workspace.params), arguments.model)[0]
    frame, reference = read_raw(workspace, forecaster.evaluated.preparation.columns), None
    if given := given_rows(arguments, load_params(workspace.params).data):
        frame, reference = given, frame
    with blaming(frame.source):
        table = forecaster.anomalies(frame, reference, threshold=arguments.threshold)
    write_table(table, arguments.out)
    log.info("Wrote %s rows to %s. Each series' first half look-back has no score.", f"{len(table):,}", arguments.out)
    events = events_of(table)
    print(f"Events: {len(events):,}, of {table['flag'].sum():,} rows." + " The highest scores:" * bool(len(events)))
    rows = []
    for event in events[:EVENTS_SHOWN].itertuples():
        where = f" in {event.series}" if forecaster.evaluated.preparation.columns.series else ""
        when = " to ".join(
            f"{time:{'d' if isinstance(time, Integral) else '%Y-%m-%d %H:%M'}}" for time in (event.start, event.end)
        )
        rows.append((f"{event.score:.1f}", when, f"{event.event_targets}{where}"))
    if rows:
        print(format_table(rows, right=[0], indent=2))
