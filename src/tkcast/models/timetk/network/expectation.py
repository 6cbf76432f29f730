"""What the calendar and the known covariates lead one to expect, in the look-back and ahead alike.

Taking it out of the look-back leaves what they do not explain, such as load with the weather removed. That is
what the rest of the network forecasts; the expectation for the steps ahead is then put back.
"""

from torch import Tensor, nn

from tkcast.config.params import ModelParams
from tkcast.data.features.inputs import Batch, InputSizes
from tkcast.models.timetk.network.layers import zeroed

# It holds the gain near 1 where the look-back shows little of the pattern.
GAIN_SHRINKAGE = 0.1


class Expectation(nn.Module):
    def __init__(self, sizes: InputSizes, params: ModelParams) -> None:
        super().__init__()
        self.effect = zeroed(nn.Linear(params.step_width, sizes.targets))

    def forward(self, batch: Batch, steps: Tensor) -> Tensor:
        """Map each step's vector [B, L + F, E] to its expected departure from the profile [B, L + F]."""
        weights, bias = self.effect.weight[batch.target, None], self.effect.bias[batch.target, None]
        effect = (weights @ steps.transpose(1, 2))[:, 0] + bias
        pattern = effect + batch.seasonal
        return effect + _gain(batch, effect, pattern) * pattern


def _gain(batch: Batch, effect: Tensor, pattern: Tensor) -> Tensor:
    """Measure how much stronger than usual the pattern is in each look-back [B, 1], as from growth or season."""
    present, lookback = batch.past_present, batch.past.shape[1]
    shape = pattern[:, :lookback] * present
    shape = (shape - shape.sum(1, keepdim=True) / present.sum(1, keepdim=True).clamp(min=1)) * present
    unexplained = batch.past - effect[:, :lookback]
    power = shape.square().sum(1, keepdim=True) + GAIN_SHRINKAGE * lookback
    return (shape * unexplained).sum(1, keepdim=True) / power
