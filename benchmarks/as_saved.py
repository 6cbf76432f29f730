"""A public file as it was saved, with default settings and the search, beside the baselines on its test part."""

from typing import Any

from benchmarks.protocol import SHARED
from tkcast import Forecaster
from tkcast.data.reading.files import read_file
from tkcast.processes import keep_freed_memory


def measure(file: str, target: str, horizon: int) -> dict[str, Any]:
    keep_freed_memory()
    frame = read_file(SHARED / "data" / "as_saved" / file)
    scores = Forecaster(target, horizon=horizon).fit(frame).score(frame)
    return scores.metrics["test"] | {"series": len(scores.by_series)}
