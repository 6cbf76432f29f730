"""What a network is given of each window, and the sizes of it."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """All that a forecast may depend on, in scaled units. Shapes are as in `timetk/network/network.py`."""

    past: Tensor  # [B, L] trend + residual; where absent, the last value present
    past_present: Tensor  # [B, L] recorded or repaired
    past_imputed: Tensor  # [B, L] repaired or absent
    past_residual: Tensor  # [B, L] z-scored
    past_trend: Tensor  # [B, L] min-max scaled
    past_numbers: Tensor  # [B, L, feature] observed covariates
    past_codes: Tensor  # [B, L, feature]
    known_numbers: Tensor  # [B, L + F, feature] known and static covariates, calendar
    known_codes: Tensor  # [B, L + F, feature]
    seasonal: Tensor  # [B, L + F] the training profile
    clock: Tensor  # [B, L + F]
    target: Tensor  # [B] which target column
    references: Tensor  # [B, H, reference] forecasts from far offsets; 0 where absent
    references_present: Tensor  # [B, H, reference]


@dataclass(frozen=True)
class InputSizes:
    lookback: int
    gap: int
    horizon: int
    target_names: list[str]
    known_numbers: int
    known_cardinalities: list[int]
    past_numbers: int
    past_cardinalities: list[int]
    references: int = 0

    @property
    def targets(self) -> int:
        return len(self.target_names)

    @property
    def span(self) -> int:
        return self.lookback + self.gap + self.horizon

    @property
    def has_known(self) -> bool:
        return bool(self.known_numbers or self.known_cardinalities)

    @property
    def has_observed(self) -> bool:
        return bool(self.past_numbers or self.past_cardinalities)
