"""Reads new rows the way that a fitted model's training rows were read."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.features.preparation import Preparation
from tkcast.data.quality.validation.rules import READABLE, USABLE, require
from tkcast.data.reading.format_hints import FormatHints
from tkcast.data.reading.formats.header import plain_name
from tkcast.data.reading.ids import join_ids, merged, parse_categories, parse_labels
from tkcast.data.reading.names import find_column, has_column
from tkcast.data.reading.packing import with_cells
from tkcast.data.reading.raw import Frame, RawTable
from tkcast.data.reading.table import SERIES, TIME, Table, for_each_series, parse_table
from tkcast.data.reading.times.parse import for_each_distinct
from tkcast.data.series.groups import attributes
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
    lacking = [name for name in columns.static if name in absent or table.rows[name].hasnans]
    remembered = preparation.static_of(table.rows[SERIES], lacking)
    remembered = {n: own if n in absent else _with_remembered(table.rows, own) for n, own in remembered.items()}
    table = replace(
        table,
        rows=table.rows.assign(**remembered),
        columns=table.columns.model_copy(update={"static": columns.static}),
        spellings=merged(preparation.spellings, table.spellings),
    )
    require(USABLE, table)
    panel, placement = place_on_grid(table, preparation.grid)
    if np.isnan(panel.targets).all():
        raise InputError(f"its rows fill no whole step of {panel.grid.freq!r}. Give more of them.")
    if placement.duplicates and (conflict := _conflict(_rows_ahead(table), panel.grid)):
        log.warning("Among the rows ahead, %s. They are averaged.", conflict)
    if lost := [name for name in panel.columns.target if name in placement.placeholders]:
        log.warning("Placeholders such as -9999 in %s are read as blank.", listing(lost))
    if placement.on_days_off:
        log.warning("Rows on days or hours that the model skips are left out: %d.", placement.on_days_off)
    if placement.combined and not preparation.grid.resamples and not preparation.grid.events:
        log.warning("These rows are finer than the model's step, %r, and are averaged.", panel.grid.freq)
    return panel


def read_future(frame: Frame, preparation: Preparation, origin: pd.Timestamp, history: Panel) -> Panel:
    """Read the times, ids, known and static columns of future rows.

    Rows without all the ids are for each series of the `history` that matches their ids and static columns.
    """
    raw, columns = RawTable.of(frame), _columns_in_use(preparation)
    known = [name for name in columns.known if has_column(raw.rows, name)]
    absent = [name for name in columns.ids if not has_column(raw.rows, name)]
    keys = [name for name in [*columns.ids, *(columns.static if absent else [])] if has_column(raw.rows, name)]
    static = [] if absent else [name for name in columns.static if _is_given(raw, name)]
    texts = (find_column(raw.rows, n) for n in keys if n in columns.static and history.values[n].dtype != "float64")
    raw = raw.with_rows(raw.rows.assign(**{str(own.name): parse_categories(own) for own in texts}))
    roles = {"target": [], "known": known, "observed": [], "static": static, "stockout": None}
    table = _parse(raw, preparation, columns.with_ids(keys).model_copy(update=roles), origin)
    require(READABLE, table)
    if absent and table.rows.duplicated(KEY).mean() >= 0.5:
        raise InputError(f"no column {listing(absent)}, although times repeat. Say which series each row is for.")
    if keys:
        groups = attributes(history).set_axis(history.series)[keys] if absent else None
        names = history.series if groups is None else join_ids([parse_labels(groups[key]) for key in keys]).dropna()
        table = replace(table, rows=table.rows.assign(**{SERIES: _as_spelled(table.rows[SERIES], set(names))}))
        if groups is not None:
            table = Table(for_each_series(table.rows, groups), table.columns.with_ids(columns.ids))
            if table.rows.empty:
                raise InputError(f"has no {listing(keys)} that the history has. Check its names.")
    if conflict := _conflict(table, preparation.grid):
        raise InputError(f"{conflict}. Keep one row for each time, or name their issue times with data.issued.")
    return place_on_grid(table, preparation.grid)[0]


def _as_spelled(names: pd.Series, known: set[str]) -> pd.Series:
    """Take a name that differs from a known one only in letter case for that one, and not for a new series."""
    spelled = {plain_name(name): name for name in sorted(known)}
    return for_each_distinct(
        names, lambda own: own.where(own.isin(known), own.map(plain_name).map(spelled).fillna(own))
    )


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


def _with_remembered(rows: pd.DataFrame, remembered: pd.Series) -> pd.Series:
    """Fill a static column for the series that have no value of it."""
    given = rows[remembered.name]
    has_none = np.flatnonzero(~rows[SERIES].isin(rows[SERIES][given.notna()].unique()))
    return with_cells(given, has_none, remembered.iloc[has_none])


def _rows_ahead(table: Table) -> Table:
    times, has_target = table.rows[TIME], table.rows[table.columns.target].notna().any(axis=1)
    return Table(table.rows[times > times[has_target].max()], table.columns)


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
