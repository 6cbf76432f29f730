import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import inspected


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
