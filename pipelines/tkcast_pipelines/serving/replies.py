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
from tkcast.forecasting.forecast import Forecast, issue_forecast
from tkcast.forecasting.log import ForecastLog
from tkcast.forecasting.request import ForecastRequest, parse_day
from tkcast.forecasting.totals import Summing
from tkcast_pipelines.production.best_effort_log import BestEffortLog
from tkcast_pipelines.serving import messages
from tkcast_pipelines.serving.champion import ServedModel
from tkcast_pipelines.serving.messages import Description, Options, RequestBody, TooLarge, describe_problems
from tkcast_pipelines.workspace.data_files import raw_stamp
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw, with_static

JSON, CSV = "application/json", "text/csv"


@dataclass(frozen=True)
class RawRequest:
    """A request as it came, for a worker to parse. `sent_as` and `wanted_as` are media types."""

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
    origin_hash: int = 0
    """A hash of its first series and origin."""
    forecast_hash: int = 0
    """A hash of its forecasts. A what-if has the same `origin_hash` as the plan, and differs in this."""


def reply_to(raw_request: RawRequest, workspace: Workspace, served: ServedModel) -> Reply:
    forecaster, log = _loaded(served.folder), BestEffortLog(served.params.name, workspace.forecast_log)
    try:
        with _notices() as notices:
            made = _forecast(raw_request, workspace, served, forecaster, log)
    except ValidationError as error:
        return refusal(422, describe_problems(error.errors(include_input=False)))
    except TooLarge as error:
        return refusal(413, str(error))
    except InputError as error:
        return refusal(422, str(error).replace("with --future FILE", "as `future`").replace(f"{workspace.root}/", ""))
    said = tuple(notices.getvalue().splitlines())
    table, banded = made.written, made.banded
    origin_hash = zlib.crc32(repr((banded["series"].iloc[0], banded["origin"].iloc[0])).encode())
    rest = said, log.logged, origin_hash, zlib.crc32(banded["forecast"].to_numpy().tobytes())
    if raw_request.wanted_as == CSV:
        return Reply(200, spreadsheet_safe(table).to_csv(index=False).encode(), CSV, *rest)
    # A group may be blank, which JSON writes as null.
    columns = {
        n: (own.astype(object).where(own.notna(), None) if own.hasnans else own).tolist() for n, own in table.items()
    }
    columns |= {
        name: [time.isoformat() for time in columns[name]] for name in table.select_dtypes(["datetime", "datetimetz"])
    }
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    content = {"model": served.params.name, "version": served.version, "notices": said, "forecasts": rows}
    return Reply(200, json.dumps(content, allow_nan=False).encode(), JSON, *rest)


def refusal(status: int, cause: str) -> Reply:
    return Reply(status, json.dumps({"detail": cause}).encode())


def load_and_describe(served: ServedModel) -> Description:
    """Load the model, and describe it and the rows that it needs."""
    model = _loaded(served.folder).deployed
    preparation, window = model.preparation, model.params.window
    keys = preparation.columns
    columns = {"time": keys.time, "series": keys.ids, "target": keys.target}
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
    raw_request: RawRequest, workspace: Workspace, served: ServedModel, forecaster: Forecaster, log: ForecastLog
) -> Forecast:
    params, model = served.params, forecaster.deployed
    body = (
        RequestBody.model_validate_json(raw_request.body)
        if raw_request.body and raw_request.sent_as == JSON
        else RequestBody()
    )
    body = body.model_copy(update=raw_request.options.model_dump(exclude_none=True))
    if body.day and body.horizon:
        raise InputError("give a day or a horizon, and not both.")
    if body.quantiles:
        intervals = params.intervals.model_copy(update={"quantiles": body.quantiles})
        params = params.model_copy(update={"intervals": intervals})
    rows = _from_csv(raw_request.body, params.data) if raw_request.sent_as == CSV else _frame(body.rows, "rows", params)
    target_day = parse_day(body.day, params) if body.day else None
    rows, future = (with_static(workspace, params.data, own) for own in (rows, _frame(body.future, "future", params)))
    summing = Summing.of(body.by, cumulative=bool(body.cumulative), samples=body.samples)
    request = ForecastRequest(params, future, body.horizon, target_day, summing, body.scenario)
    observations = (
        model.observe(rows, brought=True)
        if rows
        else _workspace_observations(workspace, served.folder, raw_stamp(workspace))
    )
    _check_size(observations, request, (len(params.intervals.quantiles), len(served.params.intervals.quantiles)))
    return issue_forecast(model, observations, request, log, served.version)


@functools.lru_cache(maxsize=1)
def _workspace_observations(workspace: Workspace, folder: Path, stamp: object) -> Observations:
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
            raise InputError(
                f"{nested[0][: messages.LONGEST_NAME]!r} holds a list or an object. Give each row plain values."
            )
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
    if (samples := request.summing.samples) and pairs * steps * samples > messages.MAX_FORECAST_VALUES:
        raise TooLarge(
            f"{samples:,} samples of {pairs:,} series and targets over {steps:,} steps are more than the limit of "
            f"{messages.MAX_FORECAST_VALUES:,} values. Ask for fewer at a time."
        )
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
