"""From raw rows to a checked panel with its split: the start of every fit."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.config.params import Params
from tkcast.data.features.window_length import choose_lookback
from tkcast.data.quality.validation.rules import USABLE, require
from tkcast.data.reading.raw import Frame
from tkcast.data.reading.table import ISSUED, SERIES, TIME, Table, parse_every_column, parse_table
from tkcast.data.series.merge import split_versions
from tkcast.data.series.panel import Panel
from tkcast.data.series.placement import place_on_grid
from tkcast.data.series.split import Split, bounds, check_split, locate_split
from tkcast.data.time_grid.local_days import with_lead
from tkcast.errors import InputError, listing

log = logging.getLogger(__name__)


def check_target_named(params: Params) -> None:
    if not params.data.target:
        raise InputError("no target is named. Give --target, or data.target in params.yaml.")


def read_table(frame: Frame, params: Params) -> Table:
    """Type the columns that have a role, set earlier versions apart, and refuse rows that cannot be used."""
    check_target_named(params)
    table = split_versions(parse_table(frame, params.data))
    require(USABLE, table)
    return table


def parse_dataset(frame: Frame, params: Params) -> Table:
    """Type the rows for a fit. Columns without a role come along if a rule may be about them."""
    check_target_named(params)
    return split_versions((parse_every_column if params.validate.rules else parse_table)(frame, params.data))


def with_roles_only(table: Table) -> Table:
    """Drop the columns that have no role."""
    columns = table.columns
    kept = [TIME, SERIES, *columns.target, *columns.covariates, *columns.extras]
    versions = None if table.versions is None else table.versions.filter([*kept, ISSUED])
    return replace(table, rows=table.rows.filter(kept), versions=versions)


def check_trainable(parsed: Table, params: Params) -> tuple[Panel, Split]:
    """Place and split the rows, and refuse any that no model could be fitted on and scored with."""
    require(USABLE, table := with_roles_only(parsed))
    panel = place_on_grid(table)[0]
    return panel, split_panel(panel, params)


def check_user_rules(frame: Frame, params: Params) -> None:
    """Check a table against the user's `validate.rules`. Great Expectations is imported only if there are any."""
    if params.validate.rules:
        from tkcast.data.quality.validation.suite import run_suite

        run_suite([], params.validate.rules, split_versions(parse_every_column(frame, params.data))).enforce()


def split_panel(panel: Panel, params: Params) -> Split:
    """Locate the split, and refuse one that leaves too little to train on or nothing to score."""
    split, params = locate_split(panel, params.split), with_lead(params, panel.grid)
    training = split.training_rows(panel)
    if isinstance(params.split.validation_start, float):
        choose_lookback(training, params)
    check_split(split, panel, params.split)
    lookback = choose_lookback(training, params)
    for name in panel.columns.target:
        if training.values[name].isna().all():
            raise InputError(
                f"target column {name!r} has no values before {panel.grid.time(split.validation)}, where training "
                "ends. Move split.validation_start later, or leave the column out."
            )
    for name in (name for group in params.model.offset_groups for name in group.targets):
        if name not in panel.columns.target:
            raise InputError(f"model.offset_groups names {name!r}. The targets are {listing(panel.columns.target)}.")
    starts, ends = panel.observed_span
    history = np.where(pd.Index(panel.series).isin(training.series), 1, lookback) + params.window.gap
    if not (ends > np.maximum(bounds(split.test_part, panel)[0], starts + history)).any():
        raise InputError(
            f"no series has values from {panel.grid.time(split.test)} on, where the test part starts, with a "
            "look-back before them, so nothing could be scored. Move split.test_start."
        )
    return split


def load_dataset(frame: Frame, params: Params) -> tuple[Panel, Split]:
    """Read raw rows, place them on their grid, and split them for training, validation and test."""
    return check_trainable(parse_dataset(frame, params), params)
