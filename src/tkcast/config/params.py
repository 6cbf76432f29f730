"""Every key of params.yaml, with its type and default. None means: follow from the data."""

import codecs
import re
import warnings
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

import charset_normalizer.utils
from pydantic import (
    Field,
    field_validator,
    model_validator,
)
from pydantic_core import to_jsonable_python

from tkcast.config.addresses import is_address, split_secrets
from tkcast.config.fields import (
    AnyCase,
    AsList,
    Boundary,
    Count,
    Fraction,
    Names,
    NonNegative,
    Offsets,
    Positive,
    Quantiles,
    Section,
    Share,
    Size,
    Span,
    TimeOfDay,
)

FORMAT = 2
LONGEST_MODEL_NAME = 100  # it also names a folder

TimeLabels = Literal["weeks", "fiscal_years", "four_weeks", "steps"]


class DataParams(Section):
    target: Names = []
    time: Names = []
    series: str | list[str] | None = None
    known: Names = []
    observed: Names = []
    static: Names = []
    issued: str | None = None
    baseline: str | None = None
    stockout: str | None = None
    settling: Span | None = None
    timezone: str | None = None
    holidays: str | None = None
    freq: str | None = None
    aggregate: Annotated[Literal["mean", "sum", "count"], AnyCase] | None = None
    time_labels: Annotated[TimeLabels, AnyCase] | None = None
    hour_ending: bool | None = None
    periods_a_day: Annotated[int, Field(ge=1, le=86_400)] | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    @property
    def ids(self) -> list[str]:
        """List the columns that tell series apart."""
        return [self.series] if isinstance(self.series, str) else self.series or []

    def with_ids(self, names: list[str]) -> Self:
        return self.model_copy(update={"series": self._one_id_is_no_list(names)})

    @property
    def covariates(self) -> list[str]:
        return [*self.known, *self.observed, *self.static]

    @property
    def adds_rows(self) -> bool:
        """Say whether the rows of one step are added up, rather than averaged."""
        return self.aggregate in ("sum", "count")

    @property
    def names(self) -> list[str]:
        """List every column that has a role."""
        return [*self.time, *self.ids, *self.target, *self.covariates]

    @property
    def optional(self) -> list[str]:
        """List the columns that a file may lack."""
        return [*filter(None, [self.issued]), *self.extras]

    @property
    def extras(self) -> list[str]:
        """List the columns of numbers that no model reads."""
        return list(filter(None, [self.baseline, self.stockout]))

    @field_validator("series")
    @classmethod
    def _one_id_is_no_list(cls, names: str | list[str] | None) -> str | list[str] | None:
        return (names[0] if len(names) == 1 else names or None) if isinstance(names, list) else names

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and charset_normalizer.utils.iana_name(codecs.lookup(name).name)
        except (LookupError, ValueError):
            raise ValueError("give an encoding such as cp1251, shift_jis or gbk") from None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is None:
            return None
        zones = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() not in zones:
            raise ValueError("give a time zone name such as Europe/Berlin or UTC")
        return zones[name.lower()]


class SourceParams(Section):
    url: str | None = None
    table: str | None = None
    query: str | None = None
    revised: Span = "7d"

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        _check_address("source.url", self.url)
        if self.table and self.query:
            raise ValueError("give source.table or source.query, and not both")
        if (self.table or self.query) and not self.url:
            raise ValueError("source.table and source.query need source.url, such as sqlite:////data/meters.db")
        return self


def _check_address(key: str, url: str | None) -> None:
    """Check it on behalf of its section, since the message for a key would show the value."""
    if url and not is_address(url):
        raise ValueError(f"{key} is no URL. Give one such as postgresql://ann@host/sales")
    if url and split_secrets(url, "")[1]:
        raise ValueError(f"{key} holds a secret, which would go into git. Write $NAME there, and set that variable")


