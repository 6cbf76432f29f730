"""Fine-tuning a fitted model's adapter on recent rows, mixed with older ones."""

import math
from dataclasses import replace

import numpy as np
import torch

from tkcast.config.params import AdaptParams
from tkcast.data.features.pairs import every_target
from tkcast.data.features.windows import Windows
from tkcast.data.observations import with_targets
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.cadence import Cadence
from tkcast.errors import InputError
from tkcast.models.fitted import FittedModel
from tkcast.models.threads import one_thread
from tkcast.models.timetk.adapter import Adapter, Factors, attached, new_factors
from tkcast.models.timetk.training.losses import forecast_loss

# A trial and its refit together must cost under a tenth of a fit.
SHARE_OF_A_FIT, FEWEST_STEPS = 1 / 25, 30


def adapt_model(
    model: FittedModel, panel: Panel, until: int, params: AdaptParams, *, refit: bool = False
) -> FittedModel:
    """A copy whose adapter has gone on from the model's own, on the rows before position `until`.

    A `refit` only takes in the rows that a trial was denied, and is half as long.
    """
    panel = with_targets(panel.before(until))[0]
    windows = model.windows(panel, np.full(len(panel.series), until))
    origins = windows.training_origins()
    if not len(origins):
        raise InputError("too few rows to adapt on: no window has values in both its look-back and its horizon.")
    chances = _chances(windows, origins, Cadence.of(panel.grid, model.params.window, params), params)
    steps = params.steps or max(round(SHARE_OF_A_FIT * model.params.train.steps), FEWEST_STEPS)
    with one_thread():
        factors = _starting_factors(model, params.rank)
        _train(model, factors, windows, (origins, chances), math.ceil(steps / 2) if refit else steps, params)
    trained = [{name: factor.detach() for name, factor in own.items()} for own in factors]
    return replace(model, adapter=Adapter(trained, until))


def _chances(windows: Windows, origins: np.ndarray, cadence: Cadence, params: AdaptParams) -> np.ndarray:
    positions = windows.panel.positions[origins]
    recent = 0.5 ** ((positions.max() - positions) / (params.half_life * cadence.day))
    return (1 - params.older_share) * recent / recent.sum() + params.older_share / len(origins)


def _starting_factors(model: FittedModel, rank: int) -> list[Factors]:
    generator = torch.Generator().manual_seed(model.params.seed)
    start = model.adapter.factors if model.adapter else [new_factors(n, rank, generator) for n in model.networks]
    return [{name: factor.clone().requires_grad_() for name, factor in own.items()} for own in start]


def _train(
    model: FittedModel,
    factors: list[Factors],
    windows: Windows,
    pool: tuple[np.ndarray, np.ndarray],
    steps: int,
    params: AdaptParams,
) -> None:
    recipe, count = model.params.train, windows.sizes.targets
    assert recipe.batch_size is not None
    together = count if model.params.model.channel_attention else 1
    random = np.random.default_rng(model.params.seed)
    drawn = random.choice(pool[0], (steps, max(recipe.batch_size // together, 1)), p=pool[1])
    networks = [attached(network, own) for network, own in zip(model.networks, factors, strict=True)]
    adam = torch.optim.Adam([factor for own in factors for factor in own.values()], fused=True)
    for step, row in enumerate(drawn):
        pairs = every_target(row, count) if together > 1 else (row, random.integers(count, size=len(row)))
        batch, labels = windows.batch(*pairs), windows.labels(*pairs)
        for network, own in zip(networks, factors, strict=True):
            forecast_loss(network(batch), labels, recipe).backward()
            torch.nn.utils.clip_grad_norm_(own.values(), recipe.clip, foreach=True)
        adam.param_groups[0]["lr"] = params.learning_rate * (1 - step / steps)
        adam.step()
        adam.zero_grad()
