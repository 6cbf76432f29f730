import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import inspected
from tkcast import InputError
from tkcast.data.series.calendar import public_holidays
from tkcast.data.time_grid.public_holidays import holidays_of


@given(
    freq=st.sampled_from(["s", "10min", "h", "D", "B", "W-MON", "MS", "ME", "QS-JAN"]),
    start=st.dates(pd.Timestamp("1995-01-01").date(), pd.Timestamp("2030-01-01").date()),
    absent=st.sets(st.integers(1, 38), max_size=6),
)
def test_the_grid_restores_absent_steps_and_continues_the_rule(freq, start, absent):
    times = pd.date_range(start, periods=45, freq=freq)
    panel = inspected(pd.DataFrame({"time": times[:40], "y": 100.0 + np.arange(40)}).drop(index=absent)).panel
    assert panel.grid.times(panel.first[0] + np.arange(45)).equals(times)
    assert set(np.nonzero(np.isnan(panel.targets[:, 0]))[0]) == absent


def test_local_times_across_a_clock_change_are_one_regular_series():
    times = pd.date_range("2024-10-25", periods=100, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"time": times.tz_localize(None), "y": np.arange(100.0)})
    zoned = inspected(frame, {"data.timezone": "Europe/Berlin"})
    assert zoned.cleaned_table()["time"].tolist() == times.tolist()
    assert (zoned.facts["duplicates"], inspected(frame).facts["duplicates"]) == (0, 1)


def test_repeated_rows_are_averaged_and_counted(load):
    found = inspected(pd.concat([load, load.iloc[[5]].assign(y=load["y"][5] + 2)]))
    assert found.panel.targets[5, 0] == pytest.approx(load["y"][5] + 1)
    assert (found.facts["duplicates"], found.facts["unsorted"]) == (1, True)


def test_all_series_split_at_the_same_times(load):
    frame = pd.concat([load.assign(site="long"), load[600:1000].assign(site="short")])
    facts = inspected(frame, {"data.series": "site", "split.test_start": "2024-02-15 06:00"}).facts
    assert facts["validation_start"] == load["time"][840].isoformat()
    assert facts["test_start"] == "2024-02-15T06:00:00"


@pytest.mark.parametrize("freq", ["D", "MS"])
def test_days_with_summer_time_offsets_keep_their_dates(freq):
    times = pd.date_range("2015-01-01", periods=200, freq=freq, tz="Europe/Berlin")
    table = inspected(pd.DataFrame({"time": times.astype(str), "y": 1.0})).cleaned_table()
    assert table["time"].astype(str).tolist() == times.astype(str).tolist()


def test_epoch_times_and_newest_first_rows_keep_their_instants():
    times = pd.date_range("2024-10-25", periods=100, freq="h", tz="Europe/Berlin")
    epochs = pd.DataFrame({"time": times.as_unit("s").astype("int64"), "y": np.arange(100.0)})
    for frame in (epochs, epochs.assign(time=times.tz_localize(None))[::-1]):
        table = inspected(frame, {"data.timezone": "Europe/Berlin"}).cleaned_table()
        assert (table["time"].tolist(), table["y"].tolist()) == (times.tolist(), list(range(100)))


@pytest.mark.parametrize(("stamps", "freq"), [("BME", "ME"), ("BMS", "MS")])
def test_first_or_last_working_days_are_months(stamps, freq):
    found = inspected(pd.DataFrame({"time": pd.date_range("2015-02-01", periods=120, freq=stamps), "y": 1.0}))
    assert found.cleaned_table()["time"].tolist() == pd.date_range("2015-02-01", periods=120, freq=freq).tolist()


def test_times_without_a_regular_step_are_refused():
    stamps = pd.Timestamp("2000-01-01") + pd.to_timedelta(np.cumsum([40, 40, 57] * 30), "D")
    with pytest.raises(InputError, match="no regular step"):
        inspected(pd.DataFrame({"time": stamps, "y": 1.0}))


