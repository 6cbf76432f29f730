import pytest
import torch

from tkcast.config.params import TrainParams
from tkcast.models.timetk.training.losses import forecast_loss

LABELS = torch.tensor([[1.0, 3, -2, 0]])


def loss(forecast, labels=LABELS, **settings):
    return forecast_loss(forecast, labels, TrainParams(**{"frequency_loss": 0} | settings))


@pytest.mark.parametrize(("name", "expected"), [("mae", 6 / 4), ("mse", 14 / 4), ("huber", 4.5 / 4)])
def test_point_losses(name, expected):
    assert loss(torch.zeros(1, 4), loss=name).item() == pytest.approx(expected)


def test_the_frequency_loss_is_the_mean_size_of_the_errors_spectrum():
    expected = torch.fft.rfft(LABELS, norm="ortho").abs().mean()
    torch.testing.assert_close(loss(torch.zeros(1, 4), frequency_loss=1), expected)


@pytest.mark.parametrize(
    ("term", "forgiven"),
    [("amplitude_loss", LABELS.roll(1, 1)), ("difference_loss", LABELS + 5)],
    ids=["late", "offset"],
)
def test_an_added_term_forgives_only_its_own_kind_of_error(term, forgiven):
    torch.testing.assert_close(loss(forgiven, **{term: 1}), loss(forgiven))
    assert loss(2 * LABELS, **{term: 1}) > loss(2 * LABELS) + 0.5


def test_a_missing_label_counts_for_nothing_in_any_term():
    forecast = torch.tensor([[0.0, 7, 0.5, 0]], requires_grad=True)
    terms = {"frequency_loss": 0.5, "amplitude_loss": 1, "difference_loss": 1}
    loss(forecast, torch.tensor([[1.0, torch.nan, 2, 3]]), **terms).backward()
    assert (forecast.grad[0] != 0).tolist() == [True, False, True, True]
