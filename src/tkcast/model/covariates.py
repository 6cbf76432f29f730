"""A vector for each time step, from its covariates and its place in the calendar."""

from torch import Tensor, nn
from torch.nn import functional

from tkcast.model.kan import KANLayer
from tkcast.model.offsets import MultiOffsetEmbedding


class StepEmbedding(nn.Module):
    """Numbers pass through a KAN, whose curves suit responses such as load's U shape in temperature."""

    def __init__(
        self, numbers: int, cardinalities: list[int], offsets: list[int], width: int, intervals: int
    ) -> None:
        super().__init__()
        self.time = MultiOffsetEmbedding(offsets, width)
        self.numbers = KANLayer(numbers, width, intervals) if numbers else None
        # Row 0 stays zero: a missing or unseen category adds nothing.
        self.categories = nn.ModuleList(
            nn.Embedding(count + 1, width, padding_idx=0) for count in cardinalities
        )
        for table in self.categories.parameters():
            table.data.mul_(0.1)

    def forward(self, numbers: Tensor, codes: Tensor, clock: Tensor) -> Tensor:
        """[B, steps, feature] to [B, steps, width]."""
        steps = self.time(clock)
        if self.numbers is not None:
            # Halved, so that tanh leaves room for values two or three deviations out.
            steps = steps + self.numbers(numbers / 2)
        for index, table in enumerate(self.categories):
            steps = steps + table(codes[..., index])
        return functional.silu(steps)
