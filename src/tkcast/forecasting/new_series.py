"""Forecasts of series that have no history, such as a new item, from their peers.

Their ids and static columns give their level. The most alike series give their shape, under their own known covariates.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.data.features.past import nan_mean
from tkcast.data.features.windows import reach_of
from tkcast.data.reading.packing import plain_text
from tkcast.data.series.groups import MOST_CODES, attributes
from tkcast.data.series.panel import Panel
from tkcast.forecasting.ahead import forecast_ahead
from tkcast.forecasting.future import ForecastInputs
from tkcast.forecasting.tables import BAND
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import TAIL

PEERS, NEW_AT_ONCE = 8, 64
# A column of amounts is cut into this many classes.
CLASSES = 5
# A group's effect is drawn towards 0 as if by one of these many series. Cross-validation chooses.
PENALTIES, FOLDS, ROUNDS = (0.3, 2, 10, 50, 250), 5, 6
# Beside the peers' errors of level, one more of this size is imagined to either side, in units of their spread or log.
ASSUMED_ERROR = 0.7


def forecast_new(model: FittedModel, ready: ForecastInputs, others: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Forecast `ready.new` as a banded table, given that of the `others`."""
    assert ready.new is not None
    new, targets = ready.new, ready.panel.columns.target
    is_live = ready.origins == ready.origins.max()
    peers, shape = ready.panel.only(is_live), (-1, len(targets), horizon)
    mean, width = (
        own.to_numpy().reshape(shape)[is_live] for own in (others["forecast"] + others["lift"], others["above"])
    )
    # Closed steps say nothing of a level, and nor does a series that has stopped.
    levels = nan_mean(np.where((width > 0) | (mean != 0), mean, np.nan))
    codes = _classes(pd.concat([attributes(peers), attributes(new)], ignore_index=True))
    old, codes = codes[: len(peers.series)], codes[len(peers.series) :]
    fitted = [_Levels.of(old, codes, own) for own in levels.T]
    # The columns that matter most to the first target's level count most. Ties go to the nearest level.
    weights, chosen = fitted[0].importance, []
    apart = np.nan_to_num(np.abs(fitted[0].of_peers - fitted[0].of_new[:, None]), nan=np.inf)
    for own, distance in zip(codes, apart, strict=True):
        order = np.lexsort((distance, -(((old == own) & (own >= 0)) @ weights), np.isinf(distance)))
        chosen.append(order[: int(np.clip(np.isfinite(distance).sum(), 1, PEERS))])
    tables = []
    for start in range(0, len(chosen), NEW_AT_ONCE):
        places = np.arange(start, min(start + NEW_AT_ONCE, len(chosen)))
        picked, part = np.array(chosen)[places], new.only(np.isin(np.arange(len(chosen)), places))
        table = _as_peers(model, peers, picked, part, int(ready.origins.max()), horizon)
        band = {name: table[name].to_numpy().reshape(*picked.shape, *shape[1:]) for name in BAND}
        each = [
            own.applied({name: values[:, :, target] for name, values in band.items()}, picked, places)
            for target, own in enumerate(fitted)
        ]
        rows = table.iloc[np.arange(len(table)).reshape(*picked.shape, -1)[:, 0].ravel()]
        rows = rows.assign(
            series=np.repeat(part.series, len(targets) * horizon),
            **{name: np.stack([own[name] for own in each], 1).ravel() for name in each[0]},
        )
        tables.append(_from_launch(rows, part, model))
    return pd.concat(tables, ignore_index=True)


def _from_launch(rows: pd.DataFrame, new: Panel, model: FittedModel) -> pd.DataFrame:
    """Sell nothing before a series' first row."""
    launch = new.first[pd.Index(new.series).get_indexer(rows["series"])]
    early = (new.grid.positions(pd.DatetimeIndex(rows["time"])) < launch) & rows["target"].isin(
        model.preparation.summed
    )
    return rows.assign(**{name: rows[name].mask(early, 0) for name in BAND})


