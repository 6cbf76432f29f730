import numpy as np
import pandas as pd
import pytest

from tests.support import hourly_load, tiny
from tkcast.explanation.cycles import find_cycles


def test_a_known_response_and_known_periods_are_recovered():
    frame, hours = hourly_load(4000), np.arange(4000)
    sky = np.random.default_rng(1).choice(["clear", "cloud", "rain"], 200, p=[0.5, 0.3, 0.2]).repeat(20)
    frame = frame.assign(sky=sky, y=frame["y"] + 8 * np.sin(2 * np.pi * hours / 17) - 6 * (sky == "rain"))
    found = tiny(known=["temperature", "wind", "sky"], settings={"train.steps": 400}).fit(frame).explain(frame)
    temperature, sky, wind = found.responses
    truth, effects = 3 * np.abs(np.array(temperature.values) - 15), np.array(temperature.effects)
    assert temperature.values[effects.argmin()] == pytest.approx(15, abs=1)
    assert np.ptp(effects - truth) < 0.2 * np.ptp(truth)
    assert dict(zip(sky.values, sky.effects, strict=True)) == pytest.approx({"clear": 0, "cloud": 0, "rain": -6}, abs=1)
    assert (wind.covariate, np.ptp(wind.effects) < 1) == ("wind", True)
    cycles = [(cycle.period, cycle.amplitude, cycle.forecast_amplitude) for cycle in found.cycles]
    np.testing.assert_allclose(cycles, [(24, 20, 20), (17, 8, 8)], rtol=0.1)
    assert [round(cycle.period) for cycle in found.cycles] == [24, 17]
    assert found.curves[0].name.startswith("temperature")
    assert sum(found.attention.values()) == pytest.approx(1)


def test_a_day_is_a_cycle_beside_a_stronger_week_and_noise_has_none():
    hours, noise = np.arange(5000), np.random.default_rng(0).normal(size=5000)
    values = 30 * (hours % 168 > 120) + 5 * np.sin(hours * np.pi / 12) + noise
    assert [round(cycle.period) for cycle in find_cycles(values, values, [24, 168]) if not cycle.overtone] == [168, 24]
    assert find_cycles(noise, noise, [24]) == find_cycles(noise.cumsum(), noise, [24]) == []


@pytest.mark.parametrize("preset", ["timetk-head", "timetk-ffn", "emaformer"])
def test_every_preset_and_kind_of_covariate_is_explained(load, preset):
    frame = pd.concat([load.assign(site=size, size=size, other=load["y"]) for size in (1, 2, 3)])
    settings = {"model.preset": preset, "train.steps": 3, "model.channel_attention": preset == "timetk-ffn"}
    found = (
        tiny(["y", "other"], settings, series="site", observed="wind", static="size").fit(frame).explain(frame, "other")
    )
    assert {response.covariate for response in found.responses} == {"wind", "size"}
    assert sum((found.averages or found.offsets).values()) == pytest.approx(1)
    assert (len(found.influence), bool(found.curves)) == (48, preset != "emaformer")
