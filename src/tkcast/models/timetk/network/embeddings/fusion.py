"""Ways to make one vector of several: each takes [..., part, width] and what is being embedded."""

import torch
from torch import Tensor, nn


class SoftmaxFusion(nn.Module):
    """Learned weights under a learned temperature. They start unequal, and sum to the number of parts."""

    def __init__(self, parts: int, width: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.linspace(0.1, -0.1, parts))
        self.log_temperature = nn.Parameter(torch.tensor(0.5).log())

    def weights(self) -> Tensor:
        return len(self.logits) * torch.softmax(self.logits / self.log_temperature.exp(), 0)

    def forward(self, parts: Tensor, content: Tensor) -> Tensor:
        return (parts * self.weights()[:, None]).sum(-2)


class ConcatFusion(nn.Module):
    def __init__(self, parts: int, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(parts * width, width)

    def forward(self, parts: Tensor, content: Tensor) -> Tensor:
        return self.project(parts.flatten(-2))


class GateFusion(nn.Module):
    def __init__(self, parts: int, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, parts)

    def forward(self, parts: Tensor, content: Tensor) -> Tensor:
        return parts.shape[-2] * (parts * self.gate(content).softmax(-1)[..., None]).sum(-2)


FUSIONS: dict[str, type[SoftmaxFusion | ConcatFusion | GateFusion]] = {
    "softmax": SoftmaxFusion,
    "concat": ConcatFusion,
    "gate": GateFusion,
}
