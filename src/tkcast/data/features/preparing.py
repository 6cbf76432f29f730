"""Fitting a preparation, step by step: each series' own statistics by partitions, and the rest to a sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pandas as pd

from tkcast.config.params import CleanParams, DecomposeParams, Params, ScaleParams
from tkcast.data.features.covariates import fit_encoding
from tkcast.data.features.decompose import FEWEST_CYCLES, Decomposition, default_moving_average, fit_decomposition
from tkcast.data.features.preparation import Preparation, joined, selected
from tkcast.data.features.scale import Scaler, fit_scaler
from tkcast.data.quality.clean import Cleaner, Repairs, fit_cleaner
from tkcast.data.series.counts import summed_targets, whole_targets
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import is_partitioned, partitions, sampled
from tkcast.data.series.split import training_rows
from tkcast.spreading import spread
from tkcast.stored import Stored

R = TypeVar("R")


@dataclass(frozen=True)
class Training:
    """A panel's rows before a position, which are never all held at once."""

    panel: Panel
    until: np.ndarray | int

    @cached_property
    def sample(self) -> Panel:
        sample = sampled(self.panel)
        return training_rows(sample, self._ends[pd.Index(self.panel.series).isin(sample.series)])

    def each(self, step: Callable[..., R], *fitted: Stored) -> list[R]:
        """Apply a step to each partition, with its own share of what is `fitted` already."""
        return list(spread(step, self._jobs(fitted)))

    def _jobs(self, fitted: tuple[Stored, ...]) -> Iterator[tuple]:
        if not is_partitioned(self.panel):
            yield self.sample, *fitted
            return
        done = 0
        for place, partition in partitions(self.panel):
            if (rows := training_rows(partition, self._ends[place])).series:
                own = slice(done, done := done + len(rows.series))
                yield rows, *(selected(state, own) for state in fitted)

    @property
    def _ends(self) -> np.ndarray:
        return np.broadcast_to(self.until, len(self.panel.series))


@dataclass(frozen=True)
class _Scaled:
    series: list[str]
    end: int
    scaler: Scaler
    whole: list[str]


def clean_step(training: Training, params: CleanParams) -> Cleaner:
    return _joined_cleaners(training.each(partial(fit_cleaner, params=params)))


def decompose_step(training: Training, cleaner: Cleaner, params: DecomposeParams) -> Decomposition:
    """Fit the decomposition to the repaired training rows."""
    return joined(training.each(partial(_decomposed, **_shape(training, params)), cleaner))


def scale_step(training: Training, cleaner: Cleaner, decomposition: Decomposition, params: ScaleParams) -> Preparation:
    """Fit the scaler and the covariates' encoding, and assemble the whole preparation."""
    scaled = training.each(partial(_scaled, params=params), cleaner, decomposition)
    return _assembled(training, cleaner, decomposition, scaled)


def prepare(training: Training, params: Params) -> Preparation:
    """Take all three steps, in one pass over the rows."""
    cleaners, decompositions, scaled = zip(
        *training.each(partial(_prepared, params=params, shape=_shape(training, params.decompose))), strict=True
    )
    return _assembled(training, _joined_cleaners(list(cleaners)), joined(decompositions), list(scaled))


def _prepared(rows: Panel, params: Params, shape: dict) -> tuple[Cleaner, Decomposition, _Scaled]:
    cleaner = fit_cleaner(rows, params.clean)
    decomposition = fit_decomposition(rows, (repairs := cleaner.repair(rows)).values, **shape)
    return cleaner, decomposition, _scaled(rows, cleaner, decomposition, params.scale, repairs)


def _shape(training: Training, params: DecomposeParams) -> dict:
    """Settle what the decompositions of all partitions must have in common."""
    sample = training.sample
    alike = params.model_copy(update={"moving_average": params.moving_average or default_moving_average(sample)})
    return {"params": alike, "longest": max(int(sample.lengths.max()) // FEWEST_CYCLES, 1)}


def _decomposed(rows: Panel, cleaner: Cleaner, params: DecomposeParams, longest: int) -> Decomposition:
    return fit_decomposition(rows, cleaner.repair(rows).values, params, longest)


def _scaled(
    rows: Panel, cleaner: Cleaner, decomposition: Decomposition, params: ScaleParams, repairs: Repairs | None = None
) -> _Scaled:
    repairs = repairs or cleaner.repair(rows)
    trusted = rows.without(repairs.faults.untrusted)
    scaler = fit_scaler(trusted, decomposition.components(rows, repairs.values), params)
    return _Scaled(rows.series, int(rows.end.max()), scaler, whole_targets(trusted))


def _joined_cleaners(cleaners: list[Cleaner]) -> Cleaner:
    ends = [own.hindsight for own in cleaners if own.hindsight is not None]
    return joined(cleaners).model_copy(update={"hindsight": max(ends, default=None)})


def _assembled(
    training: Training, cleaner: Cleaner, decomposition: Decomposition, scaled: list[_Scaled]
) -> Preparation:
    series, sample = [name for own in scaled for name in own.series], training.sample
    sample = sample.only((place := pd.Index(series).get_indexer(sample.series)) >= 0)
    trusted = selected(cleaner, place[place >= 0]).trusted(sample)
    return Preparation(
        columns=sample.columns,
        grid=sample.grid,
        series=series,
        fitted_until=max(own.end for own in scaled),
        cleaner=cleaner,
        decomposition=decomposition,
        scaler=joined([own.scaler for own in scaled]),
        encoding=fit_encoding(trusted, cleaner.max_gap),
        summed=summed_targets(trusted),
        whole=[name for name in sample.columns.target if all(name in own.whole for own in scaled)],
    )
