"""Getting rows ready for a forecast: its origins, and the covariates of the steps after them."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.data.features.covariates import Encoding, filled
from tkcast.data.features.preparation import Preparation
from tkcast.data.model_reading import read_future
from tkcast.data.reading.numbers import is_flag
from tkcast.data.reading.placeholders import is_code
from tkcast.data.reading.raw import Frame, RawTable
from tkcast.data.series.calendar import check_holidays_ahead
from tkcast.data.series.panel import Panel, drop_empty_series
from tkcast.data.series.partitions import latest_rows, with_latest_rows
from tkcast.data.time_grid.grid import DAY
from tkcast.errors import InputError, blaming, listing
from tkcast.forecasting.origins import choose_origins
from tkcast.forecasting.plan import with_plan, without_history
from tkcast.models.fitted import FittedModel

log = logging.getLogger(__name__)

# A blank covariate takes its mean over this many cycles, or at least this many values.
RECENT_CYCLES, FEWEST_RECENT = 3, 12
# In standard deviations of the training values.
FAR = 10


@dataclass(frozen=True)
class ForecastInputs:
    panel: Panel
    origins: np.ndarray
    """The position that each series is forecast from."""
    new: Panel | None = None
    """The series without history that have rows ahead."""
    unplanned: Sequence[str] = ()
    """The series that the future rows leave out."""


def gather_inputs(
    model: FittedModel, history: Panel, future: Frame | None, horizon: int, *, as_changes: bool = False
) -> ForecastInputs:
    """Choose the series to forecast and their origins, and add the covariates of the raw `future` rows.

    Those set the times too, unless they are taken `as_changes` to the history's own rows ahead.
    """
    preparation, params, related = model.preparation, model.params, model.split.related
    panel, empty = drop_empty_series(history)
    window, plan = params.window.model_copy(update={"horizon": horizon}), None
    if future is not None:
        with blaming(_source(future)):
            plan = read_future(future, preparation, panel.grid.time(panel.end.max() - 1), history)
    with blaming(_source(future)) if future is not None else contextlib.nullcontext():
        origins, keep = choose_origins(
            panel, None if as_changes else plan, window, related=related, apart=params.split.related is False
        )
    panel, origins = panel.only(keep), origins[keep]
    new = without_history(history, plan, preparation, int(origins.max()), window.lead)
    placed, strangers = set(new.series if new else ()), set(plan.series if plan and plan.columns.series else ())
    if left := [name for name in empty if name not in placed]:
        log.warning("No forecast for series without a target value: %s.", listing(left))
    if left := sorted(strangers - set(history.series) - placed):
        log.warning("No forecast for series that are only in the future rows: %s.", listing(left))
    whole, start = panel, np.minimum(panel.end, plan.first.min() if plan else origins)
    panel = latest_rows(whole, start, recent_length(panel) + preparation.encoding.max_gap)
    if plan is not None and not (strangers and strangers <= placed):
        with blaming(_source(future)):
            panel = with_plan(panel, plan, preparation, origins + 1, origins + window.lead + 1)
    # A series that ended long ago has no covariates ahead, and nobody has asked for it.
    ended = (origins < origins.max()) & (panel.first + panel.lengths <= origins + window.gap + 1)
    if preparation.encoding.names("known") and ended.any():
        log.warning("No forecast for series that ended early: %s.", listing(panel.only(ended).series))
        panel, origins = panel.only(~ended), origins[~ended]
    panel = with_known_filled(panel, preparation.encoding, origins + window.gap + 1, origins + window.lead + 1)[0]
    panel = carried_past(panel, origins + window.lead + 1, origins + params.window.lead + 1)
    check_holidays_ahead(panel, origins + window.gap + 1, origins + window.lead + 1)
    note_unknowns(panel := with_latest_rows(whole, panel), preparation)
    return ForecastInputs(panel, origins, new, sorted(set(panel.series) - strangers) if strangers else ())


def with_future(panel: Panel, rows: Frame, preparation: Preparation, ahead: range) -> Panel:
    """Add the known covariates of raw `rows`, for a forecast that reads the positions `ahead`."""
    with blaming(_source(rows)):
        plan = read_future(rows, preparation, panel.grid.time(ahead.start - 1), panel)
        return with_plan(panel, plan, preparation, panel.end, np.full(len(panel.series), ahead.stop))


def carried_past(panel: Panel, wanted: int | np.ndarray, stop: int | np.ndarray) -> Panel:
    """Carry the known covariates on past the steps wanted, where the model's window is longer than those."""
    if np.all(np.less_equal(stop, wanted)):
        return panel
    panel = panel.reframed(panel.first, np.maximum(panel.first + panel.lengths, stop))
    carried = panel.values[panel.columns.known].groupby(panel.series_of_row).ffill()
    beyond = panel.positions >= np.broadcast_to(wanted, len(panel.series))[panel.series_of_row]
    return replace(panel, values=panel.values.fillna(carried[beyond]))


