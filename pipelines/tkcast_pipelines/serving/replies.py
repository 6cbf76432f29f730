"""From a request's bytes to the reply's. This runs in a worker process, one request at a time."""

import contextlib
import functools
import io
import json
import logging
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from tkcast.config.params import DataParams, Params
from tkcast.data.features.windows import reach_of
from tkcast.data.observations import Observations
from tkcast.data.reading.files import read_file
from tkcast.data.reading.formats.limits import check_shape
from tkcast.data.reading.raw import RawTable, numbered
from tkcast.data.time_grid.grid import DAY
from tkcast.data.writing import spreadsheet_safe
from tkcast.errors import InputError, blaming
from tkcast.forecaster import Forecaster
from tkcast.forecasting.day import MOST_DAYS_LATE
from tkcast.forecasting.forecast import issue_forecast
from tkcast.forecasting.log import ForecastLog
from tkcast.forecasting.request import ForecastRequest, parse_day
from tkcast_pipelines.production.best_effort_log import BestEffortLog
from tkcast_pipelines.serving import messages
from tkcast_pipelines.serving.champion import Served
from tkcast_pipelines.serving.messages import Description, Options, Question, TooLarge, describe_problems
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import raw_stamp, read_raw

JSON, CSV = "application/json", "text/csv"


@dataclass(frozen=True)
class Ticket:
    options: Options
    body: bytes
    sent_as: str
    wanted_as: str


@dataclass(frozen=True)
class Reply:
    status: int
    content: bytes
    media_type: str = JSON
    notices: tuple[str, ...] = ()
    logged: bool = True
    subject: int = 0
    gist: int = 0
    """Hashes of its first series and origin, and of its forecasts. A what-if differs only in the second."""


def reply_to(ticket: Ticket, workspace: Workspace, served: Served) -> Reply:
    forecaster, forecast_log = _loaded(served.folder), BestEffortLog(served.params.name, workspace.forecast_log)
    try:
        with _notices() as notices:
            table = _forecast(ticket, workspace, served, forecaster, forecast_log)
    except ValidationError as error:
        return refusal(422, describe_problems(error.errors(include_input=False)))
    except TooLarge as error:
        return refusal(413, str(error))
    except InputError as error:
        return refusal(422, str(error).replace("with --future FILE", "as `future`").replace(f"{workspace.root}/", ""))
    said = tuple(notices.getvalue().splitlines())
    subject = zlib.crc32(repr((table["series"].iloc[0], table["origin"].iloc[0])).encode())
    rest = said, forecast_log.logged, subject, zlib.crc32(table["forecast"].to_numpy().tobytes())
    if ticket.wanted_as == CSV:
        return Reply(200, spreadsheet_safe(table).to_csv(index=False).encode(), CSV, *rest)
    columns = {name: column.tolist() for name, column in table.items()}
    columns |= {
        name: [time.isoformat() for time in columns[name]] for name in table.select_dtypes(["datetime", "datetimetz"])
    }
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    content = {"model": served.params.name, "version": served.version, "notices": said, "forecasts": rows}
    return Reply(200, json.dumps(content, allow_nan=False).encode(), JSON, *rest)


def refusal(status: int, cause: str) -> Reply:
    return Reply(status, json.dumps({"detail": cause}).encode())


def described(served: Served) -> Description:
    """Load the model, and describe it and the rows that it needs."""
    model = _loaded(served.folder).deployed
    preparation, window = model.preparation, model.params.window
    keys = preparation.columns
    columns = {"time": keys.time, "series": list(filter(None, [keys.series])), "target": keys.target}
    for covariate in preparation.encoding.covariates:
        columns.setdefault(covariate.role, []).append(covariate.name)
    return Description(
        model=served.params.name,
        version=served.version,
        problem=None,
        columns={role: names for role, names in columns.items() if names},
        freq=preparation.grid.freq,
        history=reach_of(preparation, window),
        gap=window.gap,
        horizon=window.horizon,
    )


