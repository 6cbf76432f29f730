"""Each contender's forecasts of the same rows, none of which it was fitted on."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tkcast.config.params import Params
from tkcast.data.features.as_issued import as_issued
from tkcast.data.features.chunks import in_chunks
from tkcast.data.features.pairs import sample_pairs
from tkcast.data.features.windows import Windows
from tkcast.data.time_grid.cadence import Cadence
from tkcast.errors import InputError
from tkcast.models.contender import Contender
from tkcast.models.seasonal_naive import best_period, mase_unit
from tkcast.models.threads import one_thread

log = logging.getLogger(__name__)
# The sample is bounded, but holds this many origins however many targets each has.
MOST_WINDOWS, MOST_VALUES, FEWEST_ORIGINS = 4096, 150_000, 48
# A brief fit gets a smaller sample: this many windows for each of train.steps.
WINDOWS_A_STEP, FEWEST_WINDOWS = 4, 256
# Weights are adapted on the rows of this many of adapt.half_life.
RECENT_HALF_LIVES, RECENT_WINDOWS = 2, 512


@dataclass(frozen=True)
class Trials:
    windows: Windows
    origins: np.ndarray
    """Each stands for a window of every target."""
    forecasts: dict[str, np.ndarray]
    """By contender: [window, step]."""
    failures: dict[str, str]

    @classmethod
    def of(
        cls,
        windows: Windows,
        origins: np.ndarray,
        params: Params,
        contenders: Mapping[str, Contender],
        most: int = MOST_WINDOWS,
    ) -> Self:
        """Forecast from a sample of `origins`. A contender that fails is named and left out."""
        failures: dict[str, str] = {}
        most = min(most, max(WINDOWS_A_STEP * params.train.steps, FEWEST_WINDOWS))
        limits = [max(min(most, MOST_VALUES // windows.horizon) // windows.sizes.targets, FEWEST_ORIGINS)]
        for name, own in contenders.items():
            with left_out(name, failures, essential=own.adapts):
                limits.append(own.affords(windows.panel, params))
        origins = sample_pairs(origins, 1, min(limits))[0]
        made = {name: [np.empty((0, windows.horizon))] for name in contenders}
        for part in (part for pairs in in_chunks(origins, windows) for part in as_issued(windows, params, *pairs)):
            for name in (name for name in contenders if name not in failures):
                with left_out(name, failures, essential=contenders[name].adapts), one_thread():
                    made[name].append(checked_forecast(contenders[name], *part))
        return cls(
            windows, origins, {name: np.concatenate(made[name]) for name in made if name not in failures}, failures
        )

    @classmethod
    def of_recent_rows(cls, windows: Windows, until: int, params: Params, contenders: Mapping[str, Contender]) -> Self:
        """Forecast the latest rows before position `until`, as far as they are new to all the contenders."""
        days = RECENT_HALF_LIVES * params.adapt.half_life
        start = until - round(days * Cadence.of(windows.panel.grid, params.window, params.adapt).day)
        start = max(
            start, windows.preparation.fitted_until, *(own.adapted_until or start for own in contenders.values())
        )
        origins = windows.scored_origins(range(start, until))
        return cls.of(windows, origins[windows.has_labels(origins)], params, contenders, RECENT_WINDOWS)

    def unit(self, before: np.ndarray | None = None) -> np.ndarray:
        """Return the unit in which errors compare [series, target]: that of MASE, or NaN if there is none."""
        history = self.windows.training_rows(with_new_series=True)
        history = history if before is None else history.before(before)
        unit = mase_unit(history, best_period(history))
        return np.where(unit > 0, unit, np.nan)


def checked_forecast(contender: Contender, windows: Windows, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
    forecast = np.asarray(contender.predict(windows, origins, targets).forecast, np.float64)
    if forecast.shape != (len(origins), windows.horizon):
        raise ValueError(f"its forecasts have the shape {forecast.shape}, and not (windows, steps)")
    if not np.isfinite(forecast).all():
        raise ValueError("some of its forecasts are blank or infinite")
    return forecast


@contextlib.contextmanager
def left_out(name: str, failures: dict[str, str], *, essential: bool = False) -> Iterator[None]:
    """Note in `failures` why a contender failed, and go on, unless it is `essential`."""
    try:
        yield
    except Exception as error:
        if essential:
            raise
        failures[name] = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".: ")
        log.warning("The contender %s failed, and is left out: %s.", name, failures[name])


def require_any(left: Mapping[str, object], failures: Mapping[str, str]) -> None:
    if not left:
        raise InputError(f"no contender is left. {' '.join(f'{name}: {cause}.' for name, cause in failures.items())}")
