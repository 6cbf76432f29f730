"""The commands `forecast` and `backtest`. Neither waits for the workspace's lock."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

import pandas as pd

from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.data.quality.clean import without_faults
from tkcast.data.reading.files import read_file
from tkcast.data.series.panel import Panel
from tkcast.data.writing import spreadsheet_safe, write_table
from tkcast.errors import InputError, blaming, listing
from tkcast.forecasting.request import ClosedDay, ForecastRequest, parse_day
from tkcast.forecasting.tables import mae_by_target
from tkcast.report.picture import check_picture, draw_forecast
from tkcast_pipelines.cli.destination import check_out
from tkcast_pipelines.production import upkeep
from tkcast_pipelines.production.submitting import submit
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

log = logging.getLogger(__name__)


def forecast(arguments: Namespace) -> None:
    workspace = Workspace.around(Path.cwd())
    check_out(arguments.out, arguments.data, arguments.future)
    if arguments.plot:
        check_picture(arguments.plot)
    params = _params(workspace, arguments)
    try:
        table, history = (_forecast_for_outbox if arguments.submit else _forecast_on_request)(
            workspace, params, arguments
        )
    except ClosedDay:
        if arguments.day or arguments.out:
            raise
        print("Nothing is due for tomorrow, which is not a working day.")
        return
    if arguments.plot:
        draw_forecast(table, without_faults(history, params.clean), arguments.plot)
    table = history.grid.as_written(table)
    if arguments.out:
        write_table(table, arguments.out)
        log.info("Wrote %s rows to %s.", f"{len(table):,}", arguments.out)
    elif not arguments.submit:
        spreadsheet_safe(table).to_csv(sys.stdout, index=False)


def _forecast_on_request(workspace: Workspace, params: Params, arguments: Namespace) -> tuple[pd.DataFrame, Panel]:
    target_day = parse_day(arguments.day, params) if arguments.day else None
    rows, future = (read_file(path, params.data) if path else None for path in (arguments.data, arguments.future))
    made = upkeep.forecast(
        workspace, ForecastRequest(params, future, arguments.horizon, target_day), arguments.model, rows
    )
    return made.table, made.panel


def _forecast_for_outbox(workspace: Workspace, params: Params, arguments: Namespace) -> tuple[pd.DataFrame, Panel]:
    if arguments.data or arguments.future or arguments.model or arguments.horizon:
        raise InputError("--submit uses the champion and the raw data, for one day. Ingest the files instead.")
    submission = submit(workspace, params, parse_day(arguments.day or "tomorrow", params))
    print(submission.describe())
    return submission.forecast.table, submission.forecast.panel


def backtest(arguments: Namespace) -> None:
    workspace = Workspace.around(Path.cwd())
    check_out(arguments.out, arguments.data)
    params = _params(workspace, arguments)
    forecaster = upkeep.open_model(workspace, params, arguments.model)[0]
    columns = forecaster.evaluated.preparation.columns
    forecaster.params = forecaster.params.model_copy(update={"intervals": params.intervals, "adapt": params.adapt})
    frame = read_file(arguments.data, params.data) if arguments.data else read_raw(workspace, columns)
    with blaming(frame.source):
        table = forecaster.backtest(frame, arguments.stride)
    write_table(table, arguments.out)
    log.info("Wrote %s rows to %s.", f"{len(table):,}", arguments.out)
    for target, error in mae_by_target(table).items():
        print(f"MAE of {target}: {error:.6g}, from {table['origin'].nunique():,} origins")
    if known := forecaster.evaluated.preparation.encoding.names("known"):
        observed = (table["covariates"] == "observed").mean() if "covariates" in table else 1
        if observed:
            print(f"{observed:.0%} of them read {listing(known)} as observed, and not as forecast at the time.")


def _params(workspace: Workspace, arguments: Namespace) -> Params:
    return load_params(workspace.params, {"intervals.quantiles": arguments.quantiles} if arguments.quantiles else None)
