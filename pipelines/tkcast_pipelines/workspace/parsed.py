"""The raw data, typed once for a run: its checks and its stage `validate` are separate processes."""

import contextlib
import hashlib

from tkcast.config.params import Params
from tkcast.data.dataset import parse_dataset
from tkcast.data.reading.table import Table
from tkcast.errors import blaming
from tkcast_pipelines.workspace.batches import batch_paths, digest_of
from tkcast_pipelines.workspace.code_hash import code_hash
from tkcast_pipelines.workspace.data_files import data_files
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw
from tkcast_pipelines.workspace.tables import load_table, notes_of, save_table


def parsed_raw(workspace: Workspace, params: Params) -> Table:
    """Type the raw data, or load the result of doing so on the same files with the same settings and code."""
    path, key = workspace.private / "parsed.parquet", _key(workspace, params)
    # One that is absent or damaged is made again.
    with contextlib.suppress(OSError, ValueError, KeyError):
        if notes_of(path)["key"] == key:
            return load_table(path)[0]
    raw = read_raw(workspace, params.data)
    with blaming(raw.source):
        table = parse_dataset(raw, params)
    if key == _key(workspace, params):  # no file has changed meanwhile
        save_table(path, table, key=key)
    return table


def _key(workspace: Workspace, params: Params) -> str:
    files = [
        (path.name, digest_of(path))
        for path in [*data_files(workspace.raw), *data_files(workspace.static), *batch_paths(workspace)]
    ]
    settings = params.data.model_dump(), bool(params.validate.rules)
    return hashlib.sha256(repr((files, settings, code_hash(__name__))).encode()).hexdigest()
