"""Putting older batches together, so that years of them are a few files. No row, version or arrival time is lost."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from tkcast.data.batches.checks import BATCH
from tkcast.files import replacing
from tkcast_pipelines.workspace.batches import (
    BUNDLE_FORMAT,
    BUNDLE_SUFFIX,
    Batches,
    batch_paths,
    number_of,
    read_batches,
    without_repeats,
)
from tkcast_pipelines.workspace.layout import Workspace

# The latest keep their own files, so that deleting one undoes it. The rest are bundled once there are as many again.
KEPT_APART = 30
# DVC keeps each version of a bundle, so one that has reached this size grows no more.
FULL_BYTES = 2**21


def bundle_batches(workspace: Workspace) -> None:
    """Bundle the older small batches, those of one layout together. The caller holds the lock."""
    small = [path for path in batch_paths(workspace) if path.stat().st_size < FULL_BYTES]
    single = [path for path in small if not path.name.endswith(BUNDLE_SUFFIX)]
    if len(single) < 2 * KEPT_APART:
        return
    alike = defaultdict[str, dict[Path, Batches]](dict)
    for path in (path for path in small if path not in single[-KEPT_APART:]):
        batches = read_batches(path)
        alike[str(batches.rows.dtypes.to_dict())][path] = batches
    for files in alike.values():
        _bundle(workspace, files)


def _bundle(workspace: Workspace, files: dict[Path, Batches]) -> None:
    parts = without_repeats(files.values())
    notes = {name: note.model_dump() for own in parts for name, note in own.notes.items()}
    rows = pd.concat([own.rows for own in parts], ignore_index=True).sort_values(BATCH, kind="stable")
    rows.attrs = {"format": BUNDLE_FORMAT, "batches": dict(sorted(notes.items()))}
    bundle = workspace.ingested / f"{number_of(min(notes)):08d}-{number_of(max(notes)):08d}{BUNDLE_SUFFIX}"
    with replacing(bundle) as scratch:
        rows.to_parquet(scratch, index=False)
    for path in files.keys() - {bundle}:
        path.unlink()
