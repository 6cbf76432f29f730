import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import hourly_load, inspected, tiny, workbook, zipped
from tkcast import InputError
from tkcast.config.params import DataParams
from tkcast.data.reading.files import read_file
from tkcast.data.reading.numbers import decimal_mark, parse_numbers

FRAME = hourly_load(400)
PLAIN = FRAME.to_csv(index=False)
CELLS = [list(FRAME), *FRAME.astype(object).to_numpy().tolist()]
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
    "footed.csv": (PLAIN + "\nTotal,39000.5,,\nSource: meters, weather, wind, and more, as of 2024\n").encode(),
    "units.csv": PLAIN.replace("\n", "\n,MW,degC,m/s\n", 1).encode(),
    "preamble.csv": ("lat,lon,height,zone,id\n52.5,13.4,38,GMT,7\n\n" + PLAIN).encode(),
    "sep.csv": ("sep=;\r\n" + PLAIN.replace(",", ";")).encode(),
    "spaces.txt": FRAME.to_csv(index=False, sep=" ", date_format="%Y-%m-%dT%H:%M").encode(),
    "markdown.txt": ("```\n" + PLAIN.replace(",", " | ").replace("\n", "\n---|---|---|---\n", 1) + "```").encode(),
    "wide_digits.csv": PLAIN.translate({ord("0") + n: 0xFF10 + n for n in range(10)}).encode(),
    "arabic_digits.csv": PLAIN.translate({ord("0") + n: 0x660 + n for n in range(10)}).encode(),
    "with_units.csv": FRAME.assign(y=FRAME["y"].map("${}".format)).to_csv(index=False).encode(),
    "packed.csv.xz": lzma.compress(PLAIN.encode()),
    "packed.zip": zipped({"load.csv": PLAIN}),
    "book.xlsx": workbook({"About": [["Load"], ["by the grid"]], "Data": [["Title"], [], *CELLS, ["Total", 1.5]]}),
    "months.xlsx": workbook({"first": CELLS[:200], "second": [CELLS[0], *CELLS[200:]]}),
    "typed.parquet": FRAME.set_index("time").to_parquet(),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_a_file_as_saved_reads_like_a_clean_one(tmp_path, name):
    (tmp_path / name).write_bytes(AS_SAVED[name])
    frame = read_file(tmp_path / name, DataParams(target="y"))
    table = inspected(frame, {"data.known": "temperature"}).cleaned_table()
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


def test_a_title_with_a_comma_is_not_the_header(tmp_path):
    (tmp_path / "titled.csv").write_text("Load report, Victoria\n" + FRAME[["time", "y"]].to_csv(index=False))
    assert read_file(tmp_path / "titled.csv").rows.columns.tolist() == ["time", "y"]


def test_stray_quotes_never_swallow_rows(tmp_path):
    lines = [line + ("," if number % 100 != 10 else ',"') for number, line in enumerate(PLAIN.splitlines())]
    (tmp_path / "ditto.csv").write_text("\n".join([lines[0] + "note", *lines[1:]]))
    with pytest.raises(InputError, match="line 11 opens a quote"):
        read_file(tmp_path / "ditto.csv")


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Нагрузка"), ("shift_jis", "需要"), ("utf-8", "الحمل")])
def test_a_header_in_any_script(tmp_path, encoding, name):
    (tmp_path / "load.csv").write_bytes(PLAIN.replace(",y,", f",{name},").encode(encoding))
    frame = read_file(tmp_path / "load.csv", DataParams(encoding=encoding))
    assert inspected(frame, {"data.target": name.upper()}).panel.targets[:, 0].tolist() == FRAME["y"].tolist()


def test_a_garbled_header_names_the_option(tmp_path):
    (tmp_path / "load.csv").write_bytes(PLAIN.replace(",y,", ",Нагрузка,").encode("cp1251"))
    with pytest.raises(InputError, match="--encoding"):
        inspected(read_file(tmp_path / "load.csv"), {"data.target": "Нагрузка"})


