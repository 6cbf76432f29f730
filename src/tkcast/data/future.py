"""The covariates that a forecast needs for the steps after its origin."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.data.covariates import Encoding, filled
from tkcast.data.panel import Panel
from tkcast.errors import InputError, listing

log = logging.getLogger(__name__)


def with_future(panel: Panel, future: Panel) -> Panel:
    """Add the known covariates of `future`. Its values win, but a blank never erases one."""
    place = pd.Index(future.series).get_indexer(panel.series)
    end = panel.first + panel.lengths
    future_end = np.where(place >= 0, (future.first + future.lengths)[place], end)
    panel = panel.reframed(panel.first, np.maximum(end, future_end))
    owner = place[panel.series_of_row]
    age = panel.positions - future.first[owner]
    source = np.where((owner >= 0) & (age >= 0) & (age < future.lengths[owner]), future.starts[owner] + age, -1)
    values = panel.values.copy()
    for name in future.columns.known:
        values[name] = future.values[name].reindex(source).reset_index(drop=True).fillna(values[name])
    return replace(panel, values=values)


def check_future(panel: Panel, encoding: Encoding, gap: int, lead: int) -> None:
    """Refuse to forecast steps for which a known covariate has no value."""
    origin, last_row = panel.observed_span[1] - 1, panel.first + panel.lengths - 1
    panel = panel.reframed(panel.first, np.maximum(last_row, origin + lead) + 1)
    step = panel.positions - origin[panel.series_of_row]
    needed = (step > gap) & (step <= lead)
    for covariate in (covariate for covariate in encoding.covariates if covariate.role == "known"):
        missing = filled(panel, covariate.name, encoding.max_gap).isna().to_numpy()
        if covariate.categories is not None and covariate.has_gaps:
            # Blank is one of this column's values, so only a row that is not there at all is missing.
            missing = panel.positions > last_row[panel.series_of_row]
        if (missing & needed).any():
            row = int((missing & needed).argmax())
            series = panel.series_of_row[row]
            where = f" in series {panel.series[series]!r}" if panel.columns.series else ""
            raise InputError(
                f"known column {covariate.name!r} has no value for {panel.grid.time(panel.positions[row])}{where}, "
                f"and the forecast needs it through {panel.grid.time(origin[series] + lead)}. Give those rows "
                "with --future FILE, or add them to the data with the target left empty."
            )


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
