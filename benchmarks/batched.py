"""A forward and backward pass of several default networks: in turn, and as one batched computation."""

from unittest import mock

import torch
from torch import Tensor
from torch.func import functional_call, stack_module_state, vmap

from benchmarks.generated import meters
from benchmarks.timing import median_seconds
from tests.support import prepared
from tkcast.config.loading import make_params
from tkcast.models.examples import gather_examples
from tkcast.models.recipe import resolve
from tkcast.models.timetk.network import kan
from tkcast.models.timetk.network.network import Network
from tkcast.models.timetk.network.spline import inner_knots

COUNTS, REPEATS = (2, 4, 8), 40


def measure() -> dict[str, dict[str, float]]:
    torch.set_num_threads(1)
    params = make_params({"data.target": "meter0", "data.known": "temperature", "window.horizon": 24})
    panel, preparation, split = prepared(meters(8760), params)
    recipe = resolve(params, split.training_rows(panel))
    examples = gather_examples(panel, preparation, recipe, split.validation_part)
    origins = examples.training[::100][: recipe.train.batch_size]
    batch = examples.windows.batch(origins, 0 * origins)

    def seconds(count: int) -> dict[str, float]:
        networks = [Network(examples.windows.sizes, recipe.model) for _ in range(count)]
        in_turn = median_seconds(lambda: [network(batch).abs().mean().backward() for network in networks], REPEATS)
        state = stack_module_state(networks)
        together = vmap(lambda own: functional_call(networks[0], own, (batch,)), randomness="different")
        with mock.patch.object(kan, "spline_features", _plain_features):
            return {
                "in turn": in_turn,
                "batched": median_seconds(lambda: together(state).abs().mean().backward(), REPEATS),
            }

    return {str(count): seconds(count) for count in COUNTS}


def _plain_features(x: Tensor, intervals: int) -> Tensor:
    """The KAN's features without the hand-written kernel, which cannot be batched."""
    side, shift = inner_knots(intervals, x.dtype, x.device)
    t = (x := x.T[:, None]).tanh()
    return torch.cat([x, t, t * t, t * t * t, (t * side + shift).clamp(min=0) ** 3], 1)
