import pytest

from tests.support import examples_of, same_weights
from tkcast.config.loading import changed
from tkcast.models.timetk.training.members import gain_of_doubling, train_members


def networks_of(examples, recipe, **train):
    settings = {f"train.{key}": value for key, value in train.items()}
    return [network for network, _ in train_members(examples, changed(recipe, settings))]


def test_networks_are_doubled_only_while_validation_rewards_it(load):
    examples, recipe = examples_of(load, {"train.members": 3})
    every = networks_of(examples, recipe, member_gain=0)
    gain = gain_of_doubling(examples, every[:2])
    assert len(every) == 3
    assert gain > 0
    assert gain_of_doubling(examples, [every[0], every[0]]) == pytest.approx(0, abs=1e-6)
    assert same_weights(networks_of(examples, recipe, member_gain=0.9 * gain), every)
    assert same_weights(networks_of(examples, recipe, member_gain=1.1 * gain), every[:2])


def test_networks_that_idle_cores_trained_ahead_change_nothing(load, monkeypatch):
    examples, recipe = examples_of(load, {"train.members": 4, "train.member_gain": 0.5})
    alone = networks_of(examples, recipe)
    monkeypatch.setattr("tkcast.models.timetk.training.members.side_by_side", lambda _: 4)
    assert len(alone) == 2
    assert same_weights(networks_of(examples, recipe), alone)
