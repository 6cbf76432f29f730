"""AdamW with the splines in a group of their own, a warm-up and a cosine decay."""

import math

import torch
from torch import Tensor, nn

from tkcast.config.params import TrainParams
from tkcast.model.kan import KANLayer


def rate_factor(step: int, steps: int, warmup_share: float) -> float:
    """The share of the peak learning rate at `step`, counted from 0."""
    warmup = round(warmup_share * steps)
    if step < warmup:
        return (step + 1) / warmup
    return 0.5 * (1 + math.cos(math.pi * (step - warmup) / max(steps - warmup, 1)))


class Optimiser:
    def __init__(self, network: nn.Module, params: TrainParams, steps: int) -> None:
        self.params = params
        self.kan_layers = [module for module in network.modules() if isinstance(module, KANLayer)]
        self.splines = [layer.coefficients for layer in self.kan_layers]
        self.others = [p for p in network.parameters() if all(p is not spline for spline in self.splines)]
        rate = params.learning_rate
        groups = [
            {"params": [p for p in self.others if p.ndim > 1], "weight_decay": params.weight_decay},
            {"params": [p for p in self.others if p.ndim <= 1], "weight_decay": 0.0},
            {"params": self.splines, "weight_decay": params.kan_weight_decay, "lr": rate * params.kan_rate},
        ]
        self.adamw = torch.optim.AdamW(groups, lr=rate, fused=True)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.adamw, lambda step: rate_factor(step, steps, params.warmup)
        )

    def step(self, loss: Tensor) -> None:
        self.adamw.zero_grad()
        if self.params.kan_smoothness:
            loss = loss + self.params.kan_smoothness * sum(layer.roughness() for layer in self.kan_layers)
        loss.backward()
        nn.utils.clip_grad_norm_(self.others, self.params.clip, foreach=True)
        nn.utils.clip_grad_norm_(self.splines, self.params.kan_clip, foreach=True)
        self.adamw.step()
        self.schedule.step()
