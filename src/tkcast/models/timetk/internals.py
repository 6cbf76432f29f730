"""What the networks have learned: their curves, the weight of each offset or average, and where they look."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from tkcast.data.features.inputs import Batch
from tkcast.models.contender import Curve
from tkcast.models.timetk.network.embeddings.offsets import PhaseTables, PositionTables
from tkcast.models.timetk.network.embeddings.shifted import ShiftedTables
from tkcast.models.timetk.network.kan import KANLayer
from tkcast.models.timetk.network.network import Network

# Curves are drawn at this many points, this far to either side of 0.
MOST_CURVES, POINTS, REACH = 6, 41, 1.5


def kan_curves(network: Network, covariates: list[str]) -> list[Curve]:
    """Trace the most bent edge of the first KAN layer's most bent inputs, which `covariates` name."""
    found = next(((path, layer) for path, layer in network.named_modules() if isinstance(layer, KANLayer)), None)
    if found is None:
        return []
    path, layer = found
    count, grid = layer.linear.in_features, torch.linspace(-REACH, REACH, POINTS)
    # The layer is a sum over its inputs, so moving one alone traces that one's edges.
    edges = layer(torch.eye(count)[:, None] * grid[:, None]) - layer(torch.zeros(1, 1, count))
    bends, outputs = edges.diff(n=2, dim=1).abs().sum(1).max(1)
    names = (
        covariates
        if path.startswith("covariates")
        else [f"input {i + 1} of {path.split('.')[0]}" for i in range(count)]
    )
    return [
        Curve(names[i], grid.tolist(), edges[i, :, outputs[i]].tolist())
        for i in bends.argsort(descending=True)[:MOST_CURVES].tolist()
    ]


def offset_weights(networks: list[Network]) -> dict[str, float]:
    """Return each time table's share of what varies in the time embeddings, as a mean over the networks."""
    shares: dict[str, list[float]] = {}
    for module in (module for network in networks for module in network.modules()):
        if isinstance(module, ShiftedTables):
            names, weights = [f"shift {shift}" for shift in module.shifts.tolist()], torch.ones(len(module.tables))
        elif isinstance(module, PhaseTables | PositionTables):
            names = [f"offset {offset}" for offset in module.offsets]
            weights = module.fusion.weights() if hasattr(module.fusion, "weights") else torch.ones(len(names))  # type: ignore[operator]
        else:
            continue
        sizes = weights * torch.stack([table().std(0, correction=0).mean() for table in module.tables])
        for name, share in zip(names, sizes / sizes.sum().clamp(min=1e-12), strict=True):
            shares.setdefault(name, []).append(float(share))
    return {name: float(np.mean(own)) for name, own in shares.items()}


def ema_weights(networks: list[Network]) -> dict[str, float]:
    """Return each exponential average's share of the learned gain."""
    embeddings = [network.tokens.ema for network in networks if network.tokens.ema]
    if not embeddings:
        return {}
    gains = torch.stack([ema.gain.abs() * (ema.weigh.weights() if ema.weigh else 1) for ema in embeddings]).mean(0)
    return {f"α {a:.2g}": float(gain) for a, gain in zip(embeddings[0].alphas, gains / gains.sum(), strict=True)}


def attention_by_lag(networks: list[Network], batch: Batch) -> dict[str, float]:
    """Return the mean attention that each token gets, by how many steps before the origin it lies, the latest first."""
    received: list[Tensor] = []
    hooks = [
        layer.attention.register_forward_pre_hook(  # type: ignore[union-attr]
            lambda attention, inputs: received.append(attention.weights(*inputs).mean((0, 1, 2)))
        )
        for network in networks
        for layer in network.encoder.layers
    ]
    try:
        for network in networks:
            network(batch)
    finally:
        for hook in hooks:
            hook.remove()
    lookback, tokens = networks[0].sizes.lookback, networks[0].tokens
    shares: dict[str, float] = {}
    for step, share in zip(tokens.token_steps.flip(0).tolist(), torch.stack(received).mean(0).flip(0), strict=True):
        nearest, furthest = lookback - 1 - step, min(lookback - 1 - step + tokens.patch, lookback) - 1
        name = "ahead" if nearest < 0 else f"{nearest}–{furthest}" if furthest > nearest else str(nearest)
        shares[name] = shares.get(name, 0) + float(share)
    return shares


def influence_by_lag(networks: list[Network], batch: Batch) -> list[float]:
    """Measure how far the first step forecast moves with the value 1, 2, … steps before it."""
    past = batch.past.clone().requires_grad_()
    torch.stack([network(replace(batch, past=past))[:, 0].sum() for network in networks]).mean().backward()
    assert past.grad is not None
    return past.grad.median(0).values.flip(0).tolist()
