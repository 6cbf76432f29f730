from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.support import VALIDATION_ROW, examples_of, same_weights
from tkcast import InputError
from tkcast.config.params import TrainParams
from tkcast.models.linear.ridge import ridge_forecast
from tkcast.models.timetk.network.network import Network, forecasts_of
from tkcast.models.timetk.training.averaging import BestChecks, WeightAverage
from tkcast.models.timetk.training.devices import choose_device
from tkcast.models.timetk.training.loop import Job, train_network
from tkcast.models.timetk.training.optimiser import Optimiser
from tkcast.models.timetk.training.workers import run_jobs


def test_splines_have_their_own_rate_decay_and_clip(load):
    examples, recipe = examples_of(load, {"train.kan_rate": 0.1, "train.warmup": 0})
    network = Network(examples.windows.sizes, recipe.model)
    optimiser = Optimiser(network, recipe.train, 10)
    weights, _, splines = optimiser.adamw.param_groups
    assert (splines["lr"], splines["weight_decay"]) == (pytest.approx(weights["lr"] / 10), 1e-5)
    (1e6 * sum(parameter.sum() for parameter in network.parameters())).backward()
    optimiser.adamw.zero_grad = lambda: None  # so that the clipped gradients can be read
    optimiser.step()
    norms = [torch.nn.utils.get_total_norm([p.grad for p in group]) for group in (optimiser.others, optimiser.splines)]
    assert norms == pytest.approx([1.0, 0.5], rel=1e-3)


def test_the_average_trails_the_weights():
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(layer.weight)
    average = WeightAverage(layer, 0.9)
    for step in range(1, 501):
        layer.weight.data.fill_(step)
        average.update()
    assert average.network.weight.item() == pytest.approx(500 - 9, abs=0.01)


@pytest.mark.parametrize("norm", ["none", "revin", "revin_trend", "difference"])
def test_an_untrained_network_is_the_ridge_regression(load, norm):
    examples, recipe = examples_of(load, {"model.instance_norm": norm})
    network = Network(examples.windows.sizes, recipe.model)
    network.start_from(examples.ridge)
    batch = examples.windows.batch(*examples.validation)
    torch.testing.assert_close(network(batch), ridge_forecast(examples.ridge, batch, recipe.model))


def test_training_stops_early_and_keeps_its_best_weights(load):
    settings = {"train.steps": 400, "train.checks": 40, "train.patience": 3, "train.learning_rate": 0.02}
    examples, recipe = examples_of(load.assign(y=load["wind"]), settings)
    network, history = train_network(examples, Job(recipe, seed=0))
    assert history.kept_steps[0] < history.checks[-1].step == 30
    labels = examples.windows.labels(*examples.validation, held_out=True)
    error = (forecasts_of([network], examples.windows, *examples.validation)[0] - labels).abs().mean().item()
    error *= examples.windows.scaler.unit[0, 0] / load["wind"][:VALIDATION_ROW].std(ddof=0)
    assert error == pytest.approx(min(check.validation_error for check in history.checks), rel=1e-5)


@pytest.mark.parametrize(("errors", "kept"), [([9, 1, 2, 4, 3], 40), ([2, 1, 3, 4, 5], 10)])
def test_an_early_check_is_passed_over_unless_no_later_one_beats_the_start(load, monkeypatch, errors, kept):
    # About 780 training times, in batches of 64, have each been met twice by step 25.
    examples, recipe = examples_of(load, {"train.steps": 40, "train.checks": 4})
    scripted = iter(errors)
    monkeypatch.setattr("tkcast.models.timetk.training.loop._Run._validation_error", lambda *_: next(scripted))
    assert train_network(examples, Job(recipe, seed=0))[1].kept_steps == [kept]


def test_the_ridge_forecasts_a_random_walk_by_its_last_value(load):
    examples, _ = examples_of(load.assign(y=(load["wind"] - 0.5).cumsum()), {"decompose.profile": False})
    assert examples.ridge[:, -1].min() > 0.9


def test_the_best_checks_are_averaged():
    best, layer = BestChecks(2), torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
    for step, error in enumerate([5.0, 1.0, 4.0, 2.0, 2.0]):
        layer.weight.fill_(step)
        best.offer(layer, step, error)
    assert (best.steps, best.mean().weight.item()) == ([1, 3], 2)


@pytest.mark.parametrize("saving", [{"train.accumulate": 3}, {"train.checkpointing": True}])
def test_saving_memory_does_not_change_the_fit(load, saving):
    errors = [
        train_network(examples, Job(recipe, 0))[1].error
        for examples, recipe in (examples_of(load, s) for s in ({}, saving))
    ]
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)


def test_calibration_takes_out_a_bias_and_the_refit_repeats_it(load):
    load.loc[load.index >= VALIDATION_ROW, "y"] += 15
    settings = {"model.instance_norm": "none", "model.skip": False, "train.averaging": "best", "train.checks": 8}
    (examples, plain), (_, calibrated) = (
        examples_of(load, settings),
        examples_of(load, settings | {"train.calibrate": True}),
    )
    before, after = (train_network(examples, Job(recipe, 0))[1] for recipe in (plain, calibrated))
    assert after.error < 0.8 * before.error
    network, again = train_network(replace(examples, validation=([], [])), Job(calibrated, 0, repeat=after))
    assert (sorted(again.kept_steps), len(again.kept_steps)) == (sorted(after.kept_steps), 5)
    assert network.calibration.tolist() == pytest.approx(after.calibration)


def test_divergence_leaves_finite_weights(load):
    examples, recipe = examples_of(load, {"train.learning_rate": 1e30})
    network, _ = train_network(examples, Job(recipe, seed=0))
    assert forecasts_of([network], examples.windows, *examples.validation).isfinite().all()


def test_workers_give_the_same_weights_as_one_process(load, monkeypatch):
    examples, recipe = examples_of(load, {"data.known": "temperature"})
    jobs = [Job(recipe, seed) for seed in (1, 2)]
    alone = [network for _, network, _ in run_jobs(examples, jobs)]
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    together = [network for _, network, _ in sorted(run_jobs(examples, jobs), key=lambda outcome: outcome[0])]
    assert same_weights(alone, together)
    assert not same_weights(alone[:1], alone[1:])


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_an_absent_gpu_is_refused():
    assert choose_device(TrainParams()).type == "cpu"
    with pytest.raises(InputError, match="finds no GPU"):
        choose_device(TrainParams(device="cuda"))


def test_the_trend_term_learns_to_carry_a_rise_on(load):
    rising = load.assign(y=np.cumsum(np.random.default_rng(0).normal(size=len(load) // 200).repeat(200)))
    examples, recipe = examples_of(rising, {"model.instance_norm": "revin_trend", "model.skip": False})
    assert (train_network(examples, Job(recipe, seed=0))[0].trend.share > 0).all()


def test_kept_references_are_those_of_each_window(load):
    rows = load.assign(other=load["y"][::-1].to_numpy())
    examples, recipe = examples_of(rows, {"data.target": ["y", "other"], "data.known": "temperature"})
    kept, random = examples.for_networks(recipe.model), np.random.default_rng(0)
    pairs = random.choice(examples.training, 50), random.integers(2, size=50)
    assert kept.references.shape[:2] == (len(examples.training), 2)
    expected = examples.windows.scaled_references(*pairs)
    np.testing.assert_allclose(kept.training_references(*pairs), expected, atol=1e-3)