def test_rows_that_are_not_data_are_reported(tmp_path):
    (tmp_path / "footed.csv").write_bytes(AS_SAVED["footed.csv"])
    facts = inspected(read_file(tmp_path / "footed.csv")).facts
    assert (facts["rows"], facts["notes"], facts["first_notes"][0]) == (400, 2, "line 403 ('Total')")


def test_a_sheet_for_each_site_gives_a_series_for_each(tmp_path):
    doubled = [CELLS[0], *([time, 2 * y] for time, y, *_ in CELLS[1:])]
    (tmp_path / "sites.xlsx").write_bytes(workbook({"north": CELLS, "south": doubled}))
    table = inspected(read_file(tmp_path / "sites.xlsx")).cleaned_table()
    assert table.groupby("series")["y"].first().to_dict() == {"north": FRAME["y"][0], "south": 2 * FRAME["y"][0]}


def test_rows_that_share_times_are_never_averaged_unasked():
    meters = pd.concat([FRAME.assign(meter=7), FRAME.assign(meter=8, y=FRAME["y"] + 1)])
    assert inspected(meters).panel.series == ["7", "8"]
    with pytest.raises(InputError, match=r"several rows with different values.*--series.*--aggregate"):
        inspected(meters.drop(columns="meter"))
    total = inspected(meters, {"data.aggregate": "sum"}).panel.targets[:, 0]
    np.testing.assert_allclose(total, 2 * FRAME["y"] + 1)


@pytest.mark.parametrize("name", ["book.xlsx", "packed.zip", "zipped.csv.gz", "packed.csv.xz", "typed.parquet"])
def test_a_file_cut_short_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(AS_SAVED[name][:-200])
    with pytest.raises(InputError, match="cannot be read"):
        read_file(tmp_path / name)


def test_one_name_typed_in_two_ways_is_one_series_or_category():
    frame = FRAME.assign(
        site=["S\u00fcd 1", "Su\u0308d\u00a01\0"] * 200, sky=["Clear", "\uff43lear.", "rain", " RAIN"] * 100
    )
    panel = inspected(frame, {"data.series": "site", "data.known": "sky"}).panel
    assert (panel.series, set(panel.values["sky"])) == (["S\u00fcd 1"], {"clear", "rain"})


def test_a_later_file_with_the_other_decimal_mark_is_not_a_thousand_times_larger(load, tmp_path):
    forecaster = tiny().fit(load.astype(str))
    load.to_csv(tmp_path / "later.csv", sep=";", decimal=",", float_format="%.3f", index=False)
    later = read_file(tmp_path / "later.csv", DataParams(decimal="."))
    pd.testing.assert_frame_equal(forecaster.predict(later), forecaster.predict(load))


def test_a_german_file_with_titles_or_with_only_thousands(tmp_path):
    rows, path = FRAME[["time", "y"]], tmp_path / "german.csv"
    path.write_text(
        "Stadtwerke, Netz\nExport, 10:00\n" + rows.round({"y": 1}).to_csv(sep=";", decimal=",", index=False)
    )
    assert inspected(read_file(path, DataParams(target="y"))).panel.targets[0, 0] == round(FRAME["y"][0], 1)
    path.write_text(rows.to_csv(sep=";", float_format="%.3f", index=False))
    with pytest.raises(InputError, match="decimals or thousands"):
        inspected(read_file(path))


def test_a_short_second_sheet_is_not_averaged_in(tmp_path):
    budget = [CELLS[0], *([time, 1000.0] for time, *_ in CELLS[1:90])]
    (tmp_path / "book.xlsx").write_bytes(workbook({"actual": CELLS, "budget": budget}))
    assert inspected(read_file(tmp_path / "book.xlsx")).panel.series == ["actual", "budget"]


@pytest.mark.parametrize(("mark", "otherwise"), [("Yes", ""), ("1", ""), ("a", "0")])
def test_a_column_of_marks_or_codes_is_a_covariate(mark, otherwise):
    found = inspected(FRAME.assign(promo=np.where(FRAME.index % 10, otherwise, mark)), {"data.known": "promo"})
    assert (found.facts["dropped"], found.panel.values["promo"][0]) == ({}, mark.lower())
