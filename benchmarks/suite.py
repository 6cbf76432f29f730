"""One of the public tasks in data/suite, scored by tools/suite.py beside the published systems."""

import importlib.util
import json
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmarks.protocol import SHARED
from tkcast.processes import cpu_seconds, keep_freed_memory


def suite_tool() -> ModuleType:
    spec = importlib.util.spec_from_file_location("suite", SHARED / "tools" / "suite.py")
    spec.loader.exec_module(tool := importlib.util.module_from_spec(spec))
    return tool


def measure(task: str, settings: dict[str, Any]) -> dict[str, Any]:
    tool = suite_tool()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        results, started = Path(scratch) / "results.jsonl", cpu_seconds()
        tool.run(results, [task, *(f"{key}={json.dumps(value)}" for key, value in settings.items())])
        return tool.compared(results).iloc[0].to_dict() | {"seconds": cpu_seconds() - started}