def _forecast(
    ticket: Ticket, workspace: Workspace, served: Served, forecaster: Forecaster, forecast_log: ForecastLog
) -> pd.DataFrame:
    params, model = served.params, forecaster.deployed
    question = Question.model_validate_json(ticket.body) if ticket.body and ticket.sent_as == JSON else Question()
    question = question.model_copy(update=ticket.options.model_dump(exclude_none=True))
    if question.day and question.horizon:
        raise InputError("give a day or a horizon, and not both.")
    if question.quantiles:
        intervals = params.intervals.model_copy(update={"quantiles": question.quantiles})
        params = params.model_copy(update={"intervals": intervals})
    rows = _from_csv(ticket.body, params.data) if ticket.sent_as == CSV else _frame(question.rows, "rows", params)
    target_day = parse_day(question.day, params) if question.day else None
    request = ForecastRequest(params, _frame(question.future, "future", params), question.horizon, target_day)
    observations = model.observe(rows, brought=True) if rows else _own(workspace, served.folder, raw_stamp(workspace))
    _check_size(observations, request, (len(params.intervals.quantiles), len(served.params.intervals.quantiles)))
    return issue_forecast(model, observations, request, forecast_log, served.version).written


@functools.lru_cache(maxsize=1)
def _own(workspace: Workspace, folder: Path, stamp: object) -> Observations:
    """Parse the workspace's rows, once for each model and each `stamp` of the raw data."""
    model = _loaded(folder).deployed
    return model.observe(read_raw(workspace, model.preparation.columns))


def _frame(rows: list[dict[str, Any]] | None, source: str, params: Params) -> RawTable | None:
    if rows is None:
        return None
    names = set().union(*rows)
    with blaming(source):
        check_shape(len(rows), len(names))
        if not rows:
            raise InputError("is empty. Give some rows, or leave it out.")
        if nested := [name for row in rows for name, value in row.items() if isinstance(value, list | dict)]:
            raise InputError(f"{nested[0][:80]!r} holds a list or an object. Give each row plain values.")
    _check_cells(source, len(rows) * len(names))
    return RawTable(numbered(pd.DataFrame(rows)), source, params.data.day_first, params.data.decimal)


def _from_csv(body: bytes, columns: DataParams) -> RawTable:
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch) / "rows.csv").write_bytes(body)
        frame = read_file(path, columns, "rows")
    _check_cells("rows", frame.rows.size)
    return frame


def _check_cells(source: str, cells: int) -> None:
    if cells > messages.MAX_CELLS:
        raise TooLarge(f"{source} has more than {messages.MAX_CELLS:,} cells, which is the limit. Send fewer.")


def _check_size(observations: Observations, request: ForecastRequest, quantiles: tuple[int, int]) -> None:
    """Refuse a forecast of too many values. The workspace's usual forecast is never too large.

    `quantiles` counts those asked for, and the usual ones.
    """
    panel, window = observations.recorded, observations.params.window
    steps = max(request.horizon or 0, own := window.horizon)
    if request.day:
        with blaming(observations.source):
            late = request.day.positions(panel.grid).stop - observations.end - window.gap
        steps = max(min(late, MOST_DAYS_LATE * DAY // panel.grid.step), own)
    pairs = len(panel.series) * panel.targets.shape[1]
    limit = max(messages.MAX_FORECAST_VALUES, 0 if observations.brought else 2 * pairs * own * (1 + quantiles[1]))
    if pairs * steps * (1 + quantiles[0]) > limit:
        raise TooLarge(
            f"{pairs:,} series and targets over {steps:,} steps, with {quantiles[0]} quantiles, are more than the "
            f"limit of {limit:,} values. Ask for fewer at a time."
        )


@functools.lru_cache(maxsize=2)
def _loaded(folder: Path) -> Forecaster:
    return Forecaster.load(folder)


@contextlib.contextmanager
def _notices() -> Iterator[io.StringIO]:
    handler = logging.StreamHandler(text := io.StringIO())
    logging.root.addHandler(handler)
    try:
        yield text
    finally:
        logging.root.removeHandler(handler)
