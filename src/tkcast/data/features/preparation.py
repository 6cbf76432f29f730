"""Everything that is fitted to the rows before a network sees them."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import TypeVar

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams, Params
from tkcast.data.features.covariates import Encoding
from tkcast.data.features.decompose import Decomposition, fit_decomposition
from tkcast.data.features.scale import Scaler, fit_scaler
from tkcast.data.quality.clean import Cleaner, fit_cleaner
from tkcast.data.quality.faults import Faults
from tkcast.data.quality.norms import Norms, fit_norms
from tkcast.data.quality.outliers import Fences
from tkcast.data.reading.ids import Spelling, split_ids
from tkcast.data.reading.packing import cells_of, codes_of
from tkcast.data.series.groups import attributes
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import partitions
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

    def static_of(self, series: pd.Series, columns: Collection[str]) -> pd.DataFrame:
        """Return the remembered static values of those series. A new one takes what follows from one of its ids."""
        if not (wanted := {name: values for name, values in self.static.items() if name in columns}):
            return pd.DataFrame()
        place, distinct = codes_of(series)
        names, found = pd.Index(distinct, dtype="str"), {}
        for name, values in wanted.items():
            known = pd.Series(values)
            own = known.reindex(names)
            if (is_new := own.isna() & ~names.isin(self.series)).any():
                old, new = (split_ids(list(index), self.columns.ids).set_axis(index) for index in (known.index, names))
                for column in self.columns.ids:
                    groups = known.groupby(old[column])
                    if groups.nunique().max() == 1:
                        own = own.fillna(groups.first().reindex(new[column]).set_axis(names)[is_new])
            found[name] = pd.Series(cells_of(own.array, place), series.index, copy=False)
        return pd.DataFrame(found, copy=False)

    def among(self, series: Collection[str]) -> "Preparation":
        """Return the preparation of just those of its series that are named."""
        if (keep := pd.Index(self.series).isin(series)).all() or not keep.any():
            return self
        names = list(compress(self.series, keep))
        static = {column: {n: own[n] for n in names if n in own} for column, own in self.static.items()}
        return selected(self, np.flatnonzero(keep)).model_copy(update={"series": names, "static": static})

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
        return Faults.joined([self.for_panel(own, own.end, params).cleaner.faults(own) for _, own in partitions(panel)])

    def _for_series(self, panel: Panel, history_end: np.ndarray, params: Params) -> "Preparation":
        place = pd.Index(self.series).get_indexer(panel.series)
        new, whole = place < 0, self
        if new.any():
            own = self._fit_like(panel.reframed(panel.first, history_end).only(new), params)
            place[new] = len(self.series) + np.arange(new.sum())
            whole = joined([self, own])
        return selected(whole, place).model_copy(update={"series": panel.series})

    def _fit_like(self, history: Panel, params: Params) -> "Preparation":
        cleaner = fit_cleaner(history, params.clean)
        history, values = cleaner.trusted(history), cleaner.repair(history).values
        alike = {"moving_average": self.decomposition.moving_average, "box_cox": self.decomposition.powers is not None}
        longest = self.decomposition.profile.shape[1]
        decomposition = fit_decomposition(history, values, params.decompose.model_copy(update=alike), longest)
        if self.decomposition.peaks is None:
            decomposition = decomposition.model_copy(update={"peaks": None})
        scaler = fit_scaler(history, decomposition.components(history, values), params.scale)
        return self.model_copy(update={"cleaner": cleaner, "decomposition": decomposition, "scaler": scaler})


def joined(states: Sequence[S]) -> S:
    """Concatenate the states' per-series arrays, at any depth. One that some lack, as yearly peaks, is 0 for those."""
    first, found = states[0], dict[str, object]()
    for name, value in first if len(states) > 1 else ():
        each = [getattr(state, name) for state in states]
        if isinstance(value, BY_SERIES):
            found[name] = joined(each)
        elif (given := next((own for own in each if isinstance(own, np.ndarray)), None)) is not None:
            none = (np.zeros((_count(state), *given.shape[1:])) for state in states)
            found[name] = np.concatenate([zeros if own is None else own for own, zeros in zip(each, none, strict=True)])
    return first.model_copy(update=found)


def _count(state: Stored) -> int:
    return next(len(value) for _, value in state if isinstance(value, np.ndarray))


def selected(state: S, series: np.ndarray | slice) -> S:
    """Keep those places of each per-series array, at any depth."""
    arrays = {name: value[series] for name, value in state if isinstance(value, np.ndarray)}
    parts = {name: selected(part, series) for name, part in state if isinstance(part, BY_SERIES)}
    return state.model_copy(update=arrays | parts)
