import pytest
import torch

from tkcast.config.params import ModelParams
from tkcast.models.timetk.network.encoder import Encoder


def reach(settings, windows=1, hidden=()):
    """The (window, token) pairs that token 5 of the first window depends on."""
    encoder = Encoder(ModelParams(width=8, heads=2, **settings), targets=2)
    for parameter in encoder.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    tokens, visible = torch.randn(windows, 8, 8, requires_grad=True), torch.ones(windows, 8, dtype=torch.bool)
    visible[:, list(hidden)] = False
    encoder(tokens, visible)[0, 5].sum().backward()
    return [tuple(pair) for pair in tokens.grad.any(-1).nonzero().tolist()]


@pytest.mark.parametrize(
    ("settings", "hidden", "tokens"),
    [
        ({}, [], range(8)),
        ({}, [0, 6], [1, 2, 3, 4, 5, 7]),
        ({}, range(8), [5]),
        ({"causal": True}, [], range(6)),
        ({"attention_span": 0.25}, [], [4, 5, 6]),
        ({"causal": True, "attention_span": 0.5, "relative_bias": True, "attention_temperature": True}, [3], [2, 4, 5]),
    ],
)
def test_a_token_attends_only_where_it_may(settings, hidden, tokens):
    assert reach(settings, hidden=hidden) == [(0, token) for token in tokens]


def test_channel_attention_reaches_the_other_target_and_no_other_origin():
    assert {window for window, _ in reach({}, windows=4)} == {0}
    assert {window for window, _ in reach({"channel_attention": True}, windows=4)} == {0, 1}
