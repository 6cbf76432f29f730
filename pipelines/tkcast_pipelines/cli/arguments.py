"""Commands and their options."""

import importlib
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any, NoReturn

from tkcast import __version__
from tkcast.config.addresses import is_address
from tkcast_pipelines.credentials import redacted

COLUMN_OPTIONS = {
    "target": ("A[,B]", "the columns to forecast"),
    "time": ("COL[,COL]", "the time column, or a date and a time of day (default: inferred)"),
    "series": ("COL[,COL]", "the columns that tell series apart, such as store,item (default: inferred)"),
    "known": ("COLS", "covariates known in advance"),
    "observed": ("COLS", "covariates known only up to the origin"),
    "static": ("COLS", "covariates that are fixed for each series, or a file that lists them by id"),
    "issued": ("COL", "when each row was issued, in an archive of weather forecasts"),
    "baseline": ("COL", "your present forecast, to compare with; init also takes a file"),
    "stockout": ("COL", "a yes/no column for the steps that were out of stock (default: inferred)"),
    "timezone": ("TZ", "the local time zone, such as Europe/Berlin"),
    "holidays": ("COUNTRY[-REGION]", "add public holidays, such as US or AU-VIC"),
    "freq": ("FREQ", "the step, such as 15min, h or D (default: inferred)"),
    "aggregate": ("HOW", "mean, sum or count, of the rows that share a step (default: mean)"),
    "encoding": ("NAME", "of a file that is not Unicode, such as cp1251 (default: cp1252)"),
}
LIST_OPTIONS = ("target", "time", "series", "known", "observed", "static")
MOST_WORKERS = 64  # each is a process with its own torch, so a slip of the finger could exhaust memory


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(redacted(message))


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="tkcast", description="From a table to a tuned, registered forecaster.")
    parser.add_argument("--version", action="version", version=f"tkcast {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(name: str, module: str, description: str) -> ArgumentParser:
        def run(arguments: Namespace) -> Any:
            # Imported only now, so that --help and mistakes are answered at once.
            return getattr(importlib.import_module(f"{__package__}.{module}"), name.replace("-", "_"))(arguments)

        added = commands.add_parser(name, help=description, description=description)
        added.set_defaults(command=run, name_of_command=name)
        return added

    init = command("init", "reading", "make a workspace, and show what was understood of the data")
    init.add_argument("folder", metavar="DIR", type=_path, nargs="?")
    source = init.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--data", metavar="FILE", help="a CSV, a workbook or Parquet; or the URL of files or of a database"
    )
    source.add_argument(
        "--sample", metavar="KIND", nargs="?", const="load", help="generate load (the default) or sales"
    )
    _add_selection(init)
    _add_columns(init)
    init.add_argument("--horizon", metavar="N", type=int, help="steps to forecast (default: 24)")
    init.add_argument("--issue-time", metavar="HH:MM", help="when tomorrow's forecast is due; sets gap and horizon")
    init.add_argument(
        "--delay", metavar="SPAN", help="the latest reading's age then, such as 24h (default: since midnight)"
    )
    _add_settings(init, "write a key of params.yaml")

    inspect = command("inspect", "reading", "read, validate and clean a file without training")
    named = inspect.add_mutually_exclusive_group(required=True)
    named.add_argument("file", metavar="FILE", nargs="?", help="or a URL")
    named.add_argument("--data", metavar="F", help="the same as FILE")
    _add_selection(inspect)
    _add_columns(inspect)
    inspect.add_argument("--json", action="store_true", help="print the findings as JSON")
    _add_out(inspect, "write the cleaned table")
    _add_settings(inspect, "set a key of params.yaml")

    run = command("run", "running", "validate, clean, tune, train, evaluate and register")
    run.add_argument("--quick", action="store_true", help="a small budget, for a first look")
    _add_settings(run, "change a key of params.yaml for this run only")

    forecast = command("forecast", "forecasting", "forecast the steps after the last target value")
    _add_data(forecast)
    forecast.add_argument("--future", metavar="F", type=_path, help="known covariates for the steps ahead")
    _add_model(forecast)
    reach = forecast.add_mutually_exclusive_group()
    reach.add_argument("--horizon", metavar="N", type=int, help="steps to forecast (default: the model's)")
    reach.add_argument("--day", metavar="DAY", help="one local day: tomorrow, or a date such as 2024-03-09")
    forecast.add_argument("--submit", action="store_true", help="write the day to outbox/, whatever has gone wrong")
    _add_quantiles(forecast)
    _add_sums(forecast)
    forecast.add_argument("--samples", metavar="N", type=int, help="sample paths, in place of quantiles")
    forecast.add_argument("--scenario", metavar="NAME", help="--future is a what-if: compare it, and do not log it")
    forecast.add_argument("--plot", metavar="FILE", type=_path, help="draw the forecast (.png, .svg or .pdf)")
    forecast.add_argument("--out", metavar="F", help="write the forecast (.csv or .parquet), or the URL of a database")
    forecast.add_argument("--out-table", metavar="NAME", help="the table in that database (default: submit.table)")

    backtest = command("backtest", "forecasting", "rolling forecasts over the test part, by the evaluated model")
    _add_data(backtest)
    _add_model(backtest)
    backtest.add_argument("--stride", metavar="N", type=int, default=1, help="steps between origins (default: 1)")
    _add_quantiles(backtest)
    _add_sums(backtest)
    backtest.add_argument(
        "--refit", metavar="N", type=int, nargs="?", const=True, default=False, help="refit at N cutoffs (default: 4)"
    )
    _add_out(backtest, "write the forecasts and actual values", required=True)

    anomalies = command("anomalies", "reporting", "score each row by how far its forecasts missed it")
    _add_data(anomalies)
    _add_model(anomalies)
    anomalies.add_argument(
        "--threshold", metavar="X", type=float, default=1.0, help="the score that flags (default: 1)"
    )
    _add_out(anomalies, "write the scores, flags and events", required=True)

    report = command("report", "reporting", "write the champion's report, with live error and anomalies, and open it")
    _add_model(report)
    report.add_argument("--out", metavar="F", type=_path, help="write it there, and do not open it (.html)")

    leaderboard = command("leaderboard", "leaderboard", "each contender's weight in the blend, errors and cost")
    _add_model(leaderboard)
    leaderboard.add_argument("--json", action="store_true", help="print them as JSON")

    reproduce = command("reproduce", "running", "rebuild a past run or an adapted model, and compare the metrics")
    reproduce.add_argument("run_id", metavar="RUN_ID", help="or a version, or an alias such as champion")

    ingest = command("ingest", "operate", "add rows to the raw data, as a new DVC version")
    named = ingest.add_mutually_exclusive_group()
    named.add_argument("file", metavar="FILE", nargs="?", help="or a URL (default: the source, and data/inbox)")
    named.add_argument("--data", metavar="F", help="the same as FILE")
    named.add_argument("--all", action="store_true", help="fetch all the source's rows, for old ones that were revised")
    _add_selection(ingest)
    ingest.add_argument("--accept", action="store_true", help="take it even if its values or times look wrong")
    ingest.add_argument("--issued", metavar="COL", help="its column of issue times (default: data.issued)")

    command("adapt", "operate", "check for drift, fine-tune a copy of the champion, and put it to the gate")
    command("rollback", "operate", "go back to the previous champion")
    command("take-over", "operate", "make this workspace the one that moves the champion in a shared registry")

    status = command("status", "operate", "the champion, its live error, drift and the last decisions")
    status.add_argument("--json", action="store_true", help="print them as JSON")
    _add_out(status, "write the forecast log, with actual values")

    replay = command("replay", "operate", "play history through the loop, under each update policy")
    replay.add_argument("--from", dest="start", metavar="TIME", required=True, help="the first time to forecast")
    replay.add_argument("--policy", metavar="A,B", default="", help="frozen, corrected, lora, retrain, default (all)")
    replay.add_argument("--stride", metavar="N", type=int, help="steps between origins (default: the horizon)")
    replay.add_argument("--quick", action="store_true", help="a small budget for each fit")
    _add_settings(replay, "change a key of params.yaml for this replay only")
    _add_out(replay, "write the forecasts and actual values", required=True)

    up = command("up", "operate", "run Prefect, a worker, the MLflow UI and Optuna's dashboard until Ctrl-C")
    for name, port in (("prefect", 4200), ("mlflow", 5000), ("optuna", 8080)):
        up.add_argument(f"--{name}-port", metavar="N", type=_port, default=port, help=f"default: {port}, if it is free")

    serve = command("serve", "deploy", "answer forecast requests over HTTP, from the champion, until Ctrl-C")
    serve.add_argument("--host", metavar="ADDRESS", default="127.0.0.1", help="any other needs TKCAST_SERVE_TOKEN")
    serve.add_argument("--port", metavar="N", type=_port, default=8000, help="default: 8000")
    serve.add_argument("--workers", metavar="N", type=_workers, help="processes (default: one for each core, up to 4)")

    export = command("export", "deploy", "write the champion as ONNX, checked against torch")
    export.add_argument("--out", metavar="F", type=_path, required=True, help="the file to write (.onnx)")
    _add_model(export)
    export.add_argument("--low-rank", action="store_true", help="factor the time tables to a quarter of their width")
    export.add_argument("--cache-embeddings", action="store_true", help="fuse the time tables ahead of forecasting")
    export.add_argument("--int8", action="store_true", help="attention's matrices in 8 bits; the KAN stays as it is")

    stage = command("stage", "running", "run one stage; dvc.yaml calls this")
    stage.add_argument("name", metavar="NAME")
    return parser