class ValidateParams(Section):
    rules: Annotated[list[dict[str, Any]], Field(max_length=1000)] = []

    @field_validator("rules")
    @classmethod
    def _each_has_a_type(cls, rules: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if not all(isinstance(rule.get("type"), str) for rule in rules):
            raise ValueError("give each rule a type, such as {type: expect_column_values_to_not_be_null, column: load}")
        # An unquoted date is one in YAML, and must pass through JSON.
        return to_jsonable_python(rules)


class SplitParams(Section):
    validation_start: Boundary = 0.7
    test_start: Boundary = 0.8
    related: bool | None = None


class CleanParams(Section):
    max_gap: Annotated[int, Field(ge=0, le=30_000)] | None = None
    outliers: bool = True
    iqr_factor: Positive = 3.0
    faults: bool = True
    level_shifts: bool = True


class DecomposeParams(Section):
    moving_average: Count | None = None
    centred: bool = False
    profile: bool = True
    box_cox: bool = False


class ScaleParams(Section):
    method: Annotated[Literal["zscore", "robust"], AnyCase] = "zscore"


class WindowParams(Section):
    lookback: Annotated[int, Field(ge=2, le=10_000)] | None = None
    history: Annotated[int, Field(ge=2, le=100_000)] | None = None
    horizon: Annotated[int, Field(ge=1, le=10_000)] = 24
    gap: Annotated[int, Field(ge=0, le=10_000)] = 0
    issue_time: TimeOfDay | None = None
    delay: Span | None = None

    @property
    def lead(self) -> int:
        """Count the steps from the origin to the last one forecast."""
        return self.gap + self.horizon


class OffsetGroup(Section):
    targets: Names
    offsets: Offsets


Embedding = Annotated[Literal["phase", "position", "shifted", "sinusoidal", "ema"], AnyCase]


class ModelParams(Section):
    preset: Annotated[Literal["timetk", "timetk-head", "timetk-ffn", "emaformer"], AnyCase] = "timetk"

    inputs: Annotated[Literal["values", "components", "both"], AnyCase] = "values"
    instance_norm: Annotated[Literal["none", "revin", "revin_trend", "difference"], AnyCase] = "revin"
    mask_missing: bool = True
    skip: bool = True
    expectation: bool = True
    covariate_layer: Annotated[Literal["kan", "linear"], AnyCase] = "kan"
    step_width: Size = 32
    patch: Count | None = None

    embeddings: Annotated[list[Embedding], AsList] = ["phase"]
    offsets: Offsets | None = None
    offset_groups: list[OffsetGroup] = []
    fusion: Annotated[Literal["softmax", "concat", "gate"], AnyCase] = "softmax"
    shifts: Annotated[int, Field(ge=1, le=64)] | None = None
    shift_step: Count = 1
    shift_direction: Annotated[Literal["ahead", "behind"], AnyCase] = "ahead"
    table_rank: Annotated[int, Field(ge=0, le=4096)] = 0
    cache_embeddings: bool = True
    ema_alphas: Annotated[list[Fraction], AsList, Field(min_length=1, max_length=32)] = [0.1, 0.3, 0.5, 0.7, 0.9]
    ema_fusion: Annotated[Literal["concat", "bottleneck", "weights"], AnyCase] = "concat"

    width: Annotated[int, Field(ge=4, le=2048)] = 64
    layers: Annotated[int, Field(ge=1, le=32)] = 1
    heads: Count = 4
    norm: Annotated[Literal["rms", "layer"], AnyCase] = "rms"
    feed_forward: Annotated[Literal["mlp", "kan"], AnyCase] = "mlp"
    feed_forward_width: Size = 128
    dropout: Share = 0.0
    attention_dropout: Share = 0.0
    causal: bool = False
    attention_span: Fraction = 1.0
    attention_temperature: bool = False
    relative_bias: bool = False
    channel_attention: bool = False

    readout: Annotated[Literal["steps", "all", "last", "pooling"], AnyCase] = "steps"
    offset_values: bool = True
    far_offsets: bool = True
    head: Annotated[Literal["kan", "mlp", "linear"], AnyCase] = "kan"
    head_layers: Annotated[int, Field(ge=1, le=8)] = 1
    head_width: Size = 64
    head_experts: Annotated[int, Field(ge=1, le=32)] = 1
    kan_basis: Annotated[Literal["spline", "rbf"], AnyCase] = "spline"
    kan_grid: Annotated[int, Field(ge=1, le=16)] = 5

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"model.width ({self.width}) must be a multiple of model.heads ({self.heads})")
        return self


class TrainParams(Section):
    steps: Annotated[int, Field(ge=1)] = 1200
    batch_size: Count | None = None
    members: Annotated[int, Field(ge=1, le=64)] = 4
    member_gain: Share = 0.006
    learning_rate: Positive = 7e-3
    schedule: Annotated[Literal["cosine", "one_cycle", "restarts"], AnyCase] = "cosine"
    warmup: Share = 0.1
    weight_decay: NonNegative = 1e-4
    clip: Positive = 1.0
    kan_rate: Positive = 1.0
    kan_weight_decay: NonNegative = 1e-5
    kan_clip: Positive = 0.5
    kan_smoothness: NonNegative = 1e-2
    loss: Annotated[Literal["mae", "mse", "huber"], AnyCase] = "mae"
    frequency_loss: Annotated[float, Field(ge=0, le=1)] = 0.5
    amplitude_loss: NonNegative = 0.0
    difference_loss: NonNegative = 0.0
    averaging: Annotated[Literal["ema", "best", "none"], AnyCase] = "ema"
    ema_decay: Share = 0.999
    calibrate: bool = False
    checks: Count = 10
    patience: Count = 5
    accumulate: Count = 1
    checkpointing: bool = False
    mixed_precision: bool | None = None
    device: Annotated[Literal["cpu", "cuda"], AnyCase] | None = None
    processes: Annotated[int, Field(ge=1, le=64)] = 1


