"""Averages of a network's weights: a moving one over the steps, and a mean of the best checks."""

import copy

import torch

from tkcast.models.timetk.network.network import Network


class WeightAverage:
    """With a decay of 0 it is the latest weights."""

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


class BestChecks:
    """Copies of the weights at the checks with the lowest errors; the earlier of two equal ones."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._kept: list[tuple[float, int, Network]] = []

    def offer(self, network: Network, step: int, error: float) -> None:
        if len(self._kept) < self._count or error < self._kept[-1][0]:
            self._kept = sorted([*self._kept, (error, step, copy.deepcopy(network))])[: self._count]

    @property
    def steps(self) -> list[int]:
        """The best first."""
        return [step for _, step, _ in self._kept]

    def mean(self) -> Network:
        first, *others = (network for _, _, network in self._kept)
        for seen, other in enumerate(others, 2):
            for mean, weights in zip(first.parameters(), other.parameters(), strict=True):
                mean.lerp_(weights, 1 / seen)
        return first
