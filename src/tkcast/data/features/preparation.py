"""Everything that is fitted to the rows before a network sees them."""

from typing import TypeVar

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams, DecomposeParams, Params, ScaleParams
from tkcast.data.features.covariates import Encoding, fit_encoding
from tkcast.data.features.decompose import Decomposition, fit_decomposition
from tkcast.data.features.scale import Scaler, fit_scaler
from tkcast.data.quality.clean import Cleaner, fit_cleaner
from tkcast.data.quality.faults import Faults
from tkcast.data.quality.norms import Norms, fit_norms
from tkcast.data.quality.outliers import Fences
from tkcast.data.reading.ids import Spelling, split_ids
from tkcast.data.series.counts import summed_targets, whole_targets
from tkcast.data.series.groups import attributes
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import TimeGrid
from tkcast.stored import Stored

BY_SERIES = (Cleaner, Fences, Norms, Decomposition, Scaler)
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
    summed: list[str] = []
    """The targets that are counts or sums of sales."""
    whole: list[str] = []
    """The targets whose values are whole numbers."""
    static: dict[str, dict[str, float | str]] = {}
    """By column and series, for later rows that lack the column."""
    spellings: dict[str, Spelling] = {}

    def remembering(self, panel: Panel) -> "Preparation":
        """Return a copy that knows the static values of the panel's series, and how the user spells them."""
        found = attributes(panel).set_axis(panel.series)
        static = {name: found[name].dropna().to_dict() for name in self.encoding.names("static")}
        return self.model_copy(update={"static": static, "spellings": dict(panel.spellings)})

    def static_of(self, series: pd.Series) -> pd.DataFrame:
        """Return the remembered static values of those series. A new one takes what follows from one of its ids."""
        if not self.static:
            return pd.DataFrame()
        place, distinct = pd.factorize(series, use_na_sentinel=False)
        names, found = pd.Index(distinct, dtype="str"), {}
        for name, values in self.static.items():
            known = pd.Series(values)
            own = known.reindex(names)
            if (is_new := own.isna() & ~names.isin(self.series)).any():
                old, new = (split_ids(list(index), self.columns.ids).set_axis(index) for index in (known.index, names))
                for column in self.columns.ids:
                    groups = known.groupby(old[column])
                    if groups.nunique().max() == 1:
                        own = own.fillna(groups.first().reindex(new[column]).set_axis(names)[is_new])
            found[name] = own.take(place).set_axis(series.index)
        return pd.DataFrame(found)

    def for_panel(self, panel: Panel, history_end: np.ndarray, params: Params) -> "Preparation":
        """Return the preparation with statistics for the series of `panel`, in its order.

        Series that were not in the training rows get theirs from their own rows before `history_end`.
        """
        own = self if panel.series == self.series else self._for_series(panel, history_end, params)
        if params.clean.faults and own.cleaner.norms is None:
            # A model of format 1 has none, and takes them from the rows at hand that it could have been fitted on.
            enough = panel.start + (params.window.lookback or 0)
            norms = fit_norms(panel.before(np.where(enough <= self.fitted_until, self.fitted_until, history_end)))
            return own.model_copy(update={"cleaner": own.cleaner.model_copy(update={"norms": norms})})
        return own

    def faults(self, panel: Panel, params: Params) -> Faults:
        return self.for_panel(panel, panel.end, params).cleaner.faults(panel)

    def _for_series(self, panel: Panel, history_end: np.ndarray, params: Params) -> "Preparation":
        place = pd.Index(self.series).get_indexer(panel.series)
        new, whole = place < 0, self
        if new.any():
            own = self._fit_like(panel.reframed(panel.first, history_end).only(new), params)
            place[new] = len(self.series) + np.arange(new.sum())
            whole = _joined(self, own)
        return _selected(whole, place).model_copy(update={"series": panel.series})

    def _fit_like(self, history: Panel, params: Params) -> "Preparation":
        cleaner = fit_cleaner(history, params.clean)
        history, values = cleaner.trusted(history), cleaner.repair(history).values
        alike = {"moving_average": self.decomposition.moving_average, "box_cox": self.decomposition.powers is not None}
        longest = self.decomposition.profile.shape[1]
        decomposition = fit_decomposition(history, values, params.decompose.model_copy(update=alike), longest)
        if (peaks := self.decomposition.peaks) is None or decomposition.peaks is None:
            none = None if peaks is None else np.zeros((len(history.series), *peaks.shape[1:]))
            decomposition = decomposition.model_copy(update={"peaks": none})
        scaler = fit_scaler(history, decomposition.components(history, values), params.scale)
        return self.model_copy(update={"cleaner": cleaner, "decomposition": decomposition, "scaler": scaler})


def decompose_step(training: Panel, cleaner: Cleaner, params: DecomposeParams) -> Decomposition:
    """Fit the decomposition to the repaired training rows."""
    return fit_decomposition(training, cleaner.repair(training).values, params)


def scale_step(training: Panel, cleaner: Cleaner, decomposition: Decomposition, params: ScaleParams) -> Preparation:
    """Fit the scaler and the covariates' encoding, and assemble the whole preparation."""
    components, trusted = decomposition.components(training, cleaner.repair(training).values), cleaner.trusted(training)
    return Preparation(
        columns=training.columns,
        grid=training.grid,
        series=training.series,
        fitted_until=int(training.end.max()),
        cleaner=cleaner,
        decomposition=decomposition,
        scaler=fit_scaler(trusted, components, params),
        encoding=fit_encoding(trusted, cleaner.max_gap),
        summed=summed_targets(trusted),
        whole=whole_targets(trusted),
    )


def prepare(training: Panel, params: Params) -> Preparation:
    """Fit the cleaner, decomposition, scaler and encoding to the training rows."""
    cleaner = fit_cleaner(training, params.clean)
    return scale_step(training, cleaner, decompose_step(training, cleaner, params.decompose), params.scale)


def _joined(first: S, second: S) -> S:
    """Concatenate the per-series arrays of both, at any depth."""
    arrays = {name: np.concatenate([a, getattr(second, name)]) for name, a in first if isinstance(a, np.ndarray)}
    parts = {name: _joined(part, getattr(second, name)) for name, part in first if isinstance(part, BY_SERIES)}
    return first.model_copy(update=arrays | parts)


def _selected(state: S, series: np.ndarray) -> S:
    arrays = {name: value[series] for name, value in state if isinstance(value, np.ndarray)}
    parts = {name: _selected(part, series) for name, part in state if isinstance(part, BY_SERIES)}
    return state.model_copy(update=arrays | parts)
