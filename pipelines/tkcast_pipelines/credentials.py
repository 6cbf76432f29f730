"""Keeping the credentials in a URI out of logs, messages and records."""

import logging
import os
import re
import sys
import traceback
from typing import Any
from urllib.parse import unquote

USER_INFO = re.compile(r"(?<=://)[^\s/]*@|(?<=://)[^\s/:@]*:(?!\d+/)[^\s@]*@")
SECRET_QUERY = re.compile(r"(?i)([?&][\w-]*(?:password|token|secret|signature|credential|key|sig)=)[^\s&'\"]+")
WEB_ADDRESS = re.compile(r"(https?://)([^:@/]*):?(.*)@([^@]*)")


def redacted(text: str) -> str:
    return SECRET_QUERY.sub(r"\1***", USER_INFO.sub("***@", text))


def keep_credentials_out() -> None:
    """Those of web addresses move to the libraries' own variables, so that no library holds them as part of one."""
    if login := _taken_from("MLFLOW_TRACKING_URI"):
        os.environ["MLFLOW_TRACKING_USERNAME"], os.environ["MLFLOW_TRACKING_PASSWORD"] = login
    if login := _taken_from("PREFECT_API_URL"):
        os.environ["PREFECT_API_AUTH_STRING"] = ":".join(login)


def redact_output() -> None:
    """In every logger of this process, and in the traceback of an error that nothing catches."""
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


def _taken_from(variable: str) -> tuple[str, str] | None:
    if not (found := WEB_ADDRESS.fullmatch(os.environ.get(variable, ""))):
        return None
    os.environ[variable] = found[1] + found[4]
    return unquote(found[2]), unquote(found[3])
