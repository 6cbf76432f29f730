"""A workspace's source as a feed. What is fetched goes through the drop folder, as any file does."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tkcast.config.params import Params
from tkcast.files import replacing
from tkcast_pipelines.production.ingestion import (
    FETCHED,
    SETTLING_SECONDS,
    IngestResult,
    TakeIn,
    ingest_dropped,
    ingest_inbox,
)
from tkcast_pipelines.workspace.layout import Workspace

if TYPE_CHECKING:
    from tkcast_pipelines.sources.fetching import Fetched


def ingest_waiting(
    workspace: Workspace,
    params: Params,
    fetching: Callable[[Workspace, Params], "Fetched"],
    take_in: TakeIn = ingest_dropped,
) -> Iterator[IngestResult]:
    """Ingest the source, if there is one, and the drop folder. That is taken in even if the source then raises."""
    try:
        fetched = fetching(workspace, params) if params.source.url else None
    except Exception:
        yield from ingest_inbox(workspace, take_in=take_in)
        raise
    waiting = {path.name for path in fetched.files} if fetched else set()
    for outcome in ingest_inbox(workspace, take_in=take_in):
        waiting -= set() if outcome.set_aside else {outcome.file}
        yield outcome
    # A bad file is set aside once. Rows that stand for the whole source are fetched until they are taken in.
    if fetched and (not waiting or (fetched.seen.stamps and not params.data.adds_rows)):
        fetched.seen.write(workspace.source_seen)


def fetch_to_inbox(workspace: Workspace, params: Params, *, everything: bool = False) -> "Fetched":
    """Put what is new at the source in the drop folder. It takes no lock, so a forecast can use the rows at once."""
    from tkcast_pipelines.sources.fetching import Seen, fetch
    from tkcast_pipelines.sources.variables import anchored

    source = params.source.model_copy(update={"url": anchored(params.source.url or "", workspace.root)})
    seen = Seen.nothing(params.source) if everything else Seen.in_workspace(workspace, params.source)
    with tempfile.TemporaryDirectory() as folder:
        fetched = fetch(source, Path(folder), seen, params.data)
        for place, path in enumerate(fetched.files):
            with replacing(workspace.inbox / f"{FETCHED}{path.name}") as scratch:
                shutil.copyfile(path, scratch)
                # Dated back, in their order, since they are whole and need not settle.
                os.utime(scratch, (written := time.time() - SETTLING_SECONDS - len(fetched.files) + place, written))
    return fetched
