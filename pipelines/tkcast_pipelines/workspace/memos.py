"""Results that are kept between commands, for as long as all that they depend on stays the same."""

import contextlib
import functools
import hashlib
import json
import os
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tkcast.files import write_text
from tkcast_pipelines.workspace.code_hash import PACKAGES
from tkcast_pipelines.workspace.layout import Workspace


def remembered(workspace: Workspace, name: str, key: tuple[object, ...], compute: Callable[[], Any]) -> Any:
    """Return what `compute` gave last time, if that was under the same key. A key with None in it never matches."""
    if (value := recall(workspace, name, key)) is None:
        remember(workspace, name, key, value := compute())
    return value


def recall(workspace: Workspace, name: str, key: tuple[object, ...]) -> Any:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        if None not in key and (memo := json.loads(_path(workspace, name).read_bytes()))["key"] == digest(
            workspace, key
        ):
            return memo["value"]
    return None


def remember(workspace: Workspace, name: str, key: tuple[object, ...], value: Any) -> None:
    """Keep plain JSON values. A disk that is full or read-only only makes the next command slower."""
    with contextlib.suppress(OSError):
        if None not in key:
            write_text(_path(workspace, name), json.dumps({"key": digest(workspace, key), "value": value}))


def file_stamp(path: Path) -> tuple[object, ...]:
    """Return a value that changes when the file does, or when a folder gains or loses one."""
    with contextlib.suppress(FileNotFoundError):
        status = path.stat()
        return path.name, status.st_ctime_ns, status.st_size
    return ()


def _path(workspace: Workspace, name: str) -> Path:
    return workspace.private / "memos" / f"{name}.json"


def digest(workspace: Workspace, key: tuple[object, ...]) -> str:
    """Hash a key, with the place of the workspace and the installed code."""
    return hashlib.sha256(repr((key, workspace.root, _installation())).encode()).hexdigest()


@functools.cache
def _installation() -> list[tuple[object, ...]]:
    """Stamp tkcast's files and the folder of the libraries. Hashing the code itself takes half a second."""
    walks = (step for package in PACKAGES.values() for step in os.walk(package) if "__pycache__" not in step[0])
    files = (Path(folder, name) for folder, _, names in walks for name in names)
    return sorted(map(file_stamp, [Path(sysconfig.get_path("purelib")), *files]))
