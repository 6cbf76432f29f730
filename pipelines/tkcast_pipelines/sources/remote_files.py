"""The files at an fsspec URL: one file, those in and under a folder, or those that match a pattern."""

import contextlib
import posixpath
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import fsspec
import pandas as pd

from tkcast.data.reading.files import read_file
from tkcast.data.reading.formats.limits import MAX_BYTES
from tkcast.data.reading.names import has_column
from tkcast.errors import InputError
from tkcast_pipelines.failures import TransientError, first_line
from tkcast_pipelines.sources.variables import expanded, unset_note
from tkcast_pipelines.workspace.data_files import PARTIAL_SUFFIXES, is_data_name

MOST_FILES = 10_000
LARGEST_FILE = 4 * MAX_BYTES  # Parquet of numbers may be larger than a text may
CHUNK_BYTES = 2**22
LONGEST_NAME = 120
# Each file system has its own names for what changes with a file's content.
TIME_KEYS = ("mtime", "LastModified", "last_modified", "updated", "modify")
STAMP_KEYS = (*TIME_KEYS, "ETag", "etag", "Last-Modified", "generation")


@dataclass(frozen=True)
class RemoteFile:
    name: str
    """Unique among the source's files, and safe as the name of a local one."""
    stamp: str
    """Changes with the content. It is empty if the server gives nothing that does."""
    system: Any
    path: str

    partitions: dict[str, str]
    """The columns that its folders stand for, as in store=A/part-0.parquet."""

    def download(self, folder: Path) -> Path:
        options, target = {"block_size": 0} if "http" in self.system.protocol else {}, folder / self.name
        with self.system.open(self.path, "rb", **options) as remote, target.open("wb") as local:
            while chunk := remote.read(CHUNK_BYTES):
                if local.tell() + len(chunk) > LARGEST_FILE:
                    raise InputError(f"{self.name} is larger than the limit of {LARGEST_FILE / 2**30:g} GiB.")
                local.write(chunk)
        if not self.partitions:
            return target
        rows = read_file(target, source=self.name).rows
        rows = rows.assign(**{name: value for name, value in self.partitions.items() if not has_column(rows, name)})
        return write_parquet(rows, folder / f"{self.name}.parquet")


def write_parquet(rows: pd.DataFrame, path: Path) -> Path:
    """Write rows as they were read. A workbook's columns may mix types, and become text."""
    rows.astype(dict.fromkeys(rows.columns[rows.dtypes.map(pd.api.types.is_object_dtype)], "str")).to_parquet(
        path, index=False
    )
    return path


def is_file_system(address: str) -> bool:
    return re.split("::|://", expanded(address))[0].lower() in fsspec.available_protocols()


def list_files(address: str) -> list[RemoteFile]:
    """List the files, the oldest first. Call this, and `download`, within `explaining`."""
    url = expanded(address)
    is_web = url.lower().startswith(("http://", "https://"))
    # aiohttp ignores the variables of a proxy unless it is told.
    system, path = fsspec.url_to_fs(
        url, skip_instance_cache=True, **({"client_kwargs": {"trust_env": True}} if is_web else {})
    )
    # On the web a star or a folder would mean following a page's links, perhaps to other hosts.
    if is_web or (not re.search(r"[*?\[]", path) and not system.isdir(path)):
        top, found = posixpath.dirname(path.partition("?")[0]), {path: system.info(path)}
    else:
        top = posixpath.dirname(re.split(r"[*?\[]", path)[0]) if re.search(r"[*?\[]", path) else path
        listed = system.glob(path if top != path else f"{path.rstrip('/')}/**", detail=True)
        found = {
            own: info for own, info in listed.items() if info["type"] == "file" and _is_data(own.removeprefix(top))
        }
    if len(found) > MOST_FILES:
        raise InputError(f"has more than {MOST_FILES:,} files, which is the limit. Narrow it with a pattern.")

    def age(own: str) -> tuple[Any, str]:
        return next(((found[own][key], own) for key in TIME_KEYS if found[own].get(key)), (0, own))

    return [
        RemoteFile(_local_name(own, top), _stamp(found[own]), system, own, _partitions(own, top))
        for own in sorted(found, key=age)
    ]


@contextlib.contextmanager
def explaining(address: str) -> Iterator[None]:
    """Word the errors of any file system. They share no class, and may hold the address with its secrets."""
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        remedy = "Install tkcast with the extra `team`" if address.startswith("s3") else "Install its fsspec package"
        raise InputError(f"cannot be opened ({first_line(error)}). {remedy}.") from None
    except Exception as error:
        # fsspec calls every failure on the web a missing file.
        cause = error.__cause__ or error
        status = getattr(cause, "status", None)
        reason = f"the server answers {status}" if isinstance(status, int) else first_line(cause)
        if isinstance(cause, FileNotFoundError) or status == 404:
            raise InputError("no such file.") from None
        if (
            isinstance(cause, PermissionError | ValueError)
            or status in (401, 403)
            or "Credentials" in type(cause).__name__
        ):
            raise InputError(f"cannot be read ({reason}). Check its credentials.{unset_note(address)}") from None
        raise TransientError(f"{address} cannot be read: {reason}.") from None


def _is_data(path: str) -> bool:
    # Spark and the like leave marks such as _SUCCESS.
    parts = path.strip("/").split("/")
    return all(is_data_name(own) and own[0] != "_" for own in parts) and not path.lower().endswith(PARTIAL_SUFFIXES)


def _partitions(path: str, top: str) -> dict[str, str]:
    folders = path.partition("?")[0].removeprefix(top).split("/")[:-1]
    return {name: unquote(value) for name, is_one, value in (own.partition("=") for own in folders) if is_one}


def _local_name(path: str, top: str) -> str:
    own = path.partition("?")[0].removeprefix(top).strip("/")
    name = re.sub(r"[^\w.=-]+", "_", own).lstrip("_.")[-LONGEST_NAME:]
    return name if name and name == own else f"{zlib.crc32(own.encode()):08x}-{name}"


def _stamp(info: dict[str, Any]) -> str:
    marks = [str(info[key]) for key in STAMP_KEYS if info.get(key)]
    return " ".join([*marks, str(info.get("size"))]) if marks else ""
