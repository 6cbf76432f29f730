"""Raw rows, read the way that a fitted model's training rows were."""

import logging

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.merge import resolved
from tkcast.data.names import has_column
from tkcast.data.panel import Panel
from tkcast.data.placement import place_on_grid
from tkcast.data.precedent import Precedent
from tkcast.data.preparation import Preparation
from tkcast.data.read import numbered
from tkcast.data.table import TIME, Table, parse_table
from tkcast.data.validate import check_table, check_values
from tkcast.errors import InputError

log = logging.getLogger(__name__)


def read_history(frame: pd.DataFrame, preparation: Preparation) -> Panel:
    table = _parse(frame, preparation, _columns_in_use(preparation), preparation.grid.time(preparation.fitted_until))
    check_table(table)
    panel, placement = place_on_grid(table, preparation.grid)
    if np.isnan(panel.targets).all():
        raise InputError(f"its rows fill no whole step of {panel.grid.freq!r}. Give more of them.")
    if placement.on_days_off:
        log.warning("Rows on days that the model skips are left out: %d.", placement.on_days_off)
    if placement.combined and not preparation.grid.resamples and not preparation.grid.events:
        log.warning("These rows are finer than the model's step, %r, and are averaged.", panel.grid.freq)
    return panel


def read_future(frame: pd.DataFrame, preparation: Preparation, origin: pd.Timestamp) -> Panel:
    """Only the time, the series and known covariates are read. Without the series, the rows are for all of them."""
    frame, columns = numbered(frame), _columns_in_use(preparation)
    known = [name for name in columns.known if has_column(frame, name)]
    series = columns.series if columns.series and has_column(frame, columns.series) else None
    roles = {"target": [], "series": series, "known": known, "observed": [], "static": []}
    table = _parse(frame, preparation, columns.model_copy(update=roles), origin)
    check_values(table)
    if columns.series and not series and table.rows[TIME].duplicated().mean() >= 0.5:
        raise InputError(f"no column {columns.series!r}, although times repeat. Say which series each row is for.")
    return place_on_grid(table, preparation.grid)[0]


def with_targets(panel: Panel, before: int | None = None) -> tuple[Panel, list[str]]:
    """The series that have a target value, perhaps `before` a position, and the names of the others."""
    start, end = panel.observed_span
    usable = (end > start) if before is None else (end > start) & (start < before)
    if usable.all():
        return panel, []
    return panel.only(usable), [name for name, kept in zip(panel.series, usable, strict=True) if not kept]


def _columns_in_use(preparation: Preparation) -> DataParams:
    names = preparation.encoding.names
    return preparation.columns.model_copy(update={role: names(role) for role in ("known", "observed", "static")})


def _parse(frame: pd.DataFrame, preparation: Preparation, columns: DataParams, near: pd.Timestamp) -> Table:
    covariates, scaler = preparation.encoding.covariates, preparation.scaler
    sizes = {c.name: (abs(c.mean) + c.spread,) * 2 for c in covariates if c.categories is None}
    usual = np.abs(scaler.centre) + scaler.spread
    sizes |= {name: (own.min(), own.max()) for name, own in zip(preparation.columns.target, usual.T, strict=True)}
    categorical = [covariate.name for covariate in covariates if covariate.categories is not None]
    return resolved(parse_table(frame, columns, Precedent(categorical, near, sizes)))
