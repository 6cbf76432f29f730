"""Every key of params.yaml, with its type and default. None means: follow from the data."""

import re
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

FORMAT = 1


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_boundary(value: Any) -> float | str:
    if isinstance(value, date):
        return value.isoformat()
    try:
        fraction = float(value)
    except (TypeError, ValueError):
        fraction = None
    if fraction is not None and 0 < fraction < 1:
        return fraction
    try:
        return datetime.fromisoformat(str(value).strip()).isoformat()
    except ValueError:
        raise ValueError("give a fraction between 0 and 1, or a time such as 2024-06-01 00:00") from None


def _as_lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_as_list)]
Boundary = Annotated[float | str, BeforeValidator(_as_boundary)]
Count = Annotated[int, Field(ge=1, le=100_000)]
Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Offsets = Annotated[list[Count], BeforeValidator(_as_list), AfterValidator(lambda given: sorted({1, *given}))]
AnyCase = BeforeValidator(_as_lower)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class DataParams(Section):
    target: Names = []
    time: Names = []
    series: str | None = None
    known: Names = []
    observed: Names = []
    static: Names = []
    timezone: str | None = None
    holidays: str | None = None
    freq: str | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None

    @property
    def covariates(self) -> list[str]:
        return [*self.known, *self.observed, *self.static]

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is None:
            return None
        zones = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() not in zones:
            raise ValueError("give a time zone name such as Europe/Berlin or UTC")
        return zones[name.lower()]


class SplitParams(Section):
    validation_start: Boundary = 0.7
    test_start: Boundary = 0.8


class CleanParams(Section):
    max_gap: Annotated[int, Field(ge=0, le=30_000)] | None = None
    outliers: bool = True
    iqr_factor: Positive = 3.0


class DecomposeParams(Section):
    moving_average: Count | None = None
    profile: bool = True


class ScaleParams(Section):
    method: Annotated[Literal["zscore", "robust"], AnyCase] = "zscore"


class WindowParams(Section):
    lookback: Annotated[int, Field(ge=2, le=10_000)] | None = None
    horizon: Annotated[int, Field(ge=1, le=10_000)] = 24
    gap: Annotated[int, Field(ge=0, le=10_000)] = 0

    @property
    def lead(self) -> int:
        """Steps from the origin to the last one forecast."""
        return self.gap + self.horizon


class ModelParams(Section):
    preset: Annotated[Literal["timetk"], AnyCase] = "timetk"
    patch: Count | None = None
    offsets: Offsets | None = None
    width: Annotated[int, Field(ge=4, le=2048)] = 64
    layers: Annotated[int, Field(ge=1, le=32)] = 2
    heads: Count = 4
    dropout: Share = 0.1
    kan_grid: Annotated[int, Field(ge=1, le=64)] = 5
    kan_width: Annotated[int, Field(ge=1, le=2048)] = 64
    step_width: Annotated[int, Field(ge=1, le=2048)] = 32

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"model.width ({self.width}) must be a multiple of model.heads ({self.heads})")
        return self


class TrainParams(Section):
    steps: Annotated[int, Field(ge=1)] = 1200
    batch_size: Count = 32
    members: Annotated[int, Field(ge=1, le=64)] = 8
    learning_rate: Positive = 5e-3
    warmup: Share = 0.1
    weight_decay: NonNegative = 1e-4
    clip: Positive = 1.0
    kan_rate: Positive = 1.0
    kan_weight_decay: NonNegative = 1e-5
    kan_clip: Positive = 0.5
    kan_smoothness: NonNegative = 1e-3
    frequency_loss: Annotated[float, Field(ge=0, le=1)] = 0.2
    weight_average: Share = 0.999
    checks: Count = 12
    patience: Count = 10
    device: Annotated[Literal["cpu", "cuda"], AnyCase] | None = None


class TuneParams(Section):
    enabled: bool = True
    trials: Annotated[int, Field(ge=1, le=10_000)] = 6
    batch: Count = 2
    steps: Annotated[int, Field(ge=1)] = 800


class Params(Section):
    format: int = FORMAT
    name: str = "tkcast"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    data: DataParams = DataParams()
    split: SplitParams = SplitParams()
    clean: CleanParams = CleanParams()
    decompose: DecomposeParams = DecomposeParams()
    scale: ScaleParams = ScaleParams()
    window: WindowParams = WindowParams()
    model: ModelParams = ModelParams()
    train: TrainParams = TrainParams()
    tune: TuneParams = TuneParams()

    @field_validator("name")
    @classmethod
    def _usable_in_a_model_uri(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,99}", name):
            raise ValueError("use up to 100 letters, digits, dots, dashes and underscores")
        return name

    def flat(self) -> dict[str, Any]:
        """Every value under its dotted key."""
        values: dict[str, Any] = {}
        for name, value in self.model_dump().items():
            values |= {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
        return values
