"""AdamW, with the KAN's curves in a group of their own."""

import torch
from torch import nn

from tkcast.config.params import TrainParams
from tkcast.models.timetk.network.kan import KANLayer
from tkcast.models.timetk.training.schedules import rate_factor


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
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.adamw, lambda step: rate_factor(step, steps, params))

    def step(self) -> None:
        """Apply the gradients gathered since the last step."""
        if self.params.kan_smoothness and self.kan_layers:
            (
                self.params.kan_smoothness * torch.stack([layer.roughness() for layer in self.kan_layers]).sum()
            ).backward()
        for group, most in ((self.others, self.params.clip), (self.splines, self.params.kan_clip)):
            if group:
                nn.utils.clip_grad_norm_(group, most, foreach=True)
        self.adamw.step()
        self.schedule.step()
        self.adamw.zero_grad()
