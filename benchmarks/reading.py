"""Reading, validating and cleaning ten million rows, beside pandas reading them and parsing their dates."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

ROWS = 10_000_000
LAYOUTS = {"1,000 series": (1000, None), "one series": (1, None), "1,000 series, day first": (1000, "%d.%m.%Y %H:%M")}
# Each runs in a process of its own, for its peak memory, and times itself once its imports are done.
TIMED = """
import resource, sys, time
{imports}
started = time.process_time()
{work}
print(time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""
PANDAS = TIMED.format(
    imports="import pandas as pd",
    work="pd.to_datetime(pd.read_csv(sys.argv[1])['time'], format=sys.argv[2] or None)",
)
TKCAST = TIMED.format(
    imports="import tkcast_pipelines.cli.reading; from tkcast_pipelines.cli.main import main",
    work="assert not main(['inspect', sys.argv[1], '--target', 'y', '--series', 'id', '--known', 'x'])",
)


def measure() -> dict[str, dict[str, float]]:
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "rows.csv"
        for name, (series, layout) in LAYOUTS.items():
            _write(path, series, layout)
            (pandas_seconds, _), (seconds, gib) = (_run(script, path, layout or "") for script in (PANDAS, TKCAST))
            figures[name] = {"pandas_seconds": pandas_seconds, "seconds": seconds, "gib": gib}
    return figures


def _write(path: Path, series: int, layout: str | None) -> None:
    """With a daily cycle, and one value in a hundred missing."""
    random, length = np.random.default_rng(0), ROWS // series
    times = pd.date_range("2005-01-01", periods=length, freq="h" if series > 1 else "min")
    stamps = pa.array(times.strftime(layout)) if layout else pa.array(times.as_unit("s")).cast(pa.string())
    values = (100 + 20 * np.sin(np.tile(times.hour, series) * np.pi / 12) + random.normal(size=ROWS)).round(3)
    columns = {
        "time": stamps.take(np.tile(np.arange(length), series)),
        "id": pa.array([f"meter-{number}" for number in range(series)]).take(np.arange(series).repeat(length)),
        "y": pa.array(values, mask=random.random(ROWS) < 0.01),
        "x": random.normal(15, 5, ROWS).round(1),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def _run(script: str, *arguments: object) -> list[float]:
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], check=True, stdout=subprocess.PIPE)
    return [float(figure) for figure in done.stdout.splitlines()[-1].split()]
