"""The commands `forecast` and `backtest`. Neither waits for the workspace's lock."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

import pandas as pd

from tkcast.config.addresses import is_address
from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.data.quality.clean import without_faults
from tkcast.data.reading.files import read_file
from tkcast.data.series.panel import Panel
from tkcast.data.writing import spreadsheet_safe, write_table
from tkcast.errors import InputError, blaming, listing
from tkcast.forecasting.labels import as_written
from tkcast.forecasting.request import ClosedDay, ForecastRequest, parse_day
from tkcast.forecasting.tables import mae_by_target
from tkcast.forecasting.totals import Summing
from tkcast.report.picture import check_picture, draw_forecast
from tkcast_pipelines.cli.destination import check_out
from tkcast_pipelines.cli.forecast_summaries import describe_backtest, describe_scenario
from tkcast_pipelines.cli.given_data import given_rows
from tkcast_pipelines.cluster.choice import on_any_cluster
from tkcast_pipelines.production import forecasting
from tkcast_pipelines.production.submitting import origin_label, submit
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw, with_static

log = logging.getLogger(__name__)


def forecast(arguments: Namespace) -> None:
    workspace = Workspace.around(Path.cwd())
    summing = Summing.of(arguments.by, cumulative=arguments.cumulative, samples=arguments.samples)
    to_database = bool(arguments.out) and is_address(arguments.out)
    if to_database and (summing or arguments.scenario or arguments.submit):
        raise InputError(
            "a database gets each series' own forecast. Write totals, paths and scenarios to a file; "
            "for --submit, set submit.url."
        )
    if not to_database:
        if arguments.out_table:
            raise InputError("--out-table is for a database. Give its URL, as in --out sqlite:///forecasts.db.")
        check_out(arguments.out and Path(arguments.out), arguments.data, arguments.future)
    if arguments.plot:
        check_picture(arguments.plot)
        if summing.samples:
            raise InputError("--plot draws quantiles, which --samples replaces. Leave out one of them.")
    params = _params(workspace, arguments)
    try:
        table, history = (_forecast_for_outbox if arguments.submit else _forecast_on_request)(
            workspace, params, arguments, summing
        )
    except ClosedDay:
        if arguments.day or arguments.out:
            raise
        print("Nothing is due for tomorrow, which is not a working day.")
        return
    if arguments.plot:
        draw_forecast(table, without_faults(history, params.clean), arguments.plot, summing)
    table = as_written(table, history)
    if to_database:
        _write_to_database(table, params, arguments)
    elif arguments.out:
        write_table(table, Path(arguments.out))
        log.info("Wrote %s rows to %s.", f"{len(table):,}", arguments.out)
    elif not arguments.submit:
        spreadsheet_safe(table).to_csv(sys.stdout, index=False)
    if "plan" in table:
        print(describe_scenario(table, cumulative=summing.cumulative), file=sys.stdout if arguments.out else sys.stderr)


# A submission never waits for a cluster.
@on_any_cluster()
def _forecast_on_request(
    workspace: Workspace, params: Params, arguments: Namespace, summing: Summing
) -> tuple[pd.DataFrame, Panel]:
    target_day = parse_day(arguments.day, params) if arguments.day else None
    given = given_rows(arguments, params.data), arguments.future and read_file(arguments.future, params.data)
    rows, future = (with_static(workspace, params.data, own) for own in given)
    request = ForecastRequest(params, future, arguments.horizon, target_day, summing, arguments.scenario)
    made = forecasting.forecast(workspace, request, arguments.model, rows)
    return made.table, made.panel


def _forecast_for_outbox(
    workspace: Workspace, params: Params, arguments: Namespace, summing: Summing
) -> tuple[pd.DataFrame, Panel]:
    if arguments.scenario is not None:
        raise InputError("a scenario is never submitted. Leave out --submit.")
    if summing:
        raise InputError("--submit writes each series' forecast. For totals beside it, set submit.by in params.yaml.")
    if arguments.data or arguments.future or arguments.model or arguments.horizon:
        raise InputError("--submit uses the champion and the raw data, for one day. Ingest the files instead.")
    submission = submit(workspace, params, parse_day(arguments.day or "tomorrow", params))
    print(submission.describe())
    if params.submit.url:
        print(submission.to_database(params))
    return submission.forecast.table, submission.forecast.panel


def _write_to_database(table: pd.DataFrame, params: Params, arguments: Namespace) -> None:
    from tkcast_pipelines.sources.forecast_table import write_forecast
    from tkcast_pipelines.sources.variables import SUBMIT_PREFIX, without_secrets

    address, name = without_secrets(arguments.out, SUBMIT_PREFIX), arguments.out_table or params.submit.table
    delivery = str(parse_day(arguments.day, params).day) if arguments.day else origin_label(table)
    write_forecast(table, address, name, model=params.name, delivery=f"{delivery} by hand", replace=True)
    log.info("Wrote %s rows to the table %r.", f"{len(table):,}", name)


@on_any_cluster()
def backtest(arguments: Namespace) -> None:
    workspace = Workspace.around(Path.cwd())
    check_out(arguments.out, arguments.data)
    params = _params(workspace, arguments)
    forecaster = forecasting.open_model(workspace, params, arguments.model)[0]
    columns = forecaster.evaluated.preparation.columns
    forecaster.params = forecaster.params.model_copy(update={"intervals": params.intervals, "adapt": params.adapt})
    given = with_static(workspace, columns, given_rows(arguments, params.data))
    frame, sums = given or read_raw(workspace, columns), {"by": arguments.by or (), "cumulative": arguments.cumulative}
    with blaming(frame.source):
        table = forecaster.backtest(frame, arguments.stride, refit=arguments.refit, **sums)
    write_table(table, arguments.out)
    log.info("Wrote %s rows to %s.", f"{len(table):,}", arguments.out)
    for target, error in mae_by_target(table).items():
        print(f"MAE of {target}: {error:.6g}, from {table['origin'].nunique():,} origins")
    print(describe_backtest(table))
    if known := forecaster.evaluated.preparation.encoding.names("known"):
        observed = (table["covariates"] == "observed").mean() if "covariates" in table else 1
        if observed:
            print(f"{observed:.0%} of them read {listing(known)} as observed, and not as forecast at the time.")


def _params(workspace: Workspace, arguments: Namespace) -> Params:
    return load_params(workspace.params, {"intervals.quantiles": arguments.quantiles} if arguments.quantiles else None)
