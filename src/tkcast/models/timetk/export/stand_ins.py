"""Stand-ins for parts of a network whose weights will not change again. Shapes are as in `model/network.py`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tkcast.models.timetk.network.kan import KANLayer
from tkcast.models.timetk.network.spline import inner_knots

# The byte that stands for 0, and the furthest that a value lies from it.
ZERO, MOST = 128, 127


class PlainKAN(nn.Module):
    """The same sums in float32, without the hand-written kernel, which ONNX cannot hold."""

    side: Tensor
    shift: Tensor

    def __init__(self, layer: KANLayer) -> None:
        super().__init__()
        weights, bias = layer.by_feature()
        self.weight, self.bias = nn.Parameter(weights.transpose(1, 2).flatten(1)), nn.Parameter(bias)
        side, shift = inner_knots(layer.intervals, bias.dtype, bias.device)
        self.register_buffer("side", side.clone())
        self.register_buffer("shift", shift.clone())

    def forward(self, x: Tensor) -> Tensor:
        t = x.tanh()
        features = [x, t, t * t, t * t * t]
        if len(self.side):
            beyond = (t[..., None, :] * self.side + self.shift).relu().flatten(-2)
            features.append(beyond * beyond * beyond)
        return functional.linear(torch.cat(features, -1), self.weight, self.bias)


class CachedEmbedding(nn.Module):
    """A time embedding's every value in one table, by the clock's phase or by the place in the window."""

    def __init__(self, table: nn.Module, period: int | None) -> None:
        super().__init__()
        self.table, self.period = table, period

    def forward(self, clock: Tensor, place: Tensor, content: Tensor) -> Tensor:
        return self.table()[clock % self.period if self.period else place]


class Int8Linear(nn.Module):
    """Each token has a scale of its own, so that no forecast depends on the others in its batch.

    Both sides are unsigned: on processors without VNNI, products of signed and unsigned bytes can overflow.
    """

    weights: Tensor
    scales: Tensor
    zero: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weights, scales = _quantised(layer.weight)
        self.bias = layer.bias
        self.register_buffer("weights", weights.T.contiguous())
        self.register_buffer("scales", scales[:, 0])
        self.register_buffer("zero", torch.tensor(ZERO, dtype=torch.uint8))

    def forward(self, x: Tensor) -> Tensor:
        whole, scales = _quantised(x)
        if torch.compiler.is_exporting():
            inputs, shape = (whole, self.weights, self.zero, self.zero), (*x.shape[:-1], len(self.scales))
            products = torch.onnx.ops.symbolic("MatMulInteger", inputs, dtype=torch.int32, shape=shape).float()
        else:
            products = (whole.float() - ZERO) @ (self.weights.float() - ZERO)
        return products * scales * self.scales + self.bias


def _quantised(values: Tensor) -> tuple[Tensor, Tensor]:
    scales = values.abs().amax(-1, keepdim=True).clamp(min=1e-12) / MOST
    return ((values / scales).round() + ZERO).to(torch.uint8), scales
