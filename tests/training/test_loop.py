import pytest
import torch

from tests.support import examples_of, same_weights
from tkcast import InputError
from tkcast.config.params import TrainParams
from tkcast.model.network import Network
from tkcast.training.averaging import WeightAverage
from tkcast.training.loop import Job, choose_device, train_network
from tkcast.training.losses import forecast_loss
from tkcast.training.optimiser import Optimiser, rate_factor
from tkcast.training.ridge import ridge_forecast
from tkcast.training.workers import run_jobs


def test_the_rate_rises_through_the_warm_up_then_decays():
    factors = [rate_factor(step, 100, 0.1) for step in range(100)]
    assert factors[:10] == pytest.approx([0.1 * step for step in range(1, 11)])
    assert factors[10:] == sorted(factors[10:], reverse=True)
    assert factors[-1] < 0.001


def test_splines_have_their_own_rate_decay_and_clip(load):
    examples, recipe = examples_of(load, {"train.kan_rate": 0.1, "train.warmup": 0})
    network = Network(examples.windows.sizes, recipe.model)
    optimiser = Optimiser(network, recipe.train, 10)
    weights, _, splines = optimiser.adamw.param_groups
    assert (splines["lr"], splines["weight_decay"]) == (pytest.approx(weights["lr"] / 10), 1e-5)
    optimiser.step(1e6 * sum(parameter.sum() for parameter in network.parameters()))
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


def test_a_missing_label_counts_for_nothing():
    forecast = torch.zeros(1, 4, requires_grad=True)
    forecast_loss(forecast, torch.tensor([[1.0, torch.nan, 2, 3]]), 0.5).backward()
    assert (forecast.grad[0] != 0).tolist() == [True, False, True, True]


def test_an_untrained_network_is_the_ridge_regression(load):
    examples, recipe = examples_of(load)
    network = Network(examples.windows.sizes, recipe.model)
    network.start_from(examples.ridge)
    batch = examples.windows.batch(*examples.validation)
    torch.testing.assert_close(network(batch), ridge_forecast(examples.ridge, batch.past))


def test_training_stops_early_and_keeps_its_best_weights(load):
    settings = {"train.steps": 400, "train.checks": 40, "train.patience": 3, "train.learning_rate": 0.02}
    examples, recipe = examples_of(load.assign(y=load["wind"]), settings)
    network, history = train_network(examples, Job(recipe, seed=0))
    assert history.checks[-1].step == history.best_step + 30 < 400
    labels = examples.windows.labels(*examples.validation, skip_spikes=False)
    error = (network.forecast(examples.windows, *examples.validation) - labels).abs().mean().item()
    assert error == pytest.approx(min(check.validation_error for check in history.checks))


def test_divergence_leaves_finite_weights(load):
    examples, recipe = examples_of(load, {"train.learning_rate": 1e30})
    network, _ = train_network(examples, Job(recipe, seed=0))
    assert network.forecast(examples.windows, *examples.validation).isfinite().all()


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