def with_known_filled(
    panel: Panel, encoding: Encoding, start: np.ndarray, stop: np.ndarray, essential: range | None = None
) -> tuple[Panel, np.ndarray]:
    """Make do where a known covariate is blank in each series' steps from `start` to `stop`. Also return those rows.

    Raises InputError if no series has rows for all its steps, or if a column that should have values has none in
    them, or in the `essential` positions.
    """
    last_row = panel.first + panel.lengths - 1
    panel = panel.reframed(panel.first, np.maximum(last_row + 1, stop))
    owner, positions, values = panel.series_of_row, panel.positions, {}
    needed, lacking = (positions >= start[owner]) & (positions < stop[owner]), np.zeros(len(owner), bool)
    judged = needed if essential is None else (positions >= essential.start) & (positions < essential.stop)
    rowless = needed & (positions > last_row[owner])
    for covariate in (covariate for covariate in encoding.covariates if covariate.role == "known"):
        given = panel.values[covariate.name]
        if covariate.categories is None:
            # A plan may be too short to show by itself that 999 is no price.
            given = given.mask(is_code(given.to_numpy()) & ((given - covariate.mean).abs() > FAR * covariate.spread))
            panel = replace(panel, values=panel.values.assign(**{covariate.name: given}))
        if panel.grid.events and covariate.is_flag and is_flag(given):
            # As a table of sales has rows only for sales, its plan may have rows only for promotions.
            given = given.mask(needed & given.isna(), round(covariate.mean))
            panel = replace(panel, values=panel.values.assign(**{covariate.name: given}))
        column = filled(panel, covariate.name, encoding.max_gap)
        missing = needed & column.isna().to_numpy()
        # Within a day, a feed may be coarser than the data.
        if panel.grid.step >= DAY and (bridged := needed & given.isna().to_numpy() & ~missing).any():
            where = panel.grid.label(positions[bridged].min())
            log.warning("Known column %r has no value for %s, which is interpolated.", covariate.name, where)
        if (last_row + 1 < stop).all() or (missing[judged].all() and not covariate.may_be_blank):
            row = int((rowless if (last_row + 1 < stop).all() else missing & judged).argmax())
            where = f" in series {panel.series[owner[row]]!r}" if panel.columns.series else ""
            raise InputError(
                f"known column {covariate.name!r} has no value for {panel.grid.label(positions[row])}{where}, "
                f"and the forecast needs it through {panel.grid.label(stop[owner[row]] - 1)}. Give those rows "
                "with --future FILE, or add them to the data with the target left empty."
            )
        if covariate.categories is not None and covariate.may_be_blank:
            missing = rowless  # blank is one of this column's values
        if missing.any():
            lacking |= missing & (not covariate.may_be_blank)
            log.warning(
                "Known column %r has no value for %d of the steps ahead, first at %s%s. They are forecast without it.",
                covariate.name,
                missing.sum(),
                panel.grid.label(positions[missing].min()),
                f", in series {listing(np.take(panel.series, np.unique(owner[missing])))}" * bool(panel.columns.series),
            )
            if covariate.categories is None and not covariate.may_be_blank:
                values[covariate.name] = panel.values[covariate.name].mask(missing, _usual(panel, column))
    return replace(panel, values=panel.values.assign(**values)), lacking


def note_unknowns(panel: Panel, preparation: Preparation) -> None:
    """Name the series and the categories that the model was not fitted on."""
    if (new := ~pd.Index(panel.series).isin(preparation.series)).any():
        names, known = listing(panel.only(new).series), listing(preparation.series, 3)
        log.warning("Series %s are new to the model, which knows %s. Their own rows scale them.", names, known)
    for covariate in preparation.encoding.covariates:
        if covariate.categories is not None:
            # The model has met its own series' static values, though it may have learned only the commoner ones.
            column = panel.first_values(covariate.name) if covariate.role == "static" else panel.values[covariate.name]
            met = {*covariate.categories, *preparation.static.get(covariate.name, {}).values()}
            if unseen := [own for own in column.dropna().unique() if own not in met]:
                log.warning(
                    "Column %r has values unseen in training, read as blank: %s.", covariate.name, listing(unseen)
                )


def _source(rows: Frame) -> str:
    return RawTable.of(rows).source or "the future rows"


def recent_length(panel: Panel) -> int:
    return max(RECENT_CYCLES * next(iter(panel.grid.periods), 1), FEWEST_RECENT)


def _usual(panel: Panel, column: pd.Series) -> pd.Series:
    """Give each row the mean of its series' latest values."""
    latest = column.dropna().groupby(panel.series_of_row[column.notna()]).tail(recent_length(panel))
    return latest.groupby(panel.series_of_row[latest.index]).mean().reindex(panel.series_of_row).set_axis(column.index)
