import numpy as np
import pandas as pd
import pytest

from tests.support import SHARED_DATA, inspected, needs_shared_data, repairs_of
from tkcast.data.reading.files import read_file


def test_gaps_of_six_hours_are_interpolated_and_longer_ones_stay_empty(load):
    found = inspected(load.drop(index=[*range(100, 106), *range(200, 207)]))
    values = found.cleaned_table()["y"]
    np.testing.assert_allclose(values[99:107], np.linspace(load["y"][99], load["y"][106], 8))
    assert values[200:207].isna().all()
    assert (found.facts["missing"], found.facts["interpolated"]) == (13, 6)


def test_an_isolated_spike_becomes_the_mean_of_its_neighbours(load):
    load.loc[[300, 1100], "y"] = [900, -500]
    found = inspected(load)
    assert found.facts["outliers"] == 2
    assert found.cleaned_table()["y"][300] == pytest.approx(load["y"][[299, 301]].mean())
    assert inspected(load, {"clean.outliers": False}).cleaned_table()["y"][300] == 900


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda y, row: y + 300 * (row > 700), id="level shift"),
        pytest.param(lambda y, row: y + 300 * np.exp(-(((row - 700) / 3) ** 2)), id="record peak"),
        pytest.param(lambda y, row: y + 200 * (row % 24 == 8), id="daily rush hour"),
        pytest.param(lambda y, row: y * (np.random.default_rng(0).random(len(y)) < 0.2), id="intermittent"),
    ],
)
def test_real_features_are_not_outliers(load, change):
    spikes = repairs_of(inspected(load.assign(y=change(load["y"], load.index.to_numpy())))).spikes
    # A pattern needs two earlier days to be recognised.
    assert not spikes[48:].any()


def test_a_holiday_in_daily_data_is_not_an_outlier():
    y = 100 + np.random.default_rng(0).normal(size=400)
    frame = pd.DataFrame({"time": pd.date_range("2023-01-01", periods=400), "y": y})
    frame.loc[frame["time"] == "2023-07-04", "y"] = 20
    assert inspected(frame).facts["outliers"] == 1
    assert inspected(frame, {"data.holidays": "US"}).facts["outliers"] == 0


@needs_shared_data
def test_victorias_record_peaks_are_kept():
    found = inspected(read_file(SHARED_DATA / "day_ahead" / "victoria.csv"))
    highest = np.argsort(found.panel.targets[:, 0])[-100:]
    assert not repairs_of(found).spikes[highest].any()
