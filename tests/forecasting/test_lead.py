import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import inspected, tiny, tiny_params
from tkcast import InputError
from tkcast.data.time_grid.local_days import day_positions, deadline_for, usual_origin, with_lead
from tkcast.upkeep.live_data import LiveData

CHANGES = [day + pd.Timedelta(days=n) for day in pd.to_datetime(["2024-03-31", "2024-10-27"]) for n in range(-1, 4)]


def grid_of(freq, zone):
    frame = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=50, freq=freq, tz=zone), "y": 1.0})
    return inspected(frame).panel.grid


@given(
    freq=st.sampled_from(["15min", "h", "D"]),
    issue=st.sampled_from(["00:30", "10:00", "23:45"]),
    delay=st.sampled_from([None, "0h", "24h", "2d"]),
)
def test_the_window_reaches_all_of_every_day_from_readings_that_have_come(freq, issue, delay):
    grid = grid_of(freq, "Europe/Berlin")
    window = with_lead(tiny_params({"window.issue_time": issue, "window.delay": delay}), grid).window
    for day in (time.date() for time in CHANGES):
        steps, origin = day_positions(grid, day), usual_origin(grid, day, window)
        assert window.gap < steps[0] - origin <= steps[-1] - origin <= window.lead
        age = deadline_for(day, window, grid.zone).tz_localize(None) - grid.time(origin + 1).tz_localize(None)
        assert pd.Timedelta(0) <= age - pd.Timedelta((delay or f"{issue}:00").replace("d", "D")) < pd.Timedelta(days=1)


def test_a_zone_without_summer_time_needs_no_spare_hours():
    params = tiny_params({"window.issue_time": "10 am"})
    windows = [with_lead(params, grid_of("h", zone)).window for zone in ("Asia/Tokyo", "Europe/Berlin")]
    assert [(window.gap, window.horizon) for window in windows] == [(24, 24), (23, 26)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window.issue_time": "25:00"}, "a time of day such as"),
        ({"window.issue_time": "10:00", "window.delay": 24}, "a length of time such as"),
        ({"window.delay": "24h"}, "needs window.issue_time"),
        ({"window.issue_time": "10:00"}, "needs a time zone"),
        ({"window.issue_time": "10:00", "data.timezone": "UTC", "data.freq": "5h"}, "steps that divide it"),
    ],
)
def test_a_routine_that_cannot_work_is_refused(load, settings, message):
    with pytest.raises(InputError, match=message):
        tiny(settings=settings).fit(load)


def test_nothing_learns_from_provisional_readings_but_a_forecast_uses_them(load):
    wrong = load.assign(y=load["y"] + 50 * (load.index >= len(load) - 48))
    fits = [tiny(settings={"data.settling": "2d"}).fit(rows) for rows in (load, wrong)]
    assert fits[0].predict(load).equals(fits[1].predict(load))
    assert fits[0].adapt(load).predict(load).equals(fits[0].adapt(wrong).predict(load))
    assert fits[0].predict(wrong)["forecast"][0] > fits[0].predict(load)["forecast"][0] + 10
    model = fits[0].deployed
    assert LiveData(lambda: wrong, model.params.adapt).settled(model).end(model) == len(load) - 48
