"""Each option of `tkcast export` alone, on a preset's evaluated model, which has not trained on validation rows."""

from dataclasses import asdict
from typing import Any

from benchmarks.ours import fit
from benchmarks.protocol import load_task
from tkcast.export.checked import Exporter
from tkcast.models.contender import ExportOptions

OPTIONS = [
    ExportOptions(),
    ExportOptions(low_rank=True),
    ExportOptions(cache_embeddings=True),
    ExportOptions(int8=True),
]


def measure(preset: str) -> dict[str, Any]:
    task = load_task("victoria")
    exporter = Exporter(
        fit(task, {"ensemble.contenders": "timetk", "model.preset": preset, "train.members": 2})[0], task.frame
    )
    found = {"torch": asdict(exporter.torch)}
    for options in OPTIONS:
        if (export := exporter.export(options)).options == options:
            found[" ".join(["ONNX", *options.names])] = asdict(export.figures) | {"refused": bool(export.fault)}
    return found
