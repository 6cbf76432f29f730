"""The multi-scale EMA embedding: the look-back's causal exponential averages, as further values of each step."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tkcast.config.params import ModelParams
from tkcast.models.timetk.network.embeddings.fusion import SoftmaxFusion


def usable_alphas(alphas: list[float], lookback: int) -> list[float]:
    """Keep the α whose memory, 1/α steps, is at most a third of the look-back; failing that, the shortest."""
    return sorted(alpha for alpha in set(alphas) if 1 / alpha <= lookback / 3) or [max(alphas)]


def exponential_averages(values: Tensor, alphas: Tensor) -> Tensor:
    """Average [B, L] into [B, L, scale]: s[t] = α x[t] + (1 - α) s[t-1], from the mean of the first 1/α values.

    The recurrence is a convolution, which the FFT does for all steps at once.
    """
    length, alphas = values.shape[1], alphas[:, None]
    steps = torch.arange(length, device=values.device)
    first = (steps < (1 / alphas).round()).to(values.dtype)
    start = (values[:, None] * first).sum(-1, keepdim=True) / first.sum(-1, keepdim=True)
    decay = (1 - alphas) ** steps
    if torch.compiler.is_exporting():  # few runtimes of ONNX have an FFT
        padded, kernels = functional.pad(values[:, None] - start, (length - 1, 0)), (alphas * decay).flip(1)[:, None]
        return (start + functional.conv1d(padded, kernels, groups=len(alphas))).transpose(1, 2)
    spectrum = torch.fft.rfft(values[:, None] - start, 2 * length) * torch.fft.rfft(alphas * decay, 2 * length)
    return (start + torch.fft.irfft(spectrum, 2 * length)[..., :length]).transpose(1, 2)


class EMAEmbedding(nn.Module):
    alphas: Tensor

    def __init__(self, params: ModelParams, lookback: int) -> None:
        super().__init__()
        alphas = usable_alphas(params.ema_alphas, lookback)
        self.register_buffer("alphas", torch.tensor(alphas), persistent=False)
        self.gain = nn.Parameter(torch.ones(len(alphas)))
        # With `concat` the projection is the one that makes the tokens.
        self.channels = {"concat": len(alphas), "bottleneck": 2, "weights": 1}[params.ema_fusion]
        self.narrow = nn.Linear(len(alphas), self.channels) if params.ema_fusion == "bottleneck" else nn.Identity()
        self.weigh = SoftmaxFusion(len(alphas), 1) if params.ema_fusion == "weights" else None

    def forward(self, values: Tensor) -> Tensor:
        """Map [B, L] to [B, L, channels]."""
        scales = exponential_averages(values.float(), self.alphas)
        variance, mean = torch.var_mean(scales, dim=1, keepdim=True, correction=0)
        scales = (scales - mean) * (self.gain * (variance + 1e-5).rsqrt())
        return self.narrow(scales) if self.weigh is None else self.weigh(scales[..., None], values)
