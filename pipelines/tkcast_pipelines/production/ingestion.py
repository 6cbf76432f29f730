"""Taking new rows into the raw data: check them, store them, version them, and record it."""

import contextlib
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tkcast.config.loading import load_params
from tkcast.config.params import Params
from tkcast.data.batches.checks import CheckedBatch, checked_batch
from tkcast.data.reading.files import read_file
from tkcast.data.reading.raw import RawTable
from tkcast.data.series.merge import Arrival
from tkcast.data.time_grid.grid import step_label
from tkcast.errors import InputError, blaming, listing
from tkcast.files import replacing, write_text
from tkcast_pipelines.workspace.batches import batch_metadata, digest_of, store_batch
from tkcast_pipelines.workspace.bundles import bundle_batches
from tkcast_pipelines.workspace.data_files import PARTIAL_SUFFIXES, data_files
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.raw import read_raw
from tkcast_pipelines.workspace.repository import version_raw_data

log = logging.getLogger(__name__)
NOTHING_NEW = "nothing new: the data already holds all of it"
SETTLING_SECONDS = 3  # a file that changed more recently may still be being written
LONGEST_NAME = 150  # of a kept copy, leaving room for its hash and `.reason.txt` within a file system's limit
FETCHED = "fetched@"
"""Begins the name of a file from the source. It may repeat an earlier one, and still undo a revision since."""


@dataclass(frozen=True)
class IngestResult:
    file: str
    summary: str
    changed: bool = False
    set_aside: bool = False
    expectations: tuple[dict[str, Any], ...] = ()


TakeIn = Callable[[Workspace, Path, pd.Timestamp | None], IngestResult]


def ingest_file(
    workspace: Workspace, path: Path, *, accept: bool = False, issued: str | None = None, again: bool = False
) -> IngestResult:
    """Add a file's rows to the raw data, with `again` even if it has come before. The file stays where it is."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Give the path of a CSV, xlsx or Parquet file.")
    with workspace.writing():
        return _ingest(workspace, path, pd.Timestamp.now("UTC"), accept=accept, issued=issued, again=again)


def ingest_dropped(workspace: Workspace, path: Path, now: pd.Timestamp | None = None) -> IngestResult:
    """Ingest a file of the drop folder. It then moves to `done` there, or is set aside. The caller holds the lock."""
    stamp, outcome = _stamp(path), _ingest(workspace, path, _arrival_time(path, now), accept=False)
    if not outcome.set_aside and not path.name.startswith(FETCHED):
        _keep_copy(path, workspace.inbox / "done")
    if _is_unchanged(path, stamp):
        path.unlink()
    return outcome


def ingest_inbox(
    workspace: Workspace,
    now: pd.Timestamp | None = None,
    take_in: TakeIn = ingest_dropped,
) -> Iterator[IngestResult]:
    """Ingest every file in the drop folder, the oldest first."""
    workspace.inbox.mkdir(parents=True, exist_ok=True)
    if not _inbox_files(workspace):
        return
    with workspace.writing():
        dropped = _inbox_files(workspace)
        time.sleep(SETTLING_SECONDS if any(time.time() - s[0] < SETTLING_SECONDS for s in dropped.values()) else 0)
        for path in sorted(dropped, key=lambda path: (dropped[path][0], path.name)):
            # One that is still being written waits for the next run.
            if _is_unchanged(path, dropped[path]):
                yield take_in(workspace, path, now)


def rows_with_inbox(workspace: Workspace, params: Params, now: pd.Timestamp) -> RawTable:
    """Read the raw data with the good files in the drop folder, which may be waiting for a retrain's lock."""
    files = []
    # Read before the raw data, so that a file that is ingested meanwhile is in one or the other.
    for path, (written, _) in sorted(_inbox_files(workspace).items(), key=lambda item: item[1]):
        with _leaving_out(path):
            if time.time() - written >= SETTLING_SECONDS or _is_unchanged_after_a_wait(path):
                files.append((path, read_file(path, params.data), _arrival_time(path, now)))
    rows, waiting = read_raw(workspace, params.data), []
    for path, frame, landed in files:
        with _leaving_out(path):
            batch = checked_batch(
                rows,
                frame,
                params.data,
                plausible=True,
                rules=params.validate.rules,
                arrived=landed,
                complete=FETCHED in path.name,
            )
            if len(batch.rows):
                waiting.append((batch.rows, Arrival(landed, bool(params.window.issue_time))))
                rows = read_raw(workspace, params.data, waiting)
    return rows


