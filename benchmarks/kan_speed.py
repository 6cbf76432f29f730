"""A KAN layer's forward and backward pass, beside the Cox–de Boor recursion and its own matrix product."""

import statistics

import torch

from benchmarks.timing import median_seconds
from tests.cox_de_boor import textbook_forward
from tkcast.models.timetk.network.kan import KANLayer

# Rows, inputs, outputs: the default's layers on covariates and at horizon 96, and one at the reference width.
SHAPES = {"covariates": (6144, 10, 32), "head": (256, 64, 96), "feed-forward": (896, 128, 128)}


def measure() -> dict[str, dict[str, float]]:
    torch.set_num_threads(1)
    return {name: _seconds(*shape) for name, shape in SHAPES.items()}


def _seconds(rows: int, inputs: int, outputs: int) -> dict[str, float]:
    layer, x = KANLayer(inputs, outputs, intervals=5), torch.randn(rows, inputs, requires_grad=True)
    basis, upstream = torch.rand(rows, layer.coefficients.shape[1], requires_grad=True), torch.randn(rows, outputs)
    actions = {
        "layer": lambda: layer(x).backward(upstream),
        "recursion": lambda: textbook_forward(layer, x).backward(upstream),
        "product": lambda: (basis @ layer.coefficients.T).backward(upstream),
    }
    # In turns, so that a slow spell of the machine falls on all three alike.
    rounds = [{name: median_seconds(action, 5) for name, action in actions.items()} for _ in range(15)]
    return {name: statistics.median(times[name] for times in rounds) for name in actions}
