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
        ("time,y\n2024-01-01,1\nsoon,3\n2024-01-02,2\n", "line 3, holds 'soon', which cannot be read as a time"),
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


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (["1,200"] * 99 + ["13,00"], {"data.decimal": "."}, "holds '13,00', which is not a number"),
        (["1,200"] * 99 + ["13,00"], {}, "holds '13,00'"),
        (["950", "1.200"] * 50, {}, "decimals or thousands"),
    ],
)
def test_a_doubtful_mark_never_rescales_a_column(values, settings, message):
    with pytest.raises(InputError, match=message):
        inspected(FRAME[:100].assign(y=values), settings)


def test_one_mistyped_date_does_not_overrule_the_order_given():
    stamps = [*pd.date_range("2015-01-01", periods=40, freq="MS").strftime("%d/%m/%Y"), "03/13/2019"]
    with pytest.raises(InputError, match="holds '03/13/2019'"):
        inspected(pd.DataFrame({"time": stamps, "y": 1.0}), {"data.day_first": True})


@pytest.mark.parametrize(
    ("freq", "layout"),
    [
        ("MS", "%b-%y"),
        ("MS", "%m/%Y"),
        ("MS", "%Y%m"),
        ("D", "%y-%m-%d"),
        ("h", "%Y%m%d%H"),
        ("h", "%Y-%m-%d %I:%M %p"),
    ],
)
def test_other_layouts_of_times(freq, layout):
    times = pd.date_range("2001-01-01", periods=60, freq=freq)
    table = inspected(pd.DataFrame({"time": times.strftime(layout), "y": 1.0})).cleaned_table()
    assert table["time"].tolist() == times.tolist()


def test_a_title_with_a_comma_is_not_the_header(tmp_path):
    (tmp_path / "titled.csv").write_text("Load report, Victoria\n" + FRAME[["time", "y"]].to_csv(index=False))
    assert read_file(tmp_path / "titled.csv").columns.tolist() == ["time", "y"]


def test_stray_quotes_never_swallow_rows(tmp_path):
    lines = [line + ("," if number % 100 != 10 else ',"') for number, line in enumerate(PLAIN.splitlines())]
    (tmp_path / "ditto.csv").write_text("\n".join([lines[0] + "note", *lines[1:]]))
    with pytest.raises(InputError, match="line 11 opens a quote"):
        read_file(tmp_path / "ditto.csv")
