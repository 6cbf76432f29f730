"""The CPU time and the peak memory of a command, with all the processes that it starts."""

import contextlib
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from tkcast_pipelines.environment import path_with_tkcast

LOOK_SECONDS = 0.2


def cost(command: Sequence[object], folder: Path, most_gib: float | None = None, **variables: str) -> dict[str, float]:
    """Run it. Memory is proportional, so a shared library counts once. Above `most_gib` it is stopped, and fails."""
    # The benchmarks' own settings would hide what the defaults cost.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("MALLOC_", "LOKY_", "OMP_"))}
    environment |= {"PATH": path_with_tkcast()} | variables
    before, started, peak = _children_seconds(), time.perf_counter(), 0.0
    with (
        tempfile.TemporaryFile() as output,
        psutil.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):
        while process.poll() is None:
            peak = max(peak, _tree_bytes(process) / 2**30)
            if most_gib and peak > most_gib:
                process.kill()
                raise MemoryError(f"{command} took more than {most_gib} GiB")
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(LOOK_SECONDS)
        if process.returncode:
            output.seek(0)
            raise subprocess.CalledProcessError(process.returncode, f"{command}: {output.read()[-2000:].decode()}")
    return {"cpu": _children_seconds() - before, "wall": time.perf_counter() - started, "gib": peak}


def torch_unit() -> float:
    """Return T, the CPU time of importing torch, in which the targets are set."""
    return statistics.median(cost([sys.executable, "-c", "import torch"], Path.cwd())["cpu"] for _ in range(5))


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _tree_bytes(process: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for own in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += own.memory_full_info().pss
    return total
