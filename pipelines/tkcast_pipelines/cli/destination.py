"""Where --out may point."""

from pathlib import Path

from tkcast.config.addresses import is_address
from tkcast.data.writing import check_destination
from tkcast.errors import InputError
from tkcast_pipelines.workspace.layout import RAW, Workspace


def check_out(out: Path | None, *inputs: Path | str | None) -> None:
    """Refuse, before any work is done, a result that would replace the user's data or be read as data."""
    if out is None:
        return
    check_destination(out)
    is_input = out.exists() and any(
        path and not is_address(str(path)) and Path(path).exists() and out.samefile(path) for path in inputs
    )
    folder = out.resolve().parent
    if is_input or (folder.match(str(RAW)) and folder.with_suffix(".dvc").exists()):
        raise InputError(f"--out {out} would write over or among the input data. Give another file.")


def check_file(out: Path, workspace: Workspace, content: str, *suffixes: str) -> None:
    """Refuse a path that has the wrong suffix, is a folder or lies in the raw data. For results other than tables."""
    if out.suffix.lower() not in suffixes or out.is_dir() or out.resolve().is_relative_to(workspace.raw):
        raise InputError(f"{out}: cannot write {content} there. Give a file name that ends in {suffixes[0]}.")
