"""Run the measurements that have no result yet, then print the tables: `python -m benchmarks.run [SUITE ...]`."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import joblib

from benchmarks.protocol import SHARED
from benchmarks.report import tables
from benchmarks.suites import SUITES, Job
from tkcast_pipelines.workspace.fingerprints import code_version

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
# One thread and one allocator setting for everyone, and no telemetry.
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def result_path(job: Job) -> Path:
    """Named by the job and the code that it measures, so that a change to either runs it again."""
    code = (ROOT / "benchmarks/peers/requirements.txt").read_text() if job.is_peer else code_version("evaluate")
    digest = hashlib.sha256(json.dumps([job.module, job.arguments, code]).encode()).hexdigest()[:10]
    return RESULTS / f"{job.name} {digest}.json"


def run(job: Job) -> bool:
    started, python = time.monotonic(), str(PEER_PYTHON) if job.is_peer else sys.executable
    command = [python, "-m", "benchmarks.measure", job.module, json.dumps(job.arguments), str(result_path(job))]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | ENVIRONMENT, capture_output=True, text=True)
    outcome = f"failed\n{done.stderr[-1500:]}" if done.returncode else f"{time.monotonic() - started:.0f} s"
    print(f"{job.name}: {outcome}", file=sys.stderr)
    return not done.returncode


def results() -> dict[str, Any]:
    paths = {job.name: result_path(job) for jobs in SUITES.values() for job in jobs}
    return {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; `none` only prints")
    chosen = parser.parse_args().suites or list(SUITES)
    if unknown := set(chosen) - {*SUITES, "none"}:
        parser.error(f"no suite {unknown.pop()!r}")
    if not (SHARED / "data").is_dir():
        parser.error(f"the public data is not in {SHARED}. Set TKCAST_SHARED to the folder that holds data/ and tools/")
    jobs = [job for suite in chosen for job in SUITES.get(suite, []) if not result_path(job).exists()]
    if not PEER_PYTHON.exists():
        print("The peers are not installed, and are left out. `make peers` installs them.", file=sys.stderr)
        jobs = [job for job in jobs if not job.is_peer]
    RESULTS.mkdir(exist_ok=True)
    with ThreadPoolExecutor(joblib.cpu_count(only_physical_cores=True)) as pool:
        succeeded = list(pool.map(run, [job for job in jobs if not job.needs_every_core]))
    succeeded += [run(job) for job in jobs if job.needs_every_core]
    print(tables(results()))
    return int(not all(succeeded))


if __name__ == "__main__":
    raise SystemExit(main())
