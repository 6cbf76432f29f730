"""The routes."""

import hashlib
import json
from importlib import resources
from typing import Annotated, Any

import jinja2
from cachetools import TTLCache
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from tkcast import __version__
from tkcast_pipelines.serving import messages
from tkcast_pipelines.serving.champion import Champion
from tkcast_pipelines.serving.guard import TOO_LONG, Guard
from tkcast_pipelines.serving.messages import Description, ForecastReply, Health, Options, Refusal, RequestBody
from tkcast_pipelines.serving.metrics import Metrics
from tkcast_pipelines.serving.replies import CSV, JSON, RawRequest, Reply, refusal
from tkcast_pipelines.serving.workers import Workers
from tkcast_pipelines.workspace.data_files import raw_stamp

# A repeated request is answered from memory. These bound that memory, and the age of an answer.
REMEMBERED_BYTES, REMEMBERED_ORIGINS, REMEMBERED_SECONDS = 2**23, 4096, 60
# Notices also go in a header, whose size proxies and clients limit.
MOST_HEADER_NOTICES, LONGEST_NOTICE = 5, 400
REFUSALS = {
    401: "The token is absent or wrong.",
    413: "The request is past a limit.",
    415: "The body is neither JSON nor CSV.",
    422: "The request or its rows cannot be used.",
    429: "Too many requests are waiting.",
}
REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"model": ForecastReply, "description": "The forecast; as CSV with `Accept: text/csv`.", "content": {CSV: {}}},
    **{status: {"model": Refusal, "description": meaning} for status, meaning in REFUSALS.items()},
}
# Declared by hand, since a worker reads the body and not FastAPI.
BODY = {JSON: {"schema": RequestBody.model_json_schema()}, CSV: {"schema": {"type": "string"}}}


def build_app(champion: Champion, workers: Workers, token: str | None) -> ASGIApp:
    # FastAPI's own pages of docs load scripts from an outside host.
    app = FastAPI(title="tkcast", version=__version__, docs_url=None, redoc_url=None)
    metrics = Metrics(champion)
    guarded = [Depends(HTTPBearer(auto_error=False))] if token else []
    remembered = TTLCache[object, Reply](
        REMEMBERED_BYTES, REMEMBERED_SECONDS, getsizeof=lambda reply: len(reply.content)
    )
    # The last forecast from an origin is the one that is scored, so a plan that follows a what-if is logged again.
    last_forecast_hash = TTLCache[int, int](REMEMBERED_ORIGINS, REMEMBERED_SECONDS)

    async def answered(request: Request, options: Options, body: bytes = b"", sent_as: str = JSON) -> Response:
        served, accepted = champion.current, request.headers.get("accept", "")
        raw_request = RawRequest(options, body, sent_as, CSV if CSV in accepted and JSON not in accepted else JSON)
        asked = hashlib.sha256(body).digest(), options.model_dump_json(), sent_as, raw_request.wanted_as
        key = asked, served.folder, served.params.model_dump_json(), raw_stamp(champion.workspace)
        if (reply := remembered.get(key)) and last_forecast_hash.get(reply.origin_hash) == reply.forecast_hash:
            metrics.repeats.inc()
        else:
            reply = await workers.reply(raw_request, served, request.is_disconnected)
            metrics.unlogged.inc(not reply.logged)
            last_forecast_hash[reply.origin_hash] = reply.forecast_hash
            if reply.status == 200 and reply.logged and len(reply.content) <= REMEMBERED_BYTES:
                remembered[key] = reply
        shortened = [notice[:LONGEST_NOTICE] for notice in reply.notices[:MOST_HEADER_NOTICES]]
        notices = {"X-Notices": json.dumps(shortened)} if shortened else {}
        return _response(reply, {"X-Model-Version": str(served.version or ""), **notices})

    @app.get("/forecast", responses=REPLIES, dependencies=guarded)
    async def forecast(request: Request, options: Annotated[Options, Query()]) -> Response:
        """Forecast from the workspace's own data, as `tkcast forecast` does."""
        return await answered(request, options)

    @app.post("/forecast", responses=REPLIES, dependencies=guarded, openapi_extra={"requestBody": {"content": BODY}})
    async def forecast_from_rows(request: Request, options: Annotated[Options, Query()]) -> Response:
        """Forecast from rows or future covariates that you send. A CSV body is read as `rows`."""
        body, sent_as = await _body(request), request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if body and sent_as not in (JSON, CSV):
            raise HTTPException(415, f"send the body with `Content-Type: {JSON}` or `Content-Type: {CSV}`.")
        return await answered(request, options, body, CSV if sent_as == CSV else JSON)

    @app.get("/model", dependencies=guarded)
    async def model() -> Description:
        """Describe the model that is being served, and the rows that it needs."""
        return champion.description.model_copy(update={"problem": champion.problem})

    @app.get("/health")
    async def health() -> Health:
        """Answer 200 while there is a model to forecast with, even if the registry is down."""
        return Health(status="degraded" if champion.problem else "ok", version=champion.current.version)

    @app.get("/metrics", dependencies=guarded, response_class=Response)
    async def prometheus() -> Response:
        """Report counts and times, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        page = (resources.files(__package__) / "docs.html").read_text(encoding="utf-8")
        return HTMLResponse(jinja2.Template(page, autoescape=True).render(api=app.openapi(), token=bool(token)))

    @app.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")

    @app.exception_handler(RequestValidationError)
    async def bad_query(request: Request, error: RequestValidationError) -> Response:
        return _response(refusal(422, messages.describe_problems(error.errors())))

    @app.exception_handler(Exception)
    async def fault(request: Request, error: Exception) -> Response:
        return _response(refusal(500, "the server failed. Its log has the cause."))

    return Guard(app, token, metrics)


async def _body(request: Request) -> bytes:
    """Read the body up to the size limit. One that is sent in chunks does not give its length first."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > messages.MAX_BODY_BYTES:
                raise HTTPException(413, TOO_LONG)
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short.") from None
    return bytes(body)


def _response(reply: Reply, headers: dict[str, str] | None = None) -> Response:
    return Response(reply.content, reply.status, headers, reply.media_type)
