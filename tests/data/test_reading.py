import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import hourly_load, inspected
from tkcast import InputError
from tkcast.data import read
from tkcast.data.numbers import decimal_mark, parse_numbers
from tkcast.data.read import read_file

FRAME = hourly_load(400)
PLAIN = FRAME.to_csv(index=False)
AS_SAVED = {
    "plain.csv": PLAIN.encode(),
    "zipped.csv.gz": gzip.compress(PLAIN.encode()),
    "bom_crlf.csv": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16_tabs.txt": PLAIN.replace(",", "\t").encode("utf-16"),
    "german.csv": FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M").encode(),
    "american.csv": FRAME.to_csv(index=False, date_format="%m/%d/%Y %I:%M %p").encode(),
    "titled.csv": ("Load report °C\n\n" + PLAIN.replace("\n", "\n,,,\n", 5) + "\n\n").encode("cp1252"),
    "capitals.csv": PLAIN.replace("time,y,temperature", " Time , Y ,TEMPERATURE").encode(),
    "shuffled.csv": FRAME.sample(frac=1, random_state=0)[["wind", "y", "temperature", "time"]].to_csv().encode(),
    "typed.parquet": FRAME.set_index("time").to_parquet(),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_a_file_as_saved_reads_like_a_clean_one(tmp_path, name):
    (tmp_path / name).write_bytes(AS_SAVED[name])
    table = inspected(read_file(tmp_path / name), {"data.known": "temperature"}).cleaned_table()
    columns = ["time", "y", "temperature"]
    pd.testing.assert_frame_equal(table[columns], FRAME[columns], check_dtype=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("time,y\n", "has no rows"),
        ("time,load\n2024-01-01,1\n2024-01-02,2\n", "no column 'y'. The columns are 'time', 'load'"),
        ("time,y\n2024-01-01,low\n2024-01-02,high\n", "column 'y', line 2, holds 'low', which is not a number"),
        ("time,y\n2024-01-01,\n2024-01-02,NA\n", "'y' has no values"),
        ("time,y\n2024-01-01,1\n2024-01-02,inf\n", "line 3, holds 'inf'.* must be finite"),
        ("time,y\n2024-01-01,1\n2024-01-02,2\nsoon,3\n", "line 4, holds 'soon', which is not a time"),
        ("time,y\n01/02/2024,1\n01/03/2024,2\n", "day first or month first.*data.day_first"),
        ("time;y\n2024-01-01;1,200\n2024-01-02;1,300\n", "decimals or thousands.*data.decimal"),
        ("time,y\n2024-01-01 00:00,1\n2024-01-01 01:00,1\n2024-01-01 02:00,1\n2224-01-01 00:00,1\n", "widest gap"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "bad.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        inspected(read_file(tmp_path / "bad.csv"))


def test_an_accountants_negatives_and_a_spreadsheets_errors_are_understood():
    np.testing.assert_array_equal(parse_numbers(pd.Series(["(1.5)", "2-", "#DIV/0!"]), "."), [-1.5, -2, np.nan])


def test_a_file_that_expands_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(read, "MAX_BYTES", 1000)
    (tmp_path / "big.csv.gz").write_bytes(gzip.compress(PLAIN.encode()))
    with pytest.raises(InputError, match=r"big\.csv\.gz: holds more than"):
        read_file(tmp_path / "big.csv.gz")


@given(values=st.lists(st.integers(-(10**10), 10**10), min_size=1), marks=st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_read_back_under_any_marks(values, marks):
    column = pd.Series([f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in values])
    np.testing.assert_allclose(parse_numbers(column, decimal_mark([column], None)), np.array(values) / 100)