def _as_peers(
    model: FittedModel, peers: Panel, picked: np.ndarray, new: Panel, origin: int, horizon: int
) -> pd.DataFrame:
    """Forecast the `picked` peers [new, peer], each with the known covariates of the new series that it stands for."""
    window = model.params.window
    lead, reach = window.gap + max(horizon, window.horizon), reach_of(model.preparation, window)
    copies = peers.slices(peers.rows(picked.ravel(), np.array(origin)), min(reach, int(peers.lengths.max())), lead)
    ahead = new.reframed(*(np.full(len(new.series), origin + 1 + steps) for steps in (0, lead)))
    given = ahead.values.iloc[np.arange(len(ahead.values)).reshape(-1, lead).repeat(picked.shape[1], 0).ravel()]
    values, rows = plain_text(copies.values).copy(), np.flatnonzero(copies.positions > origin)
    for name in peers.columns.known:
        column, own = given[name].set_axis(rows), values.loc[rows, name]
        if column.dtype == "float64" and peers.values[name].nunique() > MOST_CODES:
            # A new item's price is no change of price for its peer.
            column = column + (own - column).groupby(rows // copies.lengths[0]).transform("median")
        values.loc[rows, name] = column.fillna(own)
    inputs = ForecastInputs(replace(copies, values=values), np.full(picked.size, origin))
    return forecast_ahead(model, inputs, horizon, stand_ins=True)


def _classes(found: pd.DataFrame) -> np.ndarray:
    """Code each attribute [series, attribute], with -1 for a blank."""
    columns = (
        pd.qcut(own, CLASSES, duplicates="drop") if own.dtype == "float64" and own.nunique() > MOST_CODES else own
        for _, own in found.items()
    )
    return np.column_stack([pd.factorize(own)[0] for own in columns])


@dataclass(frozen=True)
class _Levels:
    """One target's levels: their logarithms, if none is negative."""

    is_log: bool
    of_peers: np.ndarray
    of_new: np.ndarray
    errors: np.ndarray
    """Of the peers' levels, when each is hidden."""
    importance: np.ndarray

    @classmethod
    def of(cls, old: np.ndarray, new: np.ndarray, levels: np.ndarray) -> "_Levels":
        is_log = bool((levels > 0).any() and not (levels < 0).any())
        levels = np.log(np.where(levels > 0, levels, np.nan)) if is_log else np.nan_to_num(levels)
        codes, values = old[~np.isnan(levels)], levels[~np.isnan(levels)]
        fold, tried = np.random.default_rng(0).permutation(len(values)) % FOLDS, []
        for penalty in PENALTIES:
            errors = np.zeros(len(values))
            for hidden in (fold == number for number in np.unique(fold) if len(values) > 1):
                expected = _effects(codes[~hidden], values[~hidden], codes[hidden], penalty).sum(1)
                errors[hidden] = values[hidden] - expected
            tried.append((np.square(errors).sum(), -penalty, errors))
        _, penalty, errors = min(tried, key=lambda own: own[:2])
        assumed = ASSUMED_ERROR * (1 if is_log else values.std() or np.abs(values).mean())
        importance = _effects(codes, values, codes, -penalty)[:, 1:].std(0)
        of_new = _effects(codes, values, new, -penalty).sum(1)
        return cls(is_log, levels, of_new, np.append(errors, [-assumed, assumed]), importance + 1e-9)

    def applied(self, band: dict[str, np.ndarray], picked: np.ndarray, places: np.ndarray) -> dict[str, np.ndarray]:
        """Average the peers' bands [new, peer, step] at the new level, and add the doubt about that level."""
        apart = np.nan_to_num(self.of_new[places, None] - self.of_peers[picked])[..., None]
        scale, shift = (np.exp(apart), 0) if self.is_log else (1, apart)
        median, lift = (scale * band["forecast"] + shift).mean(1), (scale * band["lift"]).mean(1)
        below, above = ((scale * band[side]).mean(1) for side in ("below", "above"))
        low, high = np.quantile(self.errors, [TAIL, 1 - TAIL])
        if self.is_log:
            mean = median + lift
            lift, low, high = mean * np.exp(self.errors).mean() - median, mean * np.expm1(low), mean * np.expm1(high)
        below, above = np.hypot(below, low), np.hypot(above, high)
        lasting = (low**2 + high**2) / np.maximum(below**2 + above**2, 1e-300)
        floor = np.where(band["floor"].min(1) >= 0, 0, -np.inf)
        return {"forecast": median, "below": below, "above": above, "lift": lift, "floor": floor, "lasting": lasting}


def _effects(codes: np.ndarray, values: np.ndarray, wanted: np.ndarray, penalty: float) -> np.ndarray:
    """Fit an effect to each class by ridge, and return those of the `wanted` series, after the overall mean."""
    size = max(codes.max(), wanted.max()) + 2
    effects, left = np.zeros((codes.shape[1], size)), values - values.mean()
    for _ in range(ROUNDS):
        for column, own in enumerate(codes.T + 1):
            left += effects[column, own]
            effects[column] = np.bincount(own, left, size) / (np.bincount(own, minlength=size) + penalty)
            left -= effects[column, own]
    return np.column_stack([np.full(len(wanted), values.mean()), effects[np.arange(len(effects)), wanted + 1]])