BUILT_IN_CONTENDERS = (
    *("timetk", "lightgbm", "regression", "ets", "theta", "intermittent", "linear", "seasonal_naive", "chronos"),
)


class EnsembleParams(Section):
    contenders: Annotated[list[str], AsList, Field(min_length=1, max_length=32)] | None = None
    pretrained: str | None = None

    @property
    def has_timetk(self) -> bool:
        return not self.contenders or "timetk" in self.contenders

    @field_validator("contenders")
    @classmethod
    def _built_in_or_a_class(cls, names: list[str] | None) -> list[str] | None:
        given = [name.strip() if ":" in name else name.strip().lower() for name in names or []]
        for name in given:
            if name not in BUILT_IN_CONTENDERS and not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
                raise ValueError(f"{name!r} is none of {', '.join(BUILT_IN_CONTENDERS)}, nor package.module:Class")
        return None if names is None else list(dict.fromkeys(given))

    @model_validator(mode="after")
    def _chronos_has_a_source(self) -> Self:
        if "chronos" in (self.contenders or []) and not self.pretrained:
            raise ValueError("the contender chronos needs ensemble.pretrained, such as amazon/chronos-2")
        return self


class TuneParams(Section):
    enabled: bool = True
    trials: Annotated[int, Field(ge=1, le=10_000)] = 6
    batch: Count = 2
    patience: Count = 1
    steps: Annotated[int, Field(ge=1)] = 400
    folds: Annotated[int, Field(ge=1, le=20)] | None = None
    lookbacks: Annotated[list[Annotated[int, Field(ge=2, le=10_000)]], AsList] = []


class IntervalParams(Section):
    quantiles: Quantiles = [0.1, 0.5, 0.9]
    point: Annotated[Literal["mean", "median"], AnyCase] | None = None
    track: bool = True


class SubmitParams(Section):
    file: Annotated[Literal["csv", "xlsx"], AnyCase] = "csv"
    layout: Annotated[Literal["long", "wide"], AnyCase] = "long"
    stamps: Annotated[Literal["beginning", "ending"], AnyCase] = "beginning"
    by: Names = []
    cumulative: bool = False
    notify: str | None = None
    url: str | None = None
    table: str = "forecasts"

    @model_validator(mode="after")
    def _has_no_secret(self) -> Self:
        _check_address("submit.url", self.url)
        return self


class AdaptParams(Section):
    day: Count | None = None
    holdout: Annotated[int, Field(ge=3, le=1000)] = 7
    least_gain: Share = 0.03
    rank: Annotated[int, Field(ge=1, le=256)] = 8
    steps: Count | None = None
    learning_rate: Positive = 5e-3
    half_life: Positive = 14.0
    older_share: Share = 0.2
    drift_error: Annotated[float, Field(gt=1)] = 1.5
    drift_shift: Positive = 3.5
    correct: bool = True


# The section's name is that of its stage. It hides a method that pydantic has deprecated.
warnings.filterwarnings("ignore", 'Field name "validate" in "Params"')


class Params(Section):
    format: int = FORMAT
    name: str = "tkcast"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    data: DataParams = DataParams()
    validate: ValidateParams = ValidateParams()  # type: ignore[assignment]
    split: SplitParams = SplitParams()
    clean: CleanParams = CleanParams()
    decompose: DecomposeParams = DecomposeParams()
    scale: ScaleParams = ScaleParams()
    window: WindowParams = WindowParams()
    ensemble: EnsembleParams = EnsembleParams()
    model: ModelParams = ModelParams()
    train: TrainParams = TrainParams()
    tune: TuneParams = TuneParams()
    intervals: IntervalParams = IntervalParams()
    source: SourceParams = SourceParams()
    submit: SubmitParams = SubmitParams()
    adapt: AdaptParams = AdaptParams()

    @field_validator("name")
    @classmethod
    def _usable_in_a_model_uri(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]*", name) or len(name) > LONGEST_MODEL_NAME:
            raise ValueError(f"use up to {LONGEST_MODEL_NAME} letters, digits, dots, dashes and underscores")
        return name

    @model_validator(mode="after")
    def _delay_has_an_issue_time(self) -> Self:
        if self.window.delay and not self.window.issue_time:
            raise ValueError("window.delay needs window.issue_time, from which it counts back")
        return self

    def flat(self) -> dict[str, Any]:
        """Return every value under its dotted key."""
        values: dict[str, Any] = {}
        for name, value in self.model_dump().items():
            values |= {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
        return values
