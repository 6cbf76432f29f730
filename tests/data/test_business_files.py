"""Times, numbers and layouts of business tables, and frames that are not pandas."""

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import xlwt

from tests.support import daily_sales, inspected, quick
from tkcast import InputError
from tkcast.config.params import DataParams
from tkcast.data.batches.checks import checked_batch, with_batches
from tkcast.data.reading.files import read_file
from tkcast.data.time_grid.public_holidays import observed_in

WEEKS = pd.date_range("2019-01-07", periods=320, freq="W-MON")
YEARS, QUARTERS, MONTHS = (pd.date_range("2001", periods=n, freq=f) for n, f in ((11, "YS"), (24, "QS"), (30, "MS")))
LABELS = {
    "202053": ({"yearweek": WEEKS.strftime("%G%V").astype(int)}, WEEKS),
    "2020-53": ({"period": WEEKS.strftime("%G-%V")}, WEEKS),
    "2020W53": ({"when": WEEKS.strftime("%GW%V")}, WEEKS),
    "KW 53 2020": ({"when": WEEKS.strftime("KW %V %G")}, WEEKS),
    "a week beside its ISO year": ({"year": WEEKS.strftime("%G"), "week": WEEKS.strftime("%V")}, WEEKS),
    "a week beside Monday's year": ({"Year": WEEKS.year, "Week No": WEEKS.strftime("%V")}, WEEKS),
    "a week beside Sunday's year": ({"year": (WEEKS + pd.Timedelta(days=6)).year, "week": WEEKS.strftime("%V")}, WEEKS),
    "a code with the calendar year": ({"week": WEEKS.strftime("%Y%V")}, WEEKS),
    "a week beside a month": ({"year": WEEKS.year, "month": WEEKS.month, "week": WEEKS.strftime("%V")}, WEEKS),
    "Jahr and KW": ({"Jahr": WEEKS.strftime("%G"), "KW": WEEKS.strftime("%V")}, WEEKS),
    "20011 as a quarter": ({"quarter": 10 * QUARTERS.year + QUARTERS.quarter}, QUARTERS),
    "2001-02 and a quarter": (
        {"year": [f"{y}-{y % 100 + 1:02}" for y in QUARTERS.year], "quarter": QUARTERS.quarter},
        QUARTERS,
    ),
    "202012 as a month": ({"month": MONTHS.strftime("%Y%m")}, MONTHS),
    "2001-02": ({"year": [f"{y}-{y % 100 + 1:02}" for y in YEARS.year]}, YEARS),
    "2001/02": ({"season": [f"{y}/{y % 100 + 1:02}" for y in YEARS.year]}, YEARS),
    "2001-2002": ({"year": [f"{y}-{y + 1}" for y in YEARS.year]}, YEARS),
    "FY01": ({"when": YEARS.strftime("FY%y")}, YEARS),
    "FY2001 Q1": ({"when": [f"FY{t.year} Q{t.quarter}" for t in QUARTERS]}, QUARTERS),
    "Q1 FY01": ({"when": [f"Q{t.quarter} FY{t:%y}" for t in QUARTERS]}, QUARTERS),
    "2001/02 Q1": ({"when": [f"{t.year}/{t.year % 100 + 1:02} Q{t.quarter}" for t in QUARTERS]}, QUARTERS),
    "2001 H1": ({"when": [f"{t.year} H{t.month // 6 + 1}" for t in QUARTERS[::2]]}, QUARTERS[::2]),
    "FY2001 P01": ({"when": MONTHS.strftime("FY%Y P%m")}, MONTHS),
    "a fiscal year and a period": ({"Fiscal Year": MONTHS.year, "Fiscal Period": MONTHS.month}, MONTHS),
    "13 periods": (
        {"when": [f"{2024 + n // 13}-P{n % 13 + 1}" for n in range(40)]},
        pd.date_range("2024", periods=40, freq="28D"),
    ),
    "01.02.2001": (
        {"date": ["01.02.2001", "02.02.2001", "03.02.2001", "05.02.2001"]},
        pd.date_range("2001-02-01", periods=5),
    ),
}


def with_target_values(columns):
    rows = pd.DataFrame(columns)
    return rows.assign(y=100.0 + np.arange(len(rows)))


@pytest.mark.parametrize("name", LABELS)
def test_labels_are_read_as_the_times_that_they_begin(name):
    columns, times = LABELS[name]
    assert inspected(with_target_values(columns)).cleaned_table()["time"].tolist() == times.tolist()


