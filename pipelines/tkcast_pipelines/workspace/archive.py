"""The data of every recorded run, kept beside MLflow's artifacts, where `dvc gc` does not reach.

It has the layout of a DVC cache. Its files are hard links to the cache's, so they take no room while those exist.
"""

import json
import shutil
from pathlib import Path

from tkcast.files import replacing
from tkcast_pipelines.workspace.layout import Workspace
from tkcast_pipelines.workspace.repository import cache_folder


def archive_data(workspace: Workspace, archive: Path, hashes: set[str]) -> None:
    """Keep the versions of the raw data with these hashes, as far as the cache still has them."""
    cache = cache_folder(workspace)
    for listing in (f"{digest}.dir" for digest in hashes):
        if _place(archive, listing).exists() or not _place(cache, listing).exists():
            continue
        files = [entry["md5"] for entry in json.loads(_place(cache, listing).read_bytes())]
        # The listing goes last, and so marks a version as whole.
        if all(_place(cache, name).exists() or _place(archive, name).exists() for name in files):
            for name in (name for name in [*files, listing] if not _place(archive, name).exists()):
                _keep(_place(cache, name), _place(archive, name))


def _place(store: Path, name: str) -> Path:
    return store / "files" / "md5" / name[:2] / name[2:]


def _keep(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # the cache is on another file system
        with replacing(target) as scratch:
            shutil.copyfile(source, scratch)
