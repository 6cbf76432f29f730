"""Where --out may point."""

from pathlib import Path

from tkcast.data.write import check_destination
from tkcast.errors import InputError
from tkcast_pipelines.workspace.layout import RAW


def check_out(out: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, a result that would replace the user's data or be read as data."""
    if out is None:
        return
    check_destination(out)
    is_input = out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs)
    folder = out.resolve().parent
    if is_input or (folder.match(str(RAW)) and folder.with_suffix(".dvc").exists()):
        raise InputError(f"--out {out} would write over or among the input data. Give another file.")
