"""An exponential moving average of a network's weights."""

import copy

import torch

from tkcast.model.network import Network


class WeightAverage:
    def __init__(self, network: Network, decay: float) -> None:
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        self._averaged, self._live = list(self.network.parameters()), list(network.parameters())
        self._decay, self._updates = decay, 0

    @torch.no_grad()
    def update(self) -> None:
        # The memory grows with the run, so that a short one is not held back by its starting weights.
        self._updates += 1
        decay = min(self._decay, self._updates / (self._updates + 9))
        for averaged, live in zip(self._averaged, self._live, strict=True):
            averaged.lerp_(live, 1 - decay)