@pytest.mark.parametrize("written", ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M"])
@pytest.mark.parametrize(("freq", "zone"), [("D", "Europe/Berlin"), ("MS", "Europe/Berlin"), ("D", "America/Denver")])
@pytest.mark.parametrize("named", [True, False])
def test_local_days_stamped_in_utc_go_on_across_the_next_clock_change(written, freq, zone, named):
    times = pd.date_range("2022-01-01", periods=200 if freq == "MS" else 900, freq=freq, tz=zone).tz_convert("UTC")
    frame = pd.DataFrame({"time": times.strftime(written), "y": 1.0})[: len(times) // 2]
    found = inspected(frame, {"data.timezone": zone if named else None})
    assert (found.facts["freq"], found.facts["missing"], found.facts["snapped"]) == (freq, 0, 0)
    stamps = found.panel.grid.times(found.panel.first[0] + np.arange(len(times)))
    assert pd.to_datetime(stamps, utc=True).tolist() == times.tolist()


def test_hours_with_changing_offsets_keep_them():
    times = pd.date_range("2024-03-01", "2024-11-30", freq="h", tz="America/Chicago")
    panel = inspected(pd.DataFrame({"time": times.astype(str), "y": 1.0})[:2000]).panel
    assert panel.grid.times(panel.first[0] + np.arange(len(times))).astype(str).equals(times.astype(str))


def test_clock_changes_without_a_zone_are_reported():
    times = pd.date_range("2024-03-01", "2024-11-30", freq="30min", tz="Europe/Berlin").tz_localize(None)
    facts = inspected(pd.DataFrame({"time": times, "y": 1.0})).facts
    assert (facts["duplicates"], facts["missing"], facts["clock_changes"]) == (2, 2, 2)


@pytest.mark.parametrize(("place", "named"), [("NYSE", None), ("DE-BY", "DE-BY")])
def test_trading_days_go_on_without_their_holidays(place, named):
    days = pd.bdate_range("2022-01-01", "2025-12-31").difference(holidays_of(place, range(2022, 2026)))
    found = inspected(pd.DataFrame({"time": days[:700], "y": 1.0}), {"data.holidays": named})
    positions = found.panel.first[0] + np.arange(len(days))
    assert (found.facts["freq"], found.facts["missing"]) == ("B", 0)
    assert found.panel.grid.times(positions).equals(days)
    assert (found.panel.grid.clock(positions) % 5 == days.day_of_week).all()


@pytest.mark.parametrize("weekmask", ["Mon Tue Wed Thu Fri Sat", "Sun Mon Tue Wed Thu"])
def test_other_working_weeks(weekmask):
    days = pd.bdate_range("2024-01-01", periods=100, freq="C", weekmask=weekmask)
    panel = inspected(pd.DataFrame({"time": days[:80], "y": 1.0})).panel
    assert panel.grid.times(panel.first[0] + np.arange(100)).tolist() == days.tolist()


@given(freq=st.sampled_from(["10s", "15min", "h", "D"]), seed=st.integers(0, 99), hour=st.sampled_from([0, 9]))
def test_jittered_stamps_snap_to_the_grid(freq, seed, hour):
    times, random = pd.date_range(f"2024-01-01 {hour}:00", periods=300, freq=freq), np.random.default_rng(seed)
    frame = pd.DataFrame({"time": times + (times[1] - times[0]) * random.uniform(-0.08, 0.08, 300), "y": range(300)})
    table = inspected(frame.drop(index=random.choice(np.arange(1, 299), 60))).cleaned_table()
    assert table["time"].tolist() == times.tolist()


def test_rows_for_only_some_days_are_still_daily():
    days = pd.date_range("2020-01-01", periods=1500).to_series().sample(300, random_state=0)
    assert inspected(pd.DataFrame({"time": days.array, "y": 1.0})).facts["freq"] == "D"


def test_weeks_and_months_count_their_holidays():
    frame = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=12, freq="ME"), "y": 1.0})
    assert public_holidays(inspected(frame, {"data.holidays": "de"}).panel).tolist() == [
        1,
        0,
        1,
        1,
        3,
        0,
        0,
        0,
        0,
        1,
        0,
        2,
    ]


def test_one_saturday_does_not_end_a_working_week():
    days = pd.bdate_range("2022-01-03", periods=500).union([pd.Timestamp("2022-06-04")])
    facts = inspected(pd.DataFrame({"time": days, "y": 1.0})).facts
    assert (facts["freq"], facts["missing"], facts["on_days_off"]) == ("B", 0, 1)
