"""The covariates that a forecast needs for the steps after its origin."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.data.covariates import Encoding, filled
from tkcast.data.new_rows import read_future, with_targets
from tkcast.data.panel import Panel
from tkcast.data.preparation import Preparation
from tkcast.errors import InputError, blaming, listing

log = logging.getLogger(__name__)


def ready_to_forecast(
    history: Panel, preparation: Preparation, future: pd.DataFrame | None, gap: int, horizon: int
) -> Panel:
    """The series that can be forecast from their last values, with the covariates of the raw `future` rows."""
    panel, empty = with_targets(history)
    if empty:
        log.warning("No forecast for series without a target value: %s.", listing(empty))
    if future is not None:
        end = int(panel.observed_span[1].max())
        panel = with_future(panel, future, preparation, range(end, end + gap + horizon))
    panel = forecastable(panel, preparation, gap, gap + horizon)
    note_new_categories(panel, preparation.encoding)
    return panel


def with_future(panel: Panel, rows: pd.DataFrame, preparation: Preparation, ahead: range) -> Panel:
    """Add the known covariates of raw `rows`, for a forecast that reads the positions `ahead`."""
    with blaming(rows.attrs.get("source", "the future rows")):
        future = read_future(rows, preparation, panel.grid.time(ahead.start - 1))
        # Rows far beyond, as of a mistyped year, would pad every series out to them.
        future = future.before(ahead.stop + preparation.encoding.max_gap)
        merged = _laid_over(panel, future)
        ours = np.isin(future.series, panel.series)[future.series_of_row] | (future.columns.series is None)
        useful = future.values[future.columns.known][ours & (future.positions >= panel.observed_span[1].min())]
        # Where the history has values of its own for those steps, nothing else would show that these went unused.
        if (known := panel.columns.known) and useful.empty:
            raise InputError(
                f"has no value of {listing(known)} from {panel.grid.time(ahead.start)} to "
                f"{panel.grid.time(ahead.stop - 1)}, in any series that is forecast. Check its names and times."
            )
    return merged


def _laid_over(panel: Panel, future: Panel) -> Panel:
    """The values of `future` win, but a blank never erases one."""
    place = pd.Index(future.series).get_indexer(panel.series) if future.columns.series else np.zeros_like(panel.first)
    end = panel.first + panel.lengths
    future_end = np.where((place >= 0) & (future.lengths[place] > 0), (future.first + future.lengths)[place], end)
    absent = [name for name in panel.columns.known if name not in future.columns.known]
    if absent and (end <= panel.observed_span[1]).all():
        raise InputError(f"no column {listing(absent)}, which the model needs for the steps ahead. Add it.")
    panel = panel.reframed(panel.first, np.maximum(end, future_end))
    owner = place[panel.series_of_row]
    age = panel.positions - future.first[owner]
    source = np.where((owner >= 0) & (age >= 0) & (age < future.lengths[owner]), future.starts[owner] + age, -1)
    values = panel.values.copy()
    for name in future.columns.known:
        values[name] = future.values[name].reindex(source).reset_index(drop=True).fillna(values[name])
    return replace(panel, values=values)


def forecastable(panel: Panel, preparation: Preparation, gap: int, lead: int) -> Panel:
    """Refuse steps for which a known covariate has no value. A new or ended series is only named and left out."""
    encoding, new = preparation.encoding, ~np.isin(panel.series, preparation.series)
    origin, last_row = panel.observed_span[1] - 1, panel.first + panel.lengths - 1
    padded = panel.reframed(panel.first, np.maximum(last_row, origin + lead) + 1)
    owner, positions = padded.series_of_row, padded.positions
    needed = (positions - origin[owner] > gap) & (positions - origin[owner] <= lead)
    optional, keep = (origin < origin.max()) | (new & ~new.all()), np.ones(len(origin), bool)
    for covariate in (covariate for covariate in encoding.covariates if covariate.role == "known"):
        missing = needed & filled(padded, covariate.name, encoding.max_gap).isna().to_numpy()
        if covariate.categories is not None and covariate.has_gaps:
            # Blank is one of this column's values, so only a row that is not there at all is missing.
            missing = needed & (positions > last_row[owner])
        keep[owner[missing]] = False
        if (at_fault := missing & (~optional[owner] | ~keep.any())).any():
            row = int(at_fault.argmax())
            where = f" in series {panel.series[owner[row]]!r}" if panel.columns.series else ""
            raise InputError(
                f"known column {covariate.name!r} has no value for {panel.grid.time(positions[row])}{where}, "
                f"and the forecast needs it through {panel.grid.time(origin[owner[row]] + lead)}. Give those rows "
                "with --future FILE, or add them to the data with the target left empty."
            )
    for kind, dropped in (("ended early", ~keep & ~new), ("are new and lack future covariates", ~keep & new)):
        if dropped.any():
            log.warning("No forecast for series that %s: %s.", kind, listing(panel.only(dropped).series))
    if (new & keep).any():
        names, known = listing(panel.only(new & keep).series), listing(preparation.series, 3)
        log.warning("Series %s are new to the model, which knows %s. Their own rows scale them.", names, known)
    return panel.only(keep)


def note_new_categories(panel: Panel, encoding: Encoding) -> None:
    for covariate in encoding.covariates:
        if covariate.categories is not None:
            column = panel.values[covariate.name].dropna()
            if len(new := column[~column.isin(covariate.categories)].unique()):
                log.warning(
                    "Column %r has values unseen in training, read as blank: %s.",
                    covariate.name,
                    listing(new),
                )