def _path(text: str) -> Path:
    if is_address(text):
        raise ArgumentTypeError("takes a local path, and not a URL.")
    return Path(text)


def _port(text: str) -> int:
    if not text.isdigit() or int(text) > 65_535:
        raise ArgumentTypeError(f"{text!r} is not a port. Give a number up to 65535.")
    return int(text)


def _workers(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MOST_WORKERS:
        raise ArgumentTypeError(f"{text!r} is not a number from 1 to {MOST_WORKERS}.")
    return int(text)


def _add_columns(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("columns")
    for name, (metavar, description) in COLUMN_OPTIONS.items():
        action = "append" if name in LIST_OPTIONS else "store"
        group.add_argument(f"--{name}", metavar=metavar, help=description, action=action)


def _add_settings(parser: ArgumentParser, description: str) -> None:
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help=description)


def _add_quantiles(parser: ArgumentParser) -> None:
    parser.add_argument("--quantiles", metavar="A,B", help="such as 0.05,0.5,0.95 (default: intervals.quantiles)")


def _add_sums(parser: ArgumentParser) -> None:
    parser.add_argument("--by", metavar="COLS", action="append", help="totals by id or static columns, or of all")
    parser.add_argument("--cumulative", action="store_true", help="sum from the first step, as over a lead time")


def _add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="REF", help="a version, an alias, a folder or latest (default: the champion)"
    )


def _add_data(parser: ArgumentParser) -> None:
    parser.add_argument("--data", metavar="F", help="the rows to use: a file or a URL (default: the raw data)")
    _add_selection(parser)


def _add_selection(parser: ArgumentParser) -> None:
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument("--table", metavar="NAME", help="the table to read, if the URL is a database's")
    selection.add_argument("--query", metavar="SQL", help="a SELECT, in place of the table")


def _add_out(parser: ArgumentParser, description: str, *, required: bool = False) -> None:
    parser.add_argument("--out", metavar="F", type=_path, required=required, help=f"{description} (.csv or .parquet)")
