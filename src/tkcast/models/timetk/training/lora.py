"""Fine-tuning a fitted model's adapter on recent rows, mixed with older ones."""

import math

import numpy as np
import torch

from tkcast.config.params import AdaptParams, Params
from tkcast.data.features.pairs import every_target
from tkcast.data.features.windows import Windows
from tkcast.data.time_grid.cadence import Cadence
from tkcast.errors import InputError
from tkcast.models.timetk.adapter import Adapter, Factors, attached, new_factors
from tkcast.models.timetk.network.network import Network
from tkcast.models.timetk.training.losses import forecast_loss

# A trial and its refit together must cost under a tenth of a fit.
SHARE_OF_A_FIT, FEWEST_STEPS = 1 / 25, 30


def train_adapter(
    networks: list[Network], start: Adapter | None, windows: Windows, params: Params, *, refit: bool
) -> list[Factors]:
    """Train each network's factors, going on from those of `start`. A `refit` is half as long."""
    origins, adapt = windows.training_origins(), params.adapt
    if not len(origins):
        raise InputError("too few rows to adapt on: no window has values in both its look-back and its horizon.")
    chances = _chances(windows, origins, Cadence.of(windows.panel.grid, params.window, adapt), adapt)
    steps = adapt.steps or max(round(SHARE_OF_A_FIT * params.train.steps), FEWEST_STEPS)
    generator = torch.Generator().manual_seed(params.seed)
    factors = start.factors if start else [new_factors(network, adapt.rank, generator) for network in networks]
    factors = [{name: factor.clone().requires_grad_() for name, factor in own.items()} for own in factors]
    _train(networks, factors, windows, (origins, chances), math.ceil(steps / 2) if refit else steps, params)
    return [{name: factor.detach() for name, factor in own.items()} for own in factors]


def _chances(windows: Windows, origins: np.ndarray, cadence: Cadence, params: AdaptParams) -> np.ndarray:
    positions = windows.panel.positions[origins]
    recent = 0.5 ** ((positions.max() - positions) / (params.half_life * cadence.day))
    return (1 - params.older_share) * recent / recent.sum() + params.older_share / len(origins)


def _train(
    frozen: list[Network],
    factors: list[Factors],
    windows: Windows,
    pool: tuple[np.ndarray, np.ndarray],
    steps: int,
    params: Params,
) -> None:
    recipe, count = params.train, windows.sizes.targets
    assert recipe.batch_size is not None
    together = count if params.model.channel_attention else 1
    random = np.random.default_rng(params.seed)
    drawn = random.choice(pool[0], (steps, max(recipe.batch_size // together, 1)), p=pool[1])
    networks = [attached(network, own) for network, own in zip(frozen, factors, strict=True)]
    adam = torch.optim.Adam([factor for own in factors for factor in own.values()], fused=True)
    for step, row in enumerate(drawn):
        pairs = every_target(row, count) if together > 1 else (row, random.integers(count, size=len(row)))
        batch, labels = windows.batch(*pairs), windows.labels(*pairs)
        for network, own in zip(networks, factors, strict=True):
            forecast_loss(network(batch), labels, recipe).backward()
            torch.nn.utils.clip_grad_norm_(own.values(), recipe.clip, foreach=True)
        adam.param_groups[0]["lr"] = params.adapt.learning_rate * (1 - step / steps)
        adam.step()
        adam.zero_grad()
