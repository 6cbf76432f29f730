"""What every request passes before its body is read: who may ask, and how many at once. It also counts them."""

import hmac
import ipaddress
import time

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tkcast_pipelines.serving import messages
from tkcast_pipelines.serving.metrics import Metrics

TOKEN_VARIABLE = "TKCAST_SERVE_TOKEN"
TOO_LONG = f"the body is over {messages.MAX_BODY_BYTES // 2**20} MiB, which is the limit. Send the latest rows only."
OPEN_PATHS, CLOSED_PATHS = ("/", "/docs", "/health", "/openapi.json"), ("/forecast", "/metrics", "/model")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, metrics: Metrics) -> None:
        self.app, self.token, self.metrics = app, token, metrics
        self.waiting = self.waiting_bytes = 0
        metrics.waiting.set_function(lambda: self.waiting)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path = scope["path"] if scope["path"] in OPEN_PATHS + CLOSED_PATHS else "other"
        headers, started = Headers(scope=scope), time.perf_counter()
        refusal = self._refusal(path, headers)
        count, size = (1, _size(headers)) if path == "/forecast" and not refusal else (0, 0)

        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.metrics.requests.labels(path, message["status"]).inc()
                self.metrics.seconds.labels(path).observe(time.perf_counter() - started)
            await send(message)

        self.waiting, self.waiting_bytes = self.waiting + count, self.waiting_bytes + size
        try:
            return await (refusal or self.app)(scope, receive, counting)
        finally:
            self.waiting, self.waiting_bytes = self.waiting - count, self.waiting_bytes - size

    def _refusal(self, path: str, headers: Headers) -> ASGIApp | None:
        if self.token and path not in OPEN_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self.token.encode()):
                cause = "send the server's token, in the header `Authorization: Bearer TOKEN`."
                return _refused(401, cause, {"WWW-Authenticate": "Bearer"})
        host = headers.get("host", "localhost")
        # Otherwise a web page that the user visits could read forecasts, by pointing a name of its own at this machine.
        if not self.token and not (is_loopback(host) or is_loopback(host.rpartition(":")[0])):
            return _refused(403, f"without {TOKEN_VARIABLE}, only localhost is served.")
        if not self.token and path == "/forecast" and headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return _refused(403, f"without {TOKEN_VARIABLE}, other sites' pages are not served.")
        if _size(headers) > messages.MAX_BODY_BYTES:
            return _refused(413, TOO_LONG)
        if path == "/forecast" and max(self.waiting, self.waiting_bytes // 2**20) >= messages.MAX_WAITING:
            cause = f"{messages.MAX_WAITING} requests, or as many MiB, are waiting, which is the limit. Try again soon."
            return _refused(429, cause, {"Retry-After": "1"})
        return None


def _size(headers: Headers) -> int:
    """Return the body's declared size. One in chunks declares none, and counts as the largest allowed."""
    return messages.MAX_BODY_BYTES if "transfer-encoding" in headers else int(headers.get("content-length", 0))


def _refused(status: int, cause: str, headers: dict[str, str] | None = None) -> ASGIApp:
    return JSONResponse({"detail": cause}, status, headers)
