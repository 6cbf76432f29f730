"""Everything that is fitted to the rows before a network sees them."""

from typing import TypeVar

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams, DecomposeParams, Params, ScaleParams
from tkcast.data.clean import Cleaner, fit_cleaner
from tkcast.data.covariates import Encoding, fit_encoding
from tkcast.data.decompose import Decomposition, fit_decomposition
from tkcast.data.grid import TimeGrid
from tkcast.data.panel import Panel
from tkcast.data.scale import Scaler, fit_scaler
from tkcast.stored import Stored

FEWEST_VALUES = 12
S = TypeVar("S", bound=Stored)


class Preparation(Stored):
    columns: DataParams
    grid: TimeGrid
    series: list[str]
    """The order of the per-series statistics below."""
    fitted_until: int
    """The grid position after the last row that was used."""
    cleaner: Cleaner
    decomposition: Decomposition
    scaler: Scaler
    encoding: Encoding

    def for_panel(self, panel: Panel, history_end: np.ndarray, params: Params) -> "Preparation":
        """With statistics for the series of `panel`, in its order.

        Series that were not in the training rows get theirs from their own rows before `history_end`.
        """
        if panel.series == self.series:
            return self
        place = pd.Index(self.series).get_indexer(panel.series)
        new = place < 0
        fences, decomposition, scaler = self.cleaner.fences, self.decomposition, self.scaler
        if new.any():
            own = self._fit_like(panel.reframed(panel.first, history_end).only(new), params)
            place[new] = len(self.series) + np.arange(new.sum())
            fences = fences and own.cleaner.fences and _joined(fences, own.cleaner.fences)
            decomposition, scaler = _joined(decomposition, own.decomposition), _joined(scaler, own.scaler)
        return self.model_copy(
            update={
                "series": panel.series,
                "cleaner": Cleaner(max_gap=self.cleaner.max_gap, fences=fences and _selected(fences, place)),
                "decomposition": _selected(decomposition, place),
                "scaler": _selected(scaler, place),
            }
        )

    def _fit_like(self, history: Panel, params: Params) -> "Preparation":
        cleaner = fit_cleaner(history, params.clean)
        values = cleaner.repair(history).values
        alike = {"moving_average": self.decomposition.moving_average, "box_cox": self.decomposition.powers is not None}
        longest = self.decomposition.profile.shape[1]
        decomposition = fit_decomposition(history, values, params.decompose.model_copy(update=alike), longest)
        scaler = fit_scaler(history, decomposition.components(history, values), params.scale)
        return self.model_copy(update={"cleaner": cleaner, "decomposition": decomposition, "scaler": scaler})


def training_rows(panel: Panel, until: int) -> Panel:
    """The rows before `until`, of the series with enough values there to be scaled by. The others count as new."""
    head = panel.before(until)
    counts = np.bincount(head.series_of_row[~np.isnan(head.targets).all(axis=1)], minlength=len(head.series))
    enough = min(max(2 * next(iter(panel.grid.periods), 0), FEWEST_VALUES), counts.max(initial=0) // 4)
    return head.only(counts >= max(enough, 1))


def decompose_step(training: Panel, cleaner: Cleaner, params: DecomposeParams) -> Decomposition:
    return fit_decomposition(training, cleaner.repair(training).values, params)


def scale_step(training: Panel, cleaner: Cleaner, decomposition: Decomposition, params: ScaleParams) -> Preparation:
    components = decomposition.components(training, cleaner.repair(training).values)
    return Preparation(
        columns=training.columns,
        grid=training.grid,
        series=training.series,
        fitted_until=int(training.observed_span[1].max()),
        cleaner=cleaner,
        decomposition=decomposition,
        scaler=fit_scaler(training, components, params),
        encoding=fit_encoding(training, cleaner.max_gap),
    )


def prepare(training: Panel, params: Params) -> Preparation:
    cleaner = fit_cleaner(training, params.clean)
    return scale_step(training, cleaner, decompose_step(training, cleaner, params.decompose), params.scale)


def _joined(first: S, second: S) -> S:
    arrays = {name: value for name, value in first if isinstance(value, np.ndarray)}
    return first.model_copy(update={name: np.concatenate([a, getattr(second, name)]) for name, a in arrays.items()})


def _selected(state: S, series: np.ndarray) -> S:
    return state.model_copy(update={name: value[series] for name, value in state if isinstance(value, np.ndarray)})
