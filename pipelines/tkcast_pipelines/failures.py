"""Failures that are not the input's fault, and not tkcast's either: a full disk, or a server."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tkcast.errors import InputError
from tkcast_pipelines.credentials import redacted
from tkcast_pipelines.environment import OPTUNA_VARIABLE, RAY_VARIABLE

FULL_DISK = re.compile(rf"{os.strerror(errno.ENOSPC)}|{os.strerror(errno.EDQUOT)}|disk is full")
BUSY = re.compile("TEMPORARILY_UNAVAILABLE|database is locked|Max retries exceeded|timed out|connection failed")
NEARLY_FULL = 2**21  # bytes; a write can fail while a little space is still free
# By the package that an error's class is from: what failed, and the variables that lead to it.
SERVERS = {
    "mlflow": ("MLflow", "MLFLOW_TRACKING_URI"),
    "prefect": ("Prefect", "PREFECT_API_URL"),
    "httpx": ("Prefect", "PREFECT_API_URL"),
    "ray": ("Ray", RAY_VARIABLE),
    "optuna": ("The search's database", OPTUNA_VARIABLE),
    "sqlalchemy": ("A database", f"{OPTUNA_VARIABLE} MLFLOW_TRACKING_URI"),
}
LONGEST_REASON = 400  # a server's error may hold a whole query or web page


class PipelineError(RuntimeError):
    """A stage, DVC or a server failed."""

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class TransientError(PipelineError):
    """A failure that may pass, so that trying again makes sense."""


def explained(error: Exception) -> Exception:
    """Return an InputError or a PipelineError that names the cause, or the error itself if it is a fault of tkcast."""
    if isinstance(error, InputError) and not FULL_DISK.search(str(error)):
        return error
    if reason := full_disk(error):
        return PipelineError(reason)
    if isinstance(error, PipelineError):
        return error
    if (reason := server_failure(error)) or isinstance(error, OSError):
        may_pass = any(
            isinstance(cause, ConnectionError | TimeoutError) or BUSY.search(str(cause)) for cause in _causes(error)
        )
        return (TransientError if may_pass else PipelineError)(reason or str(error))
    return error


def full_disk(error: BaseException) -> str | None:
    """Return a message if the disk is full. Free space is checked too, since not every library's error says so."""
    places = [Path.cwd(), Path(os.environ.get("TMPDIR") or tempfile.tempdir or "/tmp")]
    full = [place for place in places if place.is_dir() and shutil.disk_usage(place).free < NEARLY_FULL]
    if not full and not any(FULL_DISK.search(str(cause)) for cause in _causes(error)):
        return None
    where = f" that holds {full[0]}" if full else ""
    return f"the disk{where} is full. What was stored is intact: free some space, and run the command again."


def server_failure(error: BaseException) -> str | None:
    for cause in _causes(error):
        if server := SERVERS.get(type(cause).__module__.partition(".")[0]):
            given = " and ".join(variable for variable in server[1].split() if os.environ.get(variable))
            remedy = f" Check {given}: the address, the credentials and the server." if given else ""
            return f"{server[0]} failed: {first_line(error)}.{remedy}"
    return None


def first_line(error: BaseException) -> str:
    return redacted(str(error).strip().partition("\n")[0])[:LONGEST_REASON].rstrip(".") or type(error).__name__


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
