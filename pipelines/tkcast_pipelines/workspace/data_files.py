"""Which files hold data. Telling that needs no large library."""

from pathlib import Path

from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.memos import file_stamp

PARTIAL_SUFFIXES = (".tmp", ".part", ".partial", ".crdownload", ".filepart")


def data_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_file() and is_data_name(path.name))


def is_data_name(name: str) -> bool:
    # Editors and spreadsheets leave lock and backup files beside the ones that they have open.
    return name[0] not in ".~" and name[-1] != "~"


def raw_stamp(workspace: Workspace) -> tuple[object, ...]:
    """Return a value that changes when the raw data does. Batches never change, so their folder stands for them."""
    return tuple(map(file_stamp, [*data_files(workspace.raw), *data_files(workspace.static), workspace.ingested]))
