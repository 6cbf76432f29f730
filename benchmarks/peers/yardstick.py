"""Last week's value and LightGBM, by the independent day-ahead scorer."""

import json
import subprocess
import sys

from benchmarks.protocol import SHARED, day_ahead_path


def measure(data: str, peer: str) -> dict[str, float]:
    command = [sys.executable, SHARED / "tools" / "day_ahead.py", peer, day_ahead_path(data)]
    figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    return {"mae": figures["mae"], "fit_seconds": figures["cpu_s"]}
