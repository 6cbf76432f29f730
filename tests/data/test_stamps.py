from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import inspected, tiny, until
from tkcast import InputError

HOURS = pd.date_range("2024-01-05", periods=400, freq="h")


def times_of(columns, settings=None):
    return inspected(pd.DataFrame(columns).assign(y=lambda rows: rows.index), settings).cleaned_table()["time"].tolist()


@pytest.mark.parametrize(
    ("freq", "layout"),
    [
        *(("MS", layout) for layout in ("%b-%y", "%m/%Y", "%Y%m", "%Y-%m", "%B %Y", "%YM%m", "%Y %b", "%Y年%m月")),
        *(("MS", layout) for layout in ("%d/%m/%Y", "%m/%d/%Y")),
        *(("D", layout) for layout in ("%y-%m-%d", "%Y%m%d", "%d-%b-%y", "%A, %B %-d, %Y", "%-d. %-m. %Y", "%d%b%Y")),
        *(("D", layout) for layout in ("%Y年%-m月%-d日", "%Y.%m.%d.", "%-m/%-d/%y", "%d %B %Y")),
        *(("h", layout) for layout in ("%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%dT%H%M%S", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %H")),
        *(
            ("h", layout)
            for layout in ("%a %b %d %H:%M:%S %Y", "%H:%M %d/%m/%Y", "%-d.%-m.%Y %-H.%M", "%m/%d/%y %-I%P")
        ),
        *(
            ("h", layout)
            for layout in ("%d.%m.%Y, %H:%M Uhr", "%d%b%Y:%H:%M:%S", "%Y/%-m/%-d %-H:%M", "%d/%m/%Y %Hh%M")
        ),
        ("W-MON", "%G-W%V"),
        ("YS", "%Y"),
    ],
)
def test_layouts_of_times(freq, layout):
    times = pd.date_range("2001-01-01", periods={"h": 400}.get(freq, 60), freq=freq)
    assert times_of({"time": [time.strftime(layout) for time in times]}) == times.tolist()


@given(start=st.dates(pd.Timestamp("1975-01-01").date(), pd.Timestamp("2060-01-01").date()), day_first=st.booleans())
def test_day_or_month_first_is_settled_by_the_whole_column(start, day_first):
    days = pd.date_range(start, periods=45)
    assert times_of({"when": days.strftime("%d/%m/%Y" if day_first else "%m/%d/%Y")}) == days.tolist()


def test_quarters_and_months_in_other_languages():
    quarters, months = (pd.date_range("2001", periods=24, freq=freq) for freq in ("QS", "MS"))
    assert times_of({"time": quarters.to_period().astype(str)}) == quarters.tolist()
    assert times_of({"time": [f"Q{time.quarter} {time.year}" for time in quarters]}) == quarters.tolist()
    for names in (
        "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
        "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
    ):
        assert times_of({"time": [f"1 {names.split()[t.month - 1]} {t.year}" for t in months]}) == months.tolist()


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_epoch_times_are_utc(unit):
    assert times_of({"stamp": HOURS.as_unit(unit).asi8}) == HOURS.tz_localize("UTC").tolist()


def test_a_spreadsheets_serial_days():
    assert times_of({"date": ((HOURS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).round(6)}) == HOURS.tolist()


@pytest.mark.parametrize("suffix", ["+0100", " +01:00", " CET", " GMT+1", "+01:00[Europe/Berlin]"])
def test_spellings_of_an_offset(suffix):
    assert times_of({"time": HOURS.strftime("%d/%m/%Y %H:%M") + suffix}) == HOURS.tz_localize("Etc/GMT-1").tolist()


@pytest.mark.parametrize("end", [" - %d.%m.%Y %H:%M (CET/CEST)", "-%H:%M"])
def test_a_range_counts_from_its_start(end):
    stamps = HOURS.strftime("%d.%m.%Y %H:%M") + (HOURS + pd.Timedelta(hours=1)).strftime(end)
    assert times_of({"time": stamps}) == HOURS.tolist()


@pytest.mark.parametrize("layout", ["%-H", "%H:%M", "%-I:%M %p", "%H%M", "%H:%M:%S"])
def test_a_date_and_a_time_of_day_are_found_together(layout):
    assert times_of({"Datum": HOURS.strftime("%d.%m.%Y"), "Stunde": HOURS.strftime(layout)}) == HOURS.tolist()


def test_a_year_a_month_a_day_and_an_hour():
    parts = {"Year": HOURS.year, "Month": HOURS.month_name(), "Day": HOURS.day, "Hour": HOURS.hour}
    assert times_of(parts) == HOURS.tolist()


def test_hour_ending_text_across_both_clock_changes():
    starts = pd.date_range("2021-03-01", "2021-12-01", freq="h", tz="America/Chicago", inclusive="left")
    stamps = starts.strftime("%m/%d/%Y ") + (starts.hour + 1).map("{:02}:00".format)
    frame = pd.DataFrame({"time": stamps + np.where(stamps.duplicated(), " DST", ""), "y": np.arange(len(starts))})
    table = inspected(frame, {"data.timezone": "America/Chicago"}).cleaned_table()
    assert table["time"].tolist() == (starts + pd.Timedelta(hours=1)).tolist()
    assert table["y"].tolist() == frame["y"].tolist()


def test_hours_numbered_to_23_and_25():
    starts = pd.date_range("2024-03-01", "2024-11-01", freq="h", tz="Europe/Madrid", inclusive="left")
    columns = {"date": starts.date, "hour": starts.to_series().groupby(starts.date).cumcount().array + 1}
    assert times_of(columns, {"data.timezone": "Europe/Madrid"}) == (starts + pd.Timedelta(hours=1)).tolist()
    with pytest.raises(InputError, match=r"25 hours.*--timezone"):
        times_of(columns)


def test_one_mistyped_date_does_not_overrule_the_order_given():
    stamps = [*pd.date_range("2015-01-01", periods=40, freq="MS").strftime("%d/%m/%Y"), "03/13/2019"]
    with pytest.raises(InputError, match="holds '03/13/2019'"):
        times_of({"time": stamps}, {"data.day_first": True})


def test_ambiguous_future_rows_go_on_from_the_history(load):
    forecaster = tiny(known="temperature").fit(load)
    future = load[801:820].assign(time=load["time"].dt.strftime("%d/%m/%Y %H:%M"))
    assert future["time"][801].startswith("03/02/2024")
    pd.testing.assert_frame_equal(forecaster.predict(load[:801], future), forecaster.predict(until(load, 800)))


def test_periods_of_a_day_weeks_quarters_and_minutes_are_parts_of_the_time():
    halves = pd.date_range("2024-03-25", "2024-10-30", freq="30min", tz="Europe/London", inclusive="left")
    period = halves.to_series().groupby(halves.date).cumcount().array + 1
    columns = {"SETTLEMENT_DATE": halves.date, "SETTLEMENT_PERIOD": period}
    assert times_of(columns, {"data.timezone": "Europe/London"}) == halves.tolist()
    naive = halves[:200].tz_localize(None)
    assert times_of({"Date": naive.date, "Hour": naive.hour, "Minute": naive.minute}) == naive.tolist()
    weeks, quarters = pd.date_range("2020-01-06", periods=99, freq="W-MON"), pd.date_range("2001", "2020", freq="QS")
    assert times_of(weeks.isocalendar()[["year", "week"]].reset_index(drop=True)) == weeks.tolist()
    assert times_of({"Year": quarters.year, "Quarter": quarters.quarter}) == quarters.tolist()
    with pytest.raises(InputError, match=r"--time Date,Hour; if it tells series apart"):
        times_of({"Date": naive.date, "Hour": naive.hour + naive.minute / 60})


def test_an_id_or_a_time_of_writing_is_not_taken_for_the_time():
    days = pd.date_range("2024-01-01", periods=50).repeat(2)
    others = {"record": 10**9 + np.arange(100), "updated_at": days + pd.to_timedelta(np.arange(100) + 1500, "min")}
    assert times_of({**others, "day": days, "shop": ["a", "b"] * 50})[:50] == days[::2].tolist()


def test_short_years_run_on_across_any_century_and_a_missing_month_leaves_no_doubt():
    months = pd.date_range("1956-01-01", "2005-08-01", freq="MS")
    assert times_of({"time": months.strftime("%b-%y")}) == months.tolist()
    assert times_of({"time": months[:40].delete(7).strftime("%m/%d/%Y")}) == months[:40].tolist()
    with pytest.raises(InputError, match="holds '1956'"):
        times_of({"time": ["1956", *months[:40].strftime("%Y-%m")]})


def test_a_date_given_once_for_its_hours():
    dates = np.where(HOURS.hour == 0, HOURS.strftime("%Y-%m-%d"), "")
    assert times_of({"date": dates, "hour": HOURS.hour}, {"data.time": "date,hour"}) == HOURS.tolist()


def test_frames_of_other_shapes_and_types(load):
    zoned = load.assign(time=load["time"].dt.tz_localize("Europe/Berlin"), tags=[[1]] * len(load))
    assert inspected(zoned.convert_dtypes(dtype_backend="pyarrow")).facts["timezone"] == "Europe/Berlin"
    both = pd.concat([zoned.assign(site="a"), zoned.assign(site="b", y=0.0)])
    assert inspected(both.set_index(["site", "time"], drop=False).drop(columns="time")).panel.series == ["a", "b"]
    days = pd.Series([Decimal("1.250"), Decimal(2)] * 20, pd.date_range("2024", periods=40).date, name="y")
    assert inspected(days).panel.targets[:2, 0].tolist() == [1.25, 2]
