"""A table as the user gets it: with their own id and group columns, and their way of writing times."""

import pandas as pd

from tkcast.data.reading.ids import join_ids, parse_labels, restored, split_ids
from tkcast.data.reading.packing import plain_text
from tkcast.data.series.panel import Panel

OWN_COLUMNS = {
    *("series", "target", "origin", "time", "step", "forecast", "mean", "actual", "sample", "value", "plan"),
    *("change", "scenario", "rolled", "fallback", "covariates", "cutoff", "from_peers", "day", "period"),
}


def column_for(name: str) -> str:
    """Name the column of an id or a group. A name that a forecast table has for itself gets `_id` after it."""
    return f"{name}_id" if name in OWN_COLUMNS else name


def with_labels(table: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Put each id after `series`; or, in a table of totals, each column that they are by."""
    if not (panel.columns.ids or panel.columns.static):
        return table
    groups = table.filter(regex="^by ")
    if len(groups.columns):
        labels = groups.rename(columns=lambda name: name.removeprefix("by "))
    else:
        is_total = (table["series"] == "all").all() and "all" not in panel.series
        labels = split_ids(table["series"], [] if is_total else panel.columns.ids).set_axis(table.index)
    labels = plain_text(restored(labels, panel.spellings))
    names = (
        join_ids([parse_labels(own).fillna("") for _, own in labels.items()])
        if len(groups.columns)
        else table["series"]
    )
    # A single id of that name is there already.
    labels = labels.drop(columns=["series"] * (list(labels) == ["series"])).rename(columns=column_for)
    return pd.concat([names.astype("str").rename("series"), labels, table.drop(columns=["series", *groups])], axis=1)


def as_written(table: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    return panel.grid.as_written(with_labels(table, panel))