@pytest.mark.parametrize(("name", "rows"), [("2020-53", 53), ("2001-02", 10), ("13 periods", 27)])
def test_one_later_label_is_read_as_the_earlier_ones_were(name, rows):
    frame = with_target_values(LABELS[name][0])
    columns = inspected(frame[:rows]).panel.columns
    assert checked_batch(frame[:rows], frame[rows : rows + 1], columns, plausible=True).end == LABELS[name][1][rows]


def test_weeks_counted_from_new_year_are_refused_by_name():
    with pytest.raises(InputError, match="2019 has no ISO week 53"):
        inspected(with_target_values({"year": np.repeat([2019, 2020], 53), "week": np.tile(np.arange(1, 54), 2)}))


@pytest.mark.parametrize("steps", [np.arange(2100), 7 * np.arange(1, 201), [f"d_{n}" for n in range(1, 201)]])
def test_numbered_steps_go_on_as_numbers(steps):
    rows = pd.DataFrame({"ds": steps, "y": 50 + np.arange(len(steps)) % 5 * 10.0})
    numbers = rows["ds"].astype("str").str.removeprefix("d_").astype(int)
    model = quick(horizon=2).fit(rows[:-2])
    table = model.predict(rows[-150:-2])
    assert (table["time"].tolist(), table["origin"][0]) == (numbers[-2:].tolist(), numbers.iloc[-3])
    np.testing.assert_allclose(table["forecast"], rows["y"][-2:], atol=2)
    assert model.backtest(rows)["time"].max() == numbers.max()


def test_of_two_times_the_first_is_taken_unless_the_second_is_the_same_but_finer():
    rows, random = daily_sales(60), np.random.default_rng(0)
    orders = rows.loc[rows.index.repeat(5)].reset_index(drop=True).rename(columns={"time": "ordered"})
    orders["date"] = orders["ordered"] + pd.to_timedelta(random.integers(24, 200, 300), "h")
    assert inspected(orders, {"data.aggregate": "sum"}).facts["columns"]["time"] == ["ordered"]
    hours = pd.date_range("2024", periods=200, freq="h")
    assert inspected(with_target_values({"date": hours.date, "stamp": hours})).facts["freq"] == "h"


def test_publishers_marks_among_numbers():
    marks = {
        "<1": 0.5,
        "< 0.1": 0.05,
        ">100": 100,
        "12*": 12,
        "7.5 p": 7.5,
        "3 (e)": 3,
        "(D)": None,
        "[x]": None,
        "*": None,
    }
    rows = daily_sales(40).assign(y=[*marks, *map(str, range(31))])
    np.testing.assert_array_equal(inspected(rows).panel.targets[:9, 0], np.array(list(marks.values()), float))


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%b %Y", "%Y-%m", "%d.%m.%Y"])
def test_times_across_the_header_give_the_same_table(tmp_path, layout):
    long = pd.concat(
        with_target_values({"time": MONTHS}).assign(shop=shop, y=lambda r, n=n: n * r["y"])
        for n, shop in enumerate("ab", 1)
    )
    wide = long.pivot(index="shop", columns="time", values="y").rename(columns=lambda time: f"{time:{layout}}")
    wide = (
        pd.concat([wide, wide.sum().to_frame("Total").T])
        .assign(Total=lambda rows: rows.sum(axis=1))
        .rename_axis("shop")
    )
    (tmp_path / "wide.csv").write_text("Sales by month\n\n" + wide.to_csv().replace("\n", "\n" + ",-" * 31 + "\n", 1))
    for rows in (read_file(tmp_path / "wide.csv", DataParams(target=["y"])), wide.reset_index()):
        pd.testing.assert_frame_equal(inspected(rows).cleaned_table(), inspected(long).cleaned_table())
    with pytest.raises(InputError, match="times are in the header"):
        inspected(wide.reset_index(), {"data.target": [wide.columns[3]]})


@pytest.mark.parametrize(("freq", "side", "top"), [("MS", "%Y", "%b"), ("h", "%Y-%m-%d", "%H:%M")])
def test_a_time_split_between_the_side_and_the_header(freq, side, top):
    long = with_target_values({"time": pd.date_range("2001", periods=96, freq=freq)})
    stamps = long["time"].dt
    wide = long.pivot_table(
        "y", stamps.strftime(side).rename("year" if freq == "MS" else "date"), stamps.strftime(top), sort=False
    )
    pd.testing.assert_frame_equal(inspected(wide.reset_index()).cleaned_table(), inspected(long).cleaned_table())


def test_a_calendar_month_beside_a_fiscal_year_is_asked_about():
    with pytest.raises(InputError, match="nothing says when the year begins"):
        inspected(with_target_values({"fiscal year": MONTHS.year, "month": MONTHS.month}))


