import gzip
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import hourly_load, zipped
from tkcast import InputError
from tkcast.data.reading.files import read_file
from tkcast.data.reading.formats import workbook

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from tkcast_pipelines.cli.main import main
sys.exit(main(["inspect", sys.argv[1], "--target", "y"]))
"""


def endless(line):
    """Four gibibytes, since a gzip file may be many joined end to end."""
    return gzip.compress(b"time,y\n") + 1024 * gzip.compress(line * (2**22 // len(line)))


def one_text_many_times():
    cells = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 100_000])
    with pa.BufferOutputStream() as content:
        pq.write_table(pa.table({"y": cells}), content, store_schema=False)
        return content.getvalue().to_pybytes()


REFUSED = {
    "rows.csv.gz": (lambda: endless(b"2024-01-01 00:00:00,1.000000000000\n"), "more than 1 GiB"),
    "line.csv.gz": (lambda: endless(b"0"), "a line longer than"),
    "blank.csv.gz": (lambda: endless(b"\n"), "more than 100,000,000 rows"),
    "text.parquet": (one_text_many_times, "more than 1 GiB"),
    "wide.csv": (lambda: b"time,y" + b",x" * 6000 + b"\n2024-01-01,1" + b",1" * 6000, "the limit is 5,000"),
    "far.csv": (
        lambda: (hourly_load().to_csv(index=False) + "2999-01-01 00:00:00,1,1,1\n").encode(),
        "line 1202, holds '2999-01-01 00:00:00'",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_past_a_limit_is_refused_within_two_gigabytes(tmp_path, name):
    content, cause = REFUSED[name]
    (tmp_path / name).write_bytes(content())
    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path / name], capture_output=True, text=True)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 2**20)
    (tmp_path / "big.xlsx").write_bytes(zipped({"xl/sharedStrings.xml": " " * 2**21}))
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MiB"):
        read_file(tmp_path / "big.xlsx")


def test_parquet_rows_are_counted_before_they_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr("tkcast.data.reading.formats.limits.MAX_ROWS", 10)
    pd.DataFrame({"y": range(11)}).to_parquet(tmp_path / "long.parquet")
    with pytest.raises(InputError, match="more than 10 rows"):
        read_file(tmp_path / "long.parquet")
