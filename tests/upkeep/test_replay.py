import pandas as pd
import pytest

from tests.support import hourly_load, tiny_params
from tests.upkeep.world import DRIFTING, FITTED_DAYS, SETTINGS
from tkcast import InputError
from tkcast.config.loading import make_params
from tkcast.upkeep.replay import checked_policies, replay

KEYS = ["series", "target", "origin", "time", "step"]
START = DRIFTING["time"][24 * FITTED_DAYS]


def test_every_policy_forecasts_the_same_rows_and_each_beats_a_frozen_model_under_drift():
    frozen, *others = replay(DRIFTING[: 24 * 120], tiny_params(SETTINGS), START, [])
    assert frozen.table["time"].tolist() == DRIFTING["time"][24 * FITTED_DAYS : 24 * 120].tolist()
    assert frozen.table.columns.tolist() == [*KEYS, "forecast", "q0.1", "q0.5", "q0.9", "mean", "actual"]
    assert [played.policy for played in others] == ["corrected", "lora", "retrain", "default"]
    for played in others:
        assert played.table[[*KEYS, "actual"]].equals(frozen.table[[*KEYS, "actual"]])
        assert played.errors["y"] < 0.95 * frozen.errors["y"]
    assert [played.updates for played in (frozen, *others[:3])] == [0, 0, 7, 1]
    assert 0.7 < others[3].coverage < 0.9
    assert any(decision.drift for decision in others[3].decisions)
    assert others[3].errors["y"] < others[2].errors["y"]


def test_a_replayed_forecast_depends_on_nothing_after_its_origin():
    rows = hourly_load(24 * 80).assign(y=lambda rows: rows["y"] + DRIFTING["y"].shift(-24 * 30))
    settings = {"data.known": "temperature", "data.observed": "wind", "window.gap": 5, "window.horizon": 24}
    params, start, cut = tiny_params(settings | {"split.test_start": "2024-03-01"}), rows["time"][24 * 40], 24 * 75
    changed = rows.assign(**{name: rows[name].where(rows.index < cut, 0.5) for name in ("y", "wind")})
    first, second = (replay(frame, params, start, ["default"])[0] for frame in (rows, changed))
    assert (first.table["time"][0], first.table["step"][0]) == (start, 6)
    assert first.updates
    early = first.table["origin"] < rows["time"][cut]
    pd.testing.assert_frame_equal(*(played.table.drop(columns="actual")[early] for played in (first, second)))
    assert not first.table["forecast"][~early].equals(second.table["forecast"][~early])


@pytest.mark.parametrize(
    ("start", "policy", "stride", "message"),
    [
        ("2030-01-01", "frozen", None, "The data runs from 2024-01-01"),
        ("2024-01-01 04:00", "frozen", None, "the rows before 2024-01-01 04:00:00: too few rows"),
        (START, "frozn", None, "no policy 'frozn'"),
        (START, "frozen", 0, "stride cannot be 0"),
    ],
)
def test_bad_options_are_refused(start, policy, stride, message):
    with pytest.raises(InputError, match=message):
        replay(DRIFTING, tiny_params(), pd.Timestamp(start), [policy], stride)


def test_a_contender_that_cannot_adapt_is_not_replayed_with_lora():
    params = make_params({"ensemble.contenders": "linear"})
    assert checked_policies([], params) == ["frozen", "corrected", "retrain", "default"]
    with pytest.raises(InputError, match="Leave out the policy 'lora'"):
        checked_policies(["frozen", "lora"], params)
