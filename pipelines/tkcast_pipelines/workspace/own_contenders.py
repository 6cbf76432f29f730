"""Where the code of the user's own contenders lies."""

import hashlib
import importlib.util
from pathlib import Path

from tkcast.config.params import Params


def own_code(params: Params) -> list[Path]:
    """Find the top module or package of each `package.module:Class`, without running it. The fit reports any absent."""
    tops = {name.partition(":")[0].partition(".")[0] for name in params.ensemble.contenders or [] if ":" in name}
    specs = filter(None, map(importlib.util.find_spec, sorted(tops)))
    places = (place for spec in specs for place in spec.submodule_search_locations or [str(spec.origin)])
    return [Path(place) for place in places if Path(place).exists()]


def own_code_hash(params: Params) -> str:
    files = [file for path in own_code(params) for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12] if files else ""
