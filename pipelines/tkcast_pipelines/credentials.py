"""Keeping the credentials in a URI out of logs, messages and records."""

import logging
import os
import re
import sys
import traceback
from typing import Any
from urllib.parse import quote, unquote

from tkcast.config.addresses import SECRET_QUERY
from tkcast_pipelines.environment import OPTUNA_VARIABLE, RAY_VARIABLE

URI_VARIABLES = ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", OPTUNA_VARIABLE, "AWS_ENDPOINT_URL", RAY_VARIABLE)
# A user and a password, which may have a slash in it where a port could not stand; or a token alone.
USER_INFO = re.compile(r"(?<=://)(?:[^\s/:]*:(?!\d+/)\S*|[^\s/]*)@")
# As in PostgreSQL's `host=db password=…`.
BARE_PASSWORD = re.compile(r"(?i)(?<![\w?&;-])(password=)\S+")
SHORTEST_SECRET = 4  # a shorter one is hidden only within a URI, or every message would be garbled
_secrets: set[str] = set()


def keep_secret(value: str) -> None:
    """Have `redacted` hide this value from now on, wherever it stands."""
    if len(value) >= SHORTEST_SECRET:
        _secrets.update([value, quote(value, safe="")])


def redacted(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    # No pattern finds every password that a library accepts, so the user's own are looked for as they are.
    for variable in URI_VARIABLES:
        if login := os.environ.get(variable, "").partition("://")[2].rpartition("@")[0]:
            text = text.replace(f"://{login}@", "://***@")
    return SECRET_QUERY.sub(r"\1\2=***", USER_INFO.sub("***@", BARE_PASSWORD.sub(r"\1***", text)))


def move_logins_out_of_uris() -> None:
    """Move logins from the servers' web addresses to the libraries' own variables, so that no address holds one."""
    if login := _pop_login("MLFLOW_TRACKING_URI"):
        os.environ["MLFLOW_TRACKING_USERNAME"], os.environ["MLFLOW_TRACKING_PASSWORD"] = login
    if login := _pop_login("PREFECT_API_URL"):
        os.environ["PREFECT_API_AUTH_STRING"] = ":".join(login)


def redact_output() -> None:
    """Redact credentials in every logger of this process, and in the traceback of an error that nothing catches."""
    if logging.getLogRecordFactory() is logging.LogRecord:
        logging.setLogRecordFactory(_RedactedRecord)
    sys.excepthook = lambda kind, error, trace: sys.stderr.write(_traceback(error))


class _RedactedRecord(logging.LogRecord):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.exc_info and self.exc_info[1]:
            self.exc_text = _traceback(self.exc_info[1])

    def getMessage(self) -> str:
        return redacted(super().getMessage())


def _traceback(error: BaseException) -> str:
    return redacted("".join(traceback.format_exception(error)))


def _pop_login(variable: str) -> tuple[str, str] | None:
    scheme, _, rest = os.environ.get(variable, "").partition("://")
    if scheme not in ("http", "https") or not USER_INFO.match(f"://{rest}", 3):
        return None
    login, _, address = rest.rpartition("@")
    os.environ[variable], (user, _, password) = f"{scheme}://{address}", login.partition(":")
    return unquote(user), unquote(password)
