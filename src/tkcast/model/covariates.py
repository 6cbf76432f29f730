"""A vector for each time step, from its covariates."""

from torch import Tensor, nn

from tkcast.model.kan import KANLayer


class CovariateEmbedding(nn.Module):
    """Numbers pass through a KAN, whose curves suit responses such as load's U shape in temperature."""

    def __init__(self, numbers: int, cardinalities: list[int], width: int, intervals: int) -> None:
        super().__init__()
        self.numbers = KANLayer(numbers, width, intervals) if numbers else None
        # Row 0 stays zero: a missing or unseen category adds nothing.
        self.categories = nn.ModuleList(nn.Embedding(count + 1, width, padding_idx=0) for count in cardinalities)
        for table in self.categories.parameters():
            table.data.mul_(0.1)

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        """[B, steps, feature] to [B, steps, E]."""
        parts = [table(codes[..., index]) for index, table in enumerate(self.categories)]
        if self.numbers is not None:
            # Halved, so that tanh leaves room for values two or three deviations out.
            parts.append(self.numbers(numbers / 2))
        return sum(parts[1:], parts[0])
