"""The Time-TK network.

Shapes: B windows, L look-back steps, F steps from the origin to the last one forecast, H of them
forecast, T tokens, D token width, E step width.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tkcast.config.params import ModelParams
from tkcast.data.windows import Batch, InputSizes
from tkcast.model.covariates import StepEmbedding
from tkcast.model.encoder import Encoder
from tkcast.model.kan import KANLayer, zeroed
from tkcast.model.offsets import MultiOffsetEmbedding, latest_in_phase

X = {}


def patches(v, patch, front):
    pad = -v.shape[1] % patch
    v = functional.pad(v, (0, 0, pad, 0) if front else (0, 0, 0, pad))
    return v.reshape(v.shape[0], v.shape[1] // patch, -1)


class Network(nn.Module):
    def __init__(self, sizes: InputSizes, params: ModelParams) -> None:
        super().__init__()
        self.sizes = s = sizes
        self.patch = P = params.patch
        D = params.width
        E = X.get("E", 32)
        self.e = e = X.get("e", 4)
        self.steps = StepEmbedding(s.known_numbers, s.known_cardinalities, params.offsets, E, params.kan_grid)
        self.effect = zeroed(nn.Linear(E, 1))
        self.narrow = nn.Linear(E, e)
        self.past_embed = nn.Linear(P * (2 + e), D)
        self.future_embed = nn.Linear(P * (1 + e), D)
        self.level = nn.Linear(2, D)
        nP, nF = -(-s.lookback // P), -(-(s.gap + s.horizon) // P)
        self.nP = nP
        self.position = nn.Parameter(0.02 * torch.randn(nP + nF, D))
        self.time = MultiOffsetEmbedding(params.offsets, D)
        self.encoder = Encoder(D, params.heads, params.layers, params.dropout)
        self.skip = nn.Linear(s.lookback, s.gap + s.horizon)
        self.register_buffer(
            "lags", latest_in_phase(params.offsets, s.lookback, 0, s.gap + s.horizon), persistent=False
        )
        nl = self.lags.shape[1]
        K = X.get("K", 32)
        self.decode = nn.Linear(D, P * 8)
        self.mix = nn.Linear(8 + E + 2 * nl + 3, K)
        self.head = KANLayer(K, 1, params.kan_grid, start_at_zero=True)
        self.token_head = KANLayer(D, P, params.kan_grid, start_at_zero=True)
        self.gain = zeroed(nn.Linear(3, 1))

    def start_from(self, ridge):
        self.skip.weight.data.copy_(ridge)
        self.skip.bias.data.zero_()

    @torch.no_grad()
    def forecast(self, w, o, t):
        return torch.cat([self(w.batch(o[i : i + 64], t[i : i + 64])) for i in range(0, len(o), 64)])

    def forward(self, b: Batch) -> Tensor:
        s, P = self.sizes, self.patch
        L, F = s.lookback, s.gap + s.horizon
        steps = self.steps(b.known_numbers, b.known_codes, b.clock)
        effect = self.effect(steps)[..., 0] * X.get("effect", 1)
        raw = b.past + b.seasonal[:, :L]
        amp = raw.std(1, keepdim=True) + 1e-3
        rel = amp / (b.seasonal[:, :L].var(1, keepdim=True) + X.get("c", 0.5)).sqrt()
        if X.get("mult"):
            effect = effect * rel
        if X.get("prof"):
            sc = b.seasonal[:, :L] - b.seasonal[:, :L].mean(1, keepdim=True)
            beta = (sc * b.past).sum(1, keepdim=True) / (sc.square().sum(1, keepdim=True) + 0.1 * L)
            effect = effect * (1 + beta) + beta * b.seasonal
        x = b.past - effect[:, :L]
        mean = x.mean(1, keepdim=True)
        std = (x.var(1, keepdim=True, unbiased=False) + 1e-5).sqrt()
        if X.get("std") == "none":
            std = torch.ones_like(std)
        if X.get("std") == "rel":
            std = rel
        if X.get("std") == "past":
            std = b.past.std(1, keepdim=True) + 1e-3
        xn = (x - mean) / std
        skip = self.skip(xn)
        narrow = self.narrow(steps)
        past = self.past_embed(
            patches(
                torch.cat([xn[..., None], b.past_residual[..., None] * X.get("res", 1), narrow[:, :L]], -1),
                P,
                True,
            )
        )
        fut = self.future_embed(patches(torch.cat([skip[..., None], narrow[:, L:]], -1), P, False))
        lv = torch.cat([(b.past_trend[:, -1:] - 0.5) * X.get("level", 1), std.log() * X.get("logstd", 1)], 1)
        at = torch.cat([torch.arange(L - 1, -1, -P).flip(0), torch.arange(L, L + F, P)])
        tokens = (
            torch.cat([past, fut], 1) + self.position + self.time(b.clock[:, at]) + self.level(lv)[:, None]
        )
        out = self.encoder(tokens, None)[:, self.nP :]
        y = skip
        if X.get("token_head", 1):
            y = y + self.token_head(out).flatten(1)[:, :F]
        if X.get("step_head", 1):
            dec = self.decode(out).reshape(len(out), -1, 8)[:, :F]
            feats = torch.cat(
                [
                    dec,
                    steps[:, L:],
                    xn[:, self.lags],
                    effect[:, self.lags] + b.seasonal[:, self.lags],
                    skip[..., None],
                    effect[:, L:, None],
                    b.seasonal[:, L:, None],
                ],
                -1,
            )
            y = y + self.head(self.mix(feats))[..., 0]
        return (y * std + mean + effect[:, L:])[:, s.gap :]
