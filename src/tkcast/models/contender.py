"""What every kind of model must do, and what it may offer besides.

Cleaning, windows, bands, correction and scores are done outside a contender, in the same way for all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from torch import Tensor, nn

from tkcast.config.params import Params
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel
from tkcast.errors import InputError
from tkcast.models.examples import Examples
from tkcast.models.history import History

UNLIMITED = 2**62


@dataclass(frozen=True)
class Prediction:
    forecast: np.ndarray
    """[window, step], in original units."""
    disagreement: np.ndarray | float = 0.0
    """The standard deviation among an ensemble's members, in scaled units. It widens the band."""


@dataclass(frozen=True)
class State:
    """A fitted contender as it is saved. Nothing in it is pickled."""

    facts: dict[str, Any]
    """Plain JSON values."""
    tensors: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Curve:
    name: str
    inputs: list[float]
    outputs: list[float]


@dataclass(frozen=True)
class Internals:
    """What a model has learned, for the report. Each part may be empty."""

    curves: list[Curve] = field(default_factory=list)
    offsets: dict[str, float] = field(default_factory=dict)
    averages: dict[str, float] = field(default_factory=dict)
    attention: dict[str, float] = field(default_factory=dict)
    influence: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class ExportOptions:
    low_rank: bool = False
    cache_embeddings: bool = False
    int8: bool = False

    @property
    def names(self) -> list[str]:
        """As the command line spells them."""
        return [f"--{name.replace('_', '-')}" for name, chosen in vars(self).items() if chosen]


class Contender:
    """A new kind defines `predict`. If it learns anything, it also defines `fit`, `state` and `from_state`."""

    name: ClassVar[str]
    """In `ensemble.contenders`. A user's class goes by `package.module:Class`."""
    adapts: ClassVar[bool] = False
    """Whether it defines `adapt`."""

    def __init_subclass__(cls) -> None:
        if cls.__module__.partition(".")[0] != "tkcast":
            cls.name = f"{cls.__module__}:{cls.__qualname__}"

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        """Say whether it contends for this table when `ensemble.contenders` is `auto`."""
        return True

    @classmethod
    def fit(cls, examples: Examples, params: Params) -> Self:
        """Learn from the training origins of `examples`. Its validation origins may only guide choices."""
        return cls()

    def predict(self, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> Prediction:
        """Forecast from each pair of an origin and a target, with only what `windows` knows at that origin."""
        raise NotImplementedError

    def state(self) -> State:
        if vars(self):
            raise InputError(f"the contender {self.name!r} cannot be saved. Define its `state` and `from_state`.")
        return State({})

    @classmethod
    def from_state(cls, state: State, params: Params) -> Self:
        return cls()

    def refit(self, examples: Examples, params: Params) -> Self:
        """Fit again on more rows, with no validation origins, keeping the choices that validation made."""
        return self.fit(examples, params)

    def affords(self, panel: Panel, params: Params) -> int:
        """Count the origins that one job, such as a score, may forecast from. Only a slow kind sets a limit."""
        return UNLIMITED

    @property
    def histories(self) -> Sequence[History]:
        """The learning curves, one for each member that was trained in steps."""
        return ()

    @property
    def members(self) -> int:
        return 1

    def first_members(self, count: int) -> Self:
        """Return a smaller ensemble, which is quicker to refit."""
        return self

    @property
    def adapted_until(self) -> int | None:
        """The position after the last row that `adapt` has learned from."""
        return None

    def adapt(self, windows: Windows, until: int, params: Params, *, refit: bool) -> Self:
        """Return a copy that is fine-tuned on the rows before position `until`. A `refit` only adds a few rows."""
        raise InputError(f"the contender {self.name!r} cannot be adapted. Train it again instead.")

    def internals(self, windows: Windows, origins: np.ndarray, target: int) -> Internals:
        return Internals()

    def graph(self, options: ExportOptions | None) -> tuple[nn.Module, ExportOptions]:
        """Return a module from a Batch to scaled forecasts, and the options that changed it.

        With `options`, it is one that ONNX can hold. With None, it is the original, against which that is checked.
        """
        raise InputError(f"the contender {self.name!r} cannot be exported.")


def tensors_under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Select the tensors whose names begin with `prefix`, and drop that from their names."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
