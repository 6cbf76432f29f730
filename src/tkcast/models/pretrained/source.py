"""Finds and loads the model that `ensemble.pretrained` names, always at one revision."""

import functools
import hashlib
import importlib.util
import os
from pathlib import Path
from typing import Any

from tkcast.errors import InputError
from tkcast.stored import Stored

TESTED_REVISIONS = {"amazon/chronos-2": "915ec4364a8c2ad819c5cbfaf17fb092943969b0"}
# No code and no pickle is fetched.
FILES = ["config.json", "model.safetensors"]


class Source(Stored):
    place: str
    """A hub id, or the absolute path of a folder."""
    revision: str
    """A commit of the hub, or a hash of the folder's files."""


def require_extra() -> None:
    if not importlib.util.find_spec("chronos"):
        raise InputError("ensemble.pretrained needs the extra `pretrained`. Install tkcast[pretrained].")


def pin(named: str) -> Source:
    """Resolve a folder, a hub id or ID@REVISION."""
    if (folder := Path(named).expanduser()).is_dir():
        return Source(place=str(folder.resolve()), revision=_hash(folder))
    if folder.is_absolute() or named.startswith("."):
        raise InputError(f"{named!r} is no folder.")
    place, _, revision = named.partition("@")
    return Source(place=place, revision=_download(place, revision or TESTED_REVISIONS.get(place)).name)


@functools.lru_cache(1)
def load(source: Source) -> Any:
    """Return the pipeline, from the folder or the hub's cache."""
    require_extra()
    if not (folder := Path(source.place)).is_absolute():
        folder = _download(source.place, source.revision)
    elif _hash(folder) != source.revision:
        raise InputError(f"the pretrained model in {folder} has changed since training. Restore it, or train again.")
    import transformers
    from chronos import BaseChronosPipeline

    transformers.logging.disable_progress_bar()
    return BaseChronosPipeline.from_pretrained(folder, use_safetensors=True)


def _download(place: str, revision: str | None) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub

    try:
        # For a commit that is in the cache already, this asks the hub nothing.
        found = [huggingface_hub.hf_hub_download(place, name, revision=revision) for name in FILES]
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"{place!r} is no folder, and cannot be had from the hub ({cause}).") from None
    return Path(found[-1]).parent


def _hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in FILES:
        if not (folder / name).is_file():
            raise InputError(f"the pretrained model in {folder} has no {name}.")
        with (folder / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
