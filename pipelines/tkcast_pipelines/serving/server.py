"""Starting the server, and stopping it."""

import contextlib
import os
import socket
from collections.abc import Callable

import uvicorn

from tkcast.errors import InputError
from tkcast_pipelines.serving.app import build_app
from tkcast_pipelines.serving.champion import Champion
from tkcast_pipelines.serving.guard import TOKEN_VARIABLE, is_loopback
from tkcast_pipelines.serving.workers import Workers
from tkcast_pipelines.workspace.layout import Workspace

SHORTEST_TOKEN = 16  # a shorter one might be guessed
GRACE_SECONDS = 30  # for the requests under way to finish, after Ctrl-C


def serve_forecasts(workspace: Workspace, host: str, port: int, workers: int, announce: Callable[[str], None]) -> None:
    token = _token(host)
    with _bound(host, port) as listener, contextlib.closing(Workers(workspace, workers)) as pool:
        champion = Champion(workspace, pool.load)
        champion.start()
        app = build_app(champion, pool, token)
        config = uvicorn.Config(app, log_level="warning", server_header=False, timeout_graceful_shutdown=GRACE_SECONDS)
        listener.listen(config.backlog)
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _token(host: str) -> str | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    remedy = (
        f"Set {TOKEN_VARIABLE} to {SHORTEST_TOKEN} or more ASCII characters, such as `openssl rand -hex 24` prints."
    )
    if not token and not is_loopback(host):
        raise InputError(f"other machines could reach --host {host!r}, so it needs a token. {remedy}")
    if token and (len(token) < SHORTEST_TOKEN or not token.isascii()):
        raise InputError(f"the token is too short, or is not ASCII. {remedy}")
    return token or None


def _bound(host: str, port: int) -> socket.socket:
    # asyncio switches off Nagle's delay only for a socket that names its protocol.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Give another --port or --host."
        ) from None
    return listener
