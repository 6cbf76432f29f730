import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import inspected
from tkcast import InputError


@given(
    freq=st.sampled_from(["s", "10min", "h", "D", "B", "W-MON", "MS", "ME", "QS-JAN"]),
    start=st.dates(pd.Timestamp("1995-01-01").date(), pd.Timestamp("2030-01-01").date()),
    absent=st.sets(st.integers(1, 38), max_size=6),
)
def test_the_grid_restores_absent_steps_and_continues_the_rule(freq, start, absent):
    times = pd.date_range(start, periods=45, freq=freq)
    panel = inspected(pd.DataFrame({"time": times[:40], "y": 1.0}).drop(index=absent)).panel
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


def test_a_day_that_has_only_begun_is_not_averaged(load):
    days = inspected(load[:243], {"data.freq": "D"}).panel.targets[:, 0]
    assert days[9] == pytest.approx(load["y"][216:240].mean())
    assert np.isnan(days[10])
