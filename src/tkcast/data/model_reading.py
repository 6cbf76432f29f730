"""Reads new rows the way that a fitted model's training rows were read."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.features.preparation import Preparation
from tkcast.data.quality.validation.rules import READABLE, USABLE, require
from tkcast.data.reading.format_hints import FormatHints
from tkcast.data.reading.names import has_column
from tkcast.data.reading.raw import Frame, RawTable
from tkcast.data.reading.table import SERIES, TIME, Table, for_each_series, parse_table
from tkcast.data.series.merge import KEY, split_versions
from tkcast.data.series.panel import Panel
from tkcast.data.series.placement import place_on_grid, zoned_times
from tkcast.data.time_grid.grid import DAY, LAST_CLOCK_CHANGE_HOUR, TimeGrid
from tkcast.errors import InputError, listing

log = logging.getLogger(__name__)


def read_history(frame: Frame, preparation: Preparation) -> Panel:
    """Read past rows onto a model's grid, and warn of those that are averaged, blanked or left out."""
    raw, columns = RawTable.of(frame), _columns_in_use(preparation)
    # The model remembers the static columns of its own series.
    absent = [name for name in columns.static if name in preparation.static and not _is_given(raw, name)]
    given = columns.model_copy(update={"static": [name for name in columns.static if name not in absent]})
    table = _parse(raw, preparation, given, preparation.grid.time(preparation.fitted_until))
    remembered = {name: table.rows[SERIES].map(pd.Series(preparation.static[name])) for name in absent}
    table = replace(
        table,
        rows=table.rows.assign(**remembered),
        columns=table.columns.model_copy(update={"static": columns.static}),
        spellings=preparation.spellings | table.spellings,
    )
    require(USABLE, table)
    panel, placement = place_on_grid(table, preparation.grid)
    if np.isnan(panel.targets).all():
        raise InputError(f"its rows fill no whole step of {panel.grid.freq!r}. Give more of them.")
    ahead = table.rows[TIME] > table.rows[TIME][table.rows[table.columns.target].notna().any(axis=1)].max()
    if placement.duplicates and (conflict := _conflict(Table(table.rows[ahead], table.columns), panel.grid)):
        log.warning("Among the rows ahead, %s. They are averaged.", conflict)
    if lost := [name for name in panel.columns.target if name in placement.placeholders]:
        log.warning("Placeholders such as -9999 in %s are read as blank.", listing(lost))
    if placement.on_days_off:
        log.warning("Rows on days or hours that the model skips are left out: %d.", placement.on_days_off)
    if placement.combined and not preparation.grid.resamples and not preparation.grid.events:
        log.warning("These rows are finer than the model's step, %r, and are averaged.", panel.grid.freq)
    return panel


def read_future(frame: Frame, preparation: Preparation, origin: pd.Timestamp, series: list[str]) -> Panel:
    """Read the times, ids, known and static columns of future rows.

    Without the ids they apply to every series, and with some of them to each of those `series` that they match.
    """
    raw, columns = RawTable.of(frame), _columns_in_use(preparation)
    known = [name for name in columns.known if has_column(raw.rows, name)]
    ids = [name for name in columns.ids if has_column(raw.rows, name)]
    static = [name for name in columns.static if ids == columns.ids and _is_given(raw, name)]
    roles = {"target": [], "known": known, "observed": [], "static": static, "stockout": None}
    table = _parse(raw, preparation, columns.with_ids(ids).model_copy(update=roles), origin)
    require(READABLE, table)
    if (absent := [name for name in columns.ids if name not in ids]) and table.rows.duplicated(KEY).mean() >= 0.5:
        raise InputError(f"no column {listing(absent)}, although times repeat. Say which series each row is for.")
    if ids and absent:
        rows = for_each_series(table.rows, ids, series, columns.ids)
        if rows.empty:
            raise InputError(f"has no {listing(ids)} that the history has. Check its names.")
        table = Table(rows, table.columns.with_ids(columns.ids))
    if conflict := _conflict(table, preparation.grid):
        raise InputError(f"{conflict}. Keep one row for each time, or name their issue times with data.issued.")
    return place_on_grid(table, preparation.grid)[0]


def as_read_by(panel: Panel, preparation: Preparation) -> Panel:
    """Turn the panel that a model was fitted on into what `read_history` gives: without the dropped columns."""
    return replace(
        panel,
        columns=_columns_in_use(preparation),
        values=panel.values.drop(columns=list(preparation.encoding.dropped)),
    )


def read_alike(first: Preparation, second: Preparation) -> bool:
    """Tell whether two models turn the same raw rows into the same panel."""

    def reading(own: Preparation) -> tuple[object, ...]:
        return _columns_in_use(own), own.grid, [covariate.categories is None for covariate in own.encoding.covariates]

    return first is second or reading(first) == reading(second)


def _is_given(raw: RawTable, name: str) -> bool:
    return any(has_column(own.rows, name) for own in (raw, *raw.static))


def _conflict(table: Table, grid: TimeGrid) -> str | None:
    """Say where rows give one time several values of a known column, beyond the hour that a clock change repeats."""
    rows = table.rows.assign(**{TIME: zoned_times(table, grid)})
    counts = rows[rows.duplicated([SERIES, TIME], keep=False)].groupby([SERIES, TIME])[table.columns.known].nunique()
    conflicts = counts[counts > 1].stack().dropna()
    times = conflicts.index.get_level_values(1)
    if conflicts.empty or (
        not grid.zone
        and grid.step < DAY
        and times.floor("h").nunique() == 1
        and times[0].hour <= LAST_CLOCK_CHANGE_HOUR
    ):
        return None
    series, time, name = conflicts.index[0]
    return f"{name!r} has {conflicts.iloc[0]:.0f} different values for {time}" + f" in series {series!r}" * bool(
        table.columns.series
    )


def _columns_in_use(preparation: Preparation) -> DataParams:
    names = preparation.encoding.names
    return preparation.columns.model_copy(update={role: names(role) for role in ("known", "observed", "static")})


def _parse(frame: Frame, preparation: Preparation, columns: DataParams, near: pd.Timestamp) -> Table:
    covariates, scaler = preparation.encoding.covariates, preparation.scaler
    sizes = {c.name: (abs(c.mean) + c.spread,) * 2 for c in covariates if c.categories is None}
    usual = np.abs(scaler.centre) + scaler.spread
    sizes |= {name: (own.min(), own.max()) for name, own in zip(preparation.columns.target, usual.T, strict=True)}
    categorical = [covariate.name for covariate in covariates if covariate.categories is not None]
    return split_versions(parse_table(frame, columns, FormatHints(categorical, near, sizes)))
