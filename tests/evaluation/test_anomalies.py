import numpy as np
import pandas as pd
import pytest

from tests.support import drifting_load, inspected, repairs_of, tiny
from tkcast import InputError
from tkcast.evaluation.anomalies import events_of

CLEAN = drifting_load(100).assign(
    pressure=drifting_load(100, seed=1)["y"] / 1000, level=drifting_load(100, seed=2)["y"]
)
SPIKE, SLUMP = 2000, slice(2200, 2215)


@pytest.fixture(scope="module")
def forecaster():
    return tiny(["y", "pressure", "level"], settings={"train.steps": 100}).fit(CLEAN)


@pytest.fixture
def faulty():
    frame = CLEAN.copy()
    frame.loc[SPIKE, "pressure"] += 0.06
    frame.loc[SLUMP, ["y", "level"]] -= 25
    return frame


def test_ordinary_rows_raise_no_flag(forecaster):
    table = forecaster.anomalies(CLEAN)
    assert table["time"].tolist() == CLEAN["time"][24:].tolist()
    assert table["score"].between(0, 1).all()


def test_a_spike_that_cleaning_removes_and_a_slump_are_events_with_their_causes(forecaster, faulty):
    assert repairs_of(inspected(faulty, {"data.target": "pressure"})).spikes[SPIKE]
    table = forecaster.anomalies(faulty)
    spike, slump = events_of(table).sort_values("start").itertuples()
    assert (spike.start, spike.end, spike.event_targets) == (CLEAN["time"][SPIKE], CLEAN["time"][SPIKE], "pressure")
    assert table.set_index("time")["target"][spike.start] == "pressure"
    assert (
        CLEAN["time"][SLUMP.start - 12]
        <= slump.start
        <= CLEAN["time"][SLUMP.start]
        < CLEAN["time"][SLUMP.stop]
        <= slump.end
    )
    assert set(slump.event_targets.split(", ")) == {"y", "level"}
    assert table["flag"].equals(table["event"].notna())


def test_a_file_of_only_new_rows_is_judged_by_the_reference(forecaster, faulty):
    new, whole = forecaster.anomalies(faulty[1920:], CLEAN), forecaster.anomalies(faulty)
    assert new["score"].tolist() == whole["score"][-480:].tolist()
    assert not forecaster.anomalies(faulty, threshold=100)["flag"].any()


def test_series_of_any_size_gaps_and_constants(faulty):
    rows = faulty[["time", "pressure"]]
    gappy = rows.assign(site="large", pressure=1e6 * CLEAN["level"]).drop(index=range(1000, 1500))
    frame = pd.concat([rows.assign(site="small"), gappy, rows.assign(site="still", pressure=1.0)])
    table = tiny("pressure", series="site").fit(frame).anomalies(frame)
    assert np.isfinite(table["score"]).all()
    assert table[table["flag"]][["series", "time"]].to_numpy().tolist() == [["small", CLEAN["time"][SPIKE]]]


def test_too_few_rows_are_refused(forecaster):
    with pytest.raises(InputError, match="needs 24 steps before it"):
        forecaster.anomalies(CLEAN[:20])


def test_a_glitch_casts_no_echo_and_earlier_ones_hide_no_later_one(forecaster):
    frame = CLEAN.copy()
    frame.loc[[2200, 2201], "y"] = 9999
    frame.loc[[*range(100, 1900, 60), 2300], "level"] = 0
    table = forecaster.anomalies(frame[-300:], frame)
    assert table["time"][table["flag"]].tolist() == CLEAN["time"][[2200, 2201, 2300]].tolist()
    assert len(forecaster.anomalies(frame[-3:], frame[:-3])) == 3
