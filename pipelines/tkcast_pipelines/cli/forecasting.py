"""The commands `forecast` and `backtest`. Neither waits for the workspace's lock."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

import pandas as pd

from tkcast.config.loading import load_params
from tkcast.data.read import read_file
from tkcast.data.write import spreadsheet_safe, write_table
from tkcast.errors import blaming
from tkcast.forecaster import Forecaster
from tkcast_pipelines.cli.destination import check_out
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

log = logging.getLogger(__name__)


def forecast(arguments: Namespace) -> None:
    from tkcast_pipelines.tracking.registry import open_forecaster

    workspace = Workspace.around(Path.cwd())
    check_out(arguments.out, arguments.data, arguments.future)
    forecaster = open_forecaster(workspace, load_params(workspace.params).name, arguments.model)
    frame = _history(workspace, arguments.data, forecaster)
    future = read_file(arguments.future) if arguments.future else None
    with blaming(frame.attrs["source"]):
        table = forecaster.predict(frame, future)
    if arguments.out:
        write_table(table, arguments.out)
        log.info("Wrote %s rows to %s.", f"{len(table):,}", arguments.out)
    else:
        spreadsheet_safe(table).to_csv(sys.stdout, index=False)


def backtest(arguments: Namespace) -> None:
    workspace = Workspace.around(Path.cwd())
    check_out(arguments.out, arguments.data)
    forecaster = Forecaster.load(workspace.trained_model())
    frame = _history(workspace, arguments.data, forecaster)
    with blaming(frame.attrs["source"]):
        table = forecaster.backtest(frame, arguments.stride)
    write_table(table, arguments.out)
    log.info("Wrote %s rows to %s.", f"{len(table):,}", arguments.out)
    errors = (table["forecast"] - table["actual"]).abs().groupby(table["target"], sort=False).mean()
    for target, error in errors.items():
        print(f"MAE of {target}: {error:.6g}, from {table['origin'].nunique():,} origins")


def _history(workspace: Workspace, data: Path | None, forecaster: Forecaster) -> pd.DataFrame:
    return read_file(data) if data else read_raw(workspace, forecaster.evaluated.preparation.columns)