def test_measures_down_the_side_become_columns():
    wide = pd.DataFrame([["Sales", *range(10, 21)], ["Price", *range(50, 61)]], columns=["line", *YEARS.year])
    table = inspected(wide, {"data.target": "sales", "data.known": "price"}).cleaned_table()
    assert (table["sales"].tolist(), table["price"].tolist()) == (list(range(10, 21)), list(range(50, 61)))


@pytest.mark.parametrize("roles", [{"target": "item"}, {"target": "sold", "series": "item"}])
def test_rows_are_counted_also_across_batches(roles):
    random = np.random.default_rng(0)
    time = pd.date_range("2023-01-02", periods=60).repeat(random.poisson(4, 60))
    rows = pd.DataFrame({"time": time, "item": random.choice(["bread", "NONE"], len(time))})
    settings = {f"data.{key}": value for key, value in (roles | {"aggregate": "count", "freq": "D"}).items()}
    old, new = rows[rows["time"] < "2023-02-20"], rows[rows["time"] >= "2023-02-20"]
    columns = inspected(old, settings).panel.columns
    merged = with_batches(old, [checked_batch(old, new, columns, plausible=True).rows], columns)
    counts = inspected(merged, settings).cleaned_table().groupby("time")[roles["target"]].sum()
    assert counts[counts > 0].to_dict() == rows["time"].value_counts().to_dict()


def test_order_lines_with_a_blank_description_are_not_series():
    time = pd.date_range("2024-03-01 08:00", periods=100, freq="5min").repeat(10)
    rows = pd.DataFrame({"what": [f"item {n % 37}" for n in range(1000)], "y": np.arange(1000) % 7, "time": time})
    with pytest.raises(InputError, match="--aggregate sum"):
        inspected(rows.assign(what=rows["what"].mask(rows.index == 500)))


@pytest.mark.parametrize("suffix", [".xls", ".ods"])
def test_older_and_open_workbooks_are_read(tmp_path, suffix):
    rows, path = daily_sales(30).round({"y": 3}).assign(store=7), tmp_path / f"sales{suffix}"
    if suffix == ".ods":
        rows.to_excel(path, index=False, startrow=2, engine="odf")
    else:
        sheet = (book := xlwt.Workbook()).add_sheet("Sales")
        for place, value in np.ndenumerate(np.array([rows.columns, *rows.to_numpy()], object)):
            sheet.write(*place, value, xlwt.easyxf(num_format_str="D-MMM-YY" if place[1] == 0 else "General"))
        book.save(path)
    expected = inspected(rows, {"data.series": "store"}).cleaned_table()
    pd.testing.assert_frame_equal(inspected(read_file(path), {"data.series": "store"}).cleaned_table(), expected)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="cannot be read"):
        read_file(path)


@pytest.mark.parametrize(
    "convert", [pyarrow.Table.from_pandas, polars.from_pandas, lambda rows: polars.from_pandas(rows).lazy()]
)
def test_other_frames_give_the_same_forecast(fitted, load, convert):
    history, future = load[:1100], load[1100:].drop(columns="y")
    pd.testing.assert_frame_equal(fitted.predict(convert(history), convert(future)), fitted.predict(history, future))


def test_what_is_no_table_is_refused(fitted):
    with pytest.raises(InputError, match="a str is not a table"):
        fitted.predict("load.csv")


def test_a_country_gets_the_holidays_of_most_of_its_regions_and_an_empty_calendar_is_named(caplog):
    assert pd.Timestamp("2024-04-01") in observed_in("GB", 2024)
    assert pd.Timestamp("2024-04-01") not in observed_in("GB-SCT", 2024)
    inspected(daily_sales(), {"data.holidays": "US"})
    assert not caplog.text
    inspected(daily_sales(), {"data.holidays": "gb"})
    assert "Name yours: 'GB-ENG'" in caplog.text
    inspected(daily_sales(start="1989-06-01", days=900), {"data.holidays": "DE"})
    assert "is empty for '1989', '1990'" in caplog.text


def test_a_wide_table_is_updated_by_a_file_with_one_more_year(tmp_path):
    columns = DataParams(target=["gdp"], time=["time"], series="country")
    wide = pd.DataFrame(
        {"country": ["a", "b"], **{str(year): [year - 1900, year - 1800] for year in range(2000, 2026)}}
    )
    wide.iloc[:, :-1].to_csv(tmp_path / "old.csv", index=False)
    wide[["country", "2025"]].to_csv(tmp_path / "new.csv", index=False)
    old, new = (read_file(tmp_path / name, columns) for name in ("old.csv", "new.csv"))
    assert checked_batch(old, new, columns, plausible=True).rows["gdp"].tolist() == [125, 225]
