"""Clearing what a kill or a full disk left half written, so that the next writer needs no help."""

import logging
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

log = logging.getLogger(__name__)


def recover(root: Path) -> None:
    log.info("The last command here did not finish. Tidying up after it.")
    # DVC writes these three in place. Each is made again from the data and the run cache.
    (root / ".dvc/tmp/rwlock").unlink(missing_ok=True)
    for name, key in (("dvc.lock", "stages"), ("data/raw.dvc", "outs")):
        if (root / name).exists() and not _holds(root / name, key):
            (root / name).unlink()
    for scratch in root.glob("data/raw/ingested/.[0-9]*.parquet"):
        scratch.unlink()


def _holds(path: Path, key: str) -> bool:
    try:
        content = YAML(typ="safe").load(path)
    except YAMLError:
        return False
    return isinstance(content, dict) and bool(content.get(key))