@contextlib.contextmanager
def _leaving_out(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("%s is left out of this forecast: %s", path.name, error)


def _is_unchanged_after_a_wait(path: Path) -> bool:
    stamp = _stamp(path)
    time.sleep(SETTLING_SECONDS)
    return _is_unchanged(path, stamp)


def _arrival_time(path: Path, now: pd.Timestamp | None) -> pd.Timestamp:
    """Return when the file came into the folder. Its time of modification may have been copied with it."""
    landed = pd.Timestamp(path.stat().st_ctime, unit="s", tz="UTC").floor("us")
    return min(landed, now) if now else landed


def _inbox_files(workspace: Workspace) -> dict[Path, tuple[float, int]]:
    files = (path for path in data_files(workspace.inbox) if path.suffix.lower() not in PARTIAL_SUFFIXES)
    found = {}
    for path in files:
        with contextlib.suppress(FileNotFoundError):  # another run has just taken it
            found[path] = _stamp(path)
    return found


def _stamp(path: Path) -> tuple[float, int]:
    found = path.stat()
    return found.st_mtime, found.st_size


def _is_unchanged(path: Path, stamp: tuple[float, int]) -> bool:
    return path.is_file() and _stamp(path) == stamp


def _ingest(
    workspace: Workspace,
    path: Path,
    arrived: pd.Timestamp,
    *,
    accept: bool,
    issued: str | None = None,
    again: bool = False,
) -> IngestResult:
    from tkcast_pipelines.tracking.ingests import track_ingest

    params, digest, is_fetched = load_params(workspace.params), digest_of(path), again or FETCHED in path.name
    earlier = batch_metadata(workspace)
    stored = next((name for name in earlier if name.endswith(f"{digest}.parquet")), None)
    is_new = is_fetched or (stored is None and digest not in map(digest_of, data_files(workspace.raw)))
    untrusted, expectations, name = "", tuple[dict[str, Any], ...](), path.name.removeprefix(FETCHED)
    if is_new:
        checked = _checked(workspace, path, params, arrived, accept=accept, issued=issued)
        if isinstance(checked, IngestResult):
            return checked
        arrival, expectations = Arrival(arrived, bool(params.window.issue_time)), checked.expectations
        untrusted, is_new = checked.untrusted if params.clean.faults else "", bool(len(checked.rows))
        stored = store_batch(workspace, checked, name, digest, arrival) if is_new else None
    repeated = stored is not None and not is_new
    # A fetch whose first attempt was killed is not known again by its content, which may have grown.
    if not (stored := stored or (max(earlier, default=None) if is_fetched else None)):
        return IngestResult(name, NOTHING_NEW, expectations=expectations)
    # Done for a repeat too, since the first attempt may have been killed after storing the rows.
    bundle_batches(workspace)
    version_raw_data(workspace)
    note = batch_metadata(workspace)[stored]
    if not track_ingest(workspace, params, stored, note) and not is_new:
        return IngestResult(
            name, "nothing new: this file was ingested before" if repeated else NOTHING_NEW, expectations=expectations
        )
    counts = f"{note.new_rows:,} new rows, {note.new_values:,} new values, {note.revised_values:,} revised values"
    counts += f", of {listing(note.columns)}"
    end = step_label(pd.Timestamp(note.end)) if params.data.time_labels == "steps" else note.end.replace("T", " ")
    summary = f"{counts}; the targets run to {end}"
    summary += f". Untrusted values are kept, but masked: {untrusted}" * bool(untrusted)
    return IngestResult(name, summary, changed=True, expectations=expectations)


def _checked(
    workspace: Workspace, path: Path, params: Params, arrived: pd.Timestamp, *, accept: bool, issued: str | None
) -> CheckedBatch | IngestResult:
    history = read_raw(workspace, params.data)
    try:
        with blaming(path):
            return checked_batch(
                history,
                read_file(path, params.data),
                params.data,
                plausible=not accept,
                rules=params.validate.rules,
                issued=issued,
                arrived=arrived,
                complete=FETCHED in path.name,
            )
    except InputError as error:
        if not str(error).startswith(str(path)):
            raise  # the workspace's own data is at fault
        reason, copy = str(error).removeprefix(f"{path}: "), _keep_copy(path, workspace.set_aside)
        write_text(copy.with_name(f"{copy.name}.reason.txt"), reason + "\n")
        return IngestResult(
            path.name.removeprefix(FETCHED),
            f"set aside as {copy.relative_to(workspace.root)}: {reason}",
            set_aside=True,
        )


def _keep_copy(path: Path, folder: Path) -> Path:
    """Copy a file into `folder`, with a hash of its content in the name, since feeds often reuse a name."""
    mark = f"{digest_of(path)[:8]}-"
    copy = folder / (mark + path.name.removeprefix(mark)[-LONGEST_NAME:])
    with replacing(copy) as scratch:
        shutil.copyfile(path, scratch)
    return copy
