"""From a request's bytes to the reply's. This runs in a worker process, one request at a time."""

import contextlib
import functools
import io
import json
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from tkcast.adaptation.evidence import Evidence
from tkcast.adaptation.log import ForecastLog
from tkcast.config.params import DataParams, Params
from tkcast.data.formats.limits import check_shape
from tkcast.data.read import numbered, read_file
from tkcast.data.windows import reach_of
from tkcast.data.write import spreadsheet_safe
from tkcast.errors import InputError, blaming
from tkcast.forecaster import Forecaster
from tkcast.model.fitted import FittedModel
from tkcast.routine.asked import Asked, answer
from tkcast.routine.day import occasion_of
from tkcast_pipelines.serving import messages
from tkcast_pipelines.serving.champion import Served
from tkcast_pipelines.serving.messages import Description, Options, Question, TooLarge, describe_problems
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw

log = logging.getLogger(__name__)
JSON, CSV, NOT_LOGGED = "application/json", "text/csv", "This forecast is not logged"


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
    logged: bool = True


def reply_to(ticket: Ticket, workspace: Workspace, served: Served) -> Reply:
    forecaster = _loaded(served.folder)
    try:
        with _notices() as notices:
            table = _forecast(ticket, workspace, served, forecaster)
    except ValidationError as error:
        return refusal(422, describe_problems(error.errors(include_input=False)))
    except TooLarge as error:
        return refusal(413, str(error))
    except InputError as error:
        return refusal(422, str(error).replace("with --future FILE", "as `future`").replace(f"{workspace.root}/", ""))
    said = notices.getvalue().splitlines()
    logged = not any(notice.startswith(NOT_LOGGED) for notice in said)
    if ticket.wanted_as == CSV:
        return Reply(200, spreadsheet_safe(table).to_csv(index=False).encode(), CSV, logged)
    columns = {name: column.tolist() for name, column in table.items()}
    columns |= {name: [time.isoformat() for time in columns[name]] for name in ("origin", "time")}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    content = {"model": served.params.name, "version": served.version, "notices": said, "forecasts": rows}
    return Reply(200, json.dumps(content, allow_nan=False).encode(), JSON, logged)


def refusal(status: int, cause: str) -> Reply:
    return Reply(status, json.dumps({"detail": cause}).encode())


def described(served: Served) -> Description:
    """It loads the model, too."""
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


def _forecast(ticket: Ticket, workspace: Workspace, served: Served, forecaster: Forecaster) -> pd.DataFrame:
    params, model = served.params, forecaster.deployed
    question = Question.model_validate_json(ticket.body) if ticket.body and ticket.sent_as == JSON else Question()
    question = question.model_copy(update=ticket.options.model_dump(exclude_none=True))
    if question.day and question.horizon:
        raise InputError("give a day or a horizon, and not both.")
    if question.quantiles:
        intervals = params.intervals.model_copy(update={"quantiles": question.quantiles})
        params = params.model_copy(update={"intervals": intervals})
    rows = _from_csv(ticket.body, params.data) if ticket.sent_as == CSV else _frame(question.rows, "rows", params)
    if rows is None:
        evidence = Evidence(read_raw(workspace, model.preparation.columns), params.adapt)
    else:
        evidence = Evidence(rows, params.adapt, brought=True)
    if evidence.brought or question.horizon or question.quantiles:
        _check_size(evidence, model, question)
    occasion = occasion_of(question.day, params) if question.day else None
    asked = Asked(_frame(question.future, "future", params), question.horizon, occasion)
    return answer(asked, forecaster, served.version, evidence, _book(params.name, workspace.forecast_log), params)[0]


def _frame(rows: list[dict[str, Any]] | None, source: str, params: Params) -> pd.DataFrame | None:
    if rows is None:
        return None
    names = set().union(*rows)
    with blaming(source):
        check_shape(len(rows), len(names))
        if not rows:
            raise InputError("is empty. Give some rows, or leave it out.")
        if nested := [name for row in rows for name, value in row.items() if isinstance(value, list | dict)]:
            raise InputError(f"{nested[0][:80]!r} holds a list or an object. Give each row plain values.")
    if len(rows) * len(names) > messages.MAX_CELLS:
        raise TooLarge(f"{source} has more than {messages.MAX_CELLS:,} cells, which is the limit. Send fewer.")
    frame = numbered(pd.DataFrame(rows))
    frame.attrs = {"source": source, "day_first": params.data.day_first, "decimal": params.data.decimal}
    return frame


def _from_csv(body: bytes, columns: DataParams) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch) / "rows.csv").write_bytes(body)
        try:
            frame = read_file(path, columns)
        except InputError as error:
            raise InputError(str(error).replace(str(path), "rows")) from None
    frame.attrs["source"] = "rows"
    return frame


def _check_size(evidence: Evidence, model: FittedModel, question: Question) -> None:
    with blaming(evidence.rows.attrs["source"]):
        panel = evidence.recorded(model)
    steps, pairs = max(question.horizon or 0, model.params.window.horizon), len(panel.series) * panel.targets.shape[1]
    if pairs * steps > messages.MAX_FORECAST_ROWS:
        raise TooLarge(
            f"the forecast would have {pairs * steps:,} rows; the limit is {messages.MAX_FORECAST_ROWS:,}. "
            "Ask for fewer series or steps at a time."
        )


@functools.lru_cache(maxsize=2)
def _loaded(folder: Path) -> Forecaster:
    return Forecaster.load(folder)


class _ForgivingLog(ForecastLog):
    """A forecast matters more than the record of it."""

    def append(self, *arguments: Any, **options: Any) -> None:
        try:
            super().append(*arguments, **options)
        except OSError as error:
            log.warning("%s: %s", NOT_LOGGED, error)


def _book(name: str, path: Path) -> ForecastLog:
    try:
        return _opened(name, path, path.exists() and path.stat().st_ino)
    except (InputError, OSError) as error:
        log.warning("%s: %s", NOT_LOGGED, str(error).replace(str(path), path.name))
        return ForecastLog(name)


@functools.lru_cache(maxsize=1)
def _opened(name: str, path: Path, file_number: int) -> ForecastLog:
    """Kept open, which saves several writes to the disk each time, until another file takes its place."""
    return _ForgivingLog(name, path)


@contextlib.contextmanager
def _notices() -> Iterator[io.StringIO]:
    handler = logging.StreamHandler(text := io.StringIO())
    logging.root.addHandler(handler)
    try:
        yield text
    finally:
        logging.root.removeHandler(handler)
