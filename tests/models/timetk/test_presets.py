"""What every preset promises, and that parts combine freely."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import examples_of, hourly_load, same_weights, tiny, until
from tkcast import Forecaster
from tkcast.config.presets import PRESETS
from tkcast.models.timetk.network.network import Network, forecasts_of
from tkcast.models.timetk.training.loop import Job, train_network

COLUMNS = {"known": "temperature", "observed": "wind"}
PARTS = {
    "model.preset": list(PRESETS),
    "model.inputs": ["values", "components", "both"],
    "model.instance_norm": ["none", "revin", "revin_trend", "difference"],
    "model.mask_missing": [True, False],
    "model.skip": [True, False],
    "model.expectation": [True, False],
    "model.patch": [1, 5, 24],
    "model.embeddings": ["phase", "position", "shifted", "ema,sinusoidal", "phase,position,shifted,ema", []],
    "model.offset_groups": [[], [{"targets": "y", "offsets": [7]}]],
    "model.fusion": ["softmax", "concat", "gate"],
    "model.table_rank": [0, 4],
    "model.ema_fusion": ["concat", "bottleneck", "weights"],
    "model.feed_forward": ["mlp", "kan"],
    "model.channel_attention": [False, True],
    "model.readout": ["steps", "all", "last", "pooling"],
    "model.head": ["kan", "mlp", "linear"],
    "model.head_experts": [1, 3],
    "model.kan_basis": ["spline", "rbf"],
    "decompose.box_cox": [False, True],
    "decompose.centred": [False, True],
    "scale.method": ["zscore", "robust"],
    "train.averaging": ["ema", "best", "none"],
    "train.accumulate": [1, 2],
    "train.checkpointing": [False, True],
    "train.mixed_precision": [False, True],
    "data.known": [[], "temperature"],
    "window.gap": [0, 3],
    "window.horizon": [1, 12],
}


@pytest.fixture(scope="module", params=PRESETS)
def preset(request):
    return request.param


@pytest.fixture(scope="module")
def model(preset):
    settings = {"model.preset": preset, "train.steps": 250, "train.learning_rate": 0.01, "train.batch_size": 32}
    return tiny(settings=settings, **COLUMNS).fit(hourly_load())


def test_it_learns_a_known_signal(model, load):
    errors = model.score(load).metrics["test"]
    assert errors["model"]["mae"] < 0.8 * errors["seasonal_naive"]["mae"]


def test_it_leaks_nothing(model, load):
    load.loc[1000, "y"] = 900
    changed = load.assign(**{name: load[name].where(load.index <= 1000, 900) for name in ("y", "wind")})
    before, after = (model.backtest(rows).set_index("origin")["forecast"] for rows in (load, changed))
    np.testing.assert_array_equal(before[: load["time"][1000]], after[: load["time"][1000]])
    assert not np.array_equal(before[load["time"][1001]], after[load["time"][1001]])


def test_it_survives_masked_input(model, load):
    load.loc[(load["wind"] < 0.3) | load.index.isin(range(1000, 1090)), ["y", "wind"]] = np.nan
    assert model.backtest(load)["forecast"].between(30, 220).all()


def test_it_reloads_to_the_same_numbers(model, load, tmp_path):
    model.save(tmp_path)
    rows = until(load, 1100)
    pd.testing.assert_frame_equal(Forecaster.load(tmp_path).predict(rows), model.predict(rows), check_exact=True)


def test_it_repeats_from_a_seed(preset, load):
    first, again, other = (
        tiny(settings={"model.preset": preset, "seed": seed, "train.steps": 4}, **COLUMNS)
        .fit(load)
        .deployed.contender.networks
        for seed in (1, 1, 2)
    )
    assert same_weights(first, again)
    assert not same_weights(first, other)


@given(parts=st.fixed_dictionaries({key: st.sampled_from(values) for key, values in PARTS.items()}))
def test_any_parts_train_together_and_a_forecast_does_not_depend_on_its_batch(parts):
    rows = hourly_load(400)
    rows.loc[100:130, "y"] = np.nan
    examples, recipe = examples_of(rows, parts | {"data.target": "y,wind", "train.steps": 2, "train.batch_size": 8})
    network, history = train_network(examples, Job(recipe, seed=0))
    assert all(np.isfinite(check.training_loss) for check in history.checks[1:])
    assert history.checks[-1].step == 2
    origins, targets = examples.validation
    together = forecasts_of([network], examples.windows, origins, targets)[0]
    alone = forecasts_of([network], examples.windows, origins[3:4], targets[3:4])[0]
    torch.testing.assert_close(alone[0], together[3], atol=1e-3, rtol=1e-3)


def test_every_weight_of_a_preset_takes_part(preset, load):
    examples, recipe = examples_of(load, {"model.preset": preset, "data.known": "temperature", "data.observed": "wind"})
    network = Network(examples.windows.sizes, recipe.model)
    network(examples.windows.batch(*examples.validation)).sum().backward()
    assert [name for name, weights in network.named_parameters() if weights.grad is None] == []
