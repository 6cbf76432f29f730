"""A table with its times across the header, turned into one with a row for each series and time."""

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.reading.formats.header import FEWEST_TIMES, PART_LABEL, TIME_LABEL, plain_name
from tkcast.data.reading.names import has_column
from tkcast.data.reading.notes import TOTAL
from tkcast.data.reading.times.parse import looks_like_times
from tkcast.errors import InputError


def unpivoted(frame: pd.DataFrame, columns: DataParams) -> pd.DataFrame:
    """Return the long form of a wide table, and any other table as it is. The target names its values."""
    whole, parts = (
        np.array([bool(own.fullmatch(str(name).strip())) for name in frame], bool) for own in (TIME_LABEL, PART_LABEL)
    )
    is_time = whole if whole.sum() >= parts.sum() else parts
    keys, times = frame.loc[:, ~is_time & (frame.columns != "")], frame.columns[is_time]
    # Once the roles are settled, a later file may bring a single time.
    fewest = 1 if columns.time and is_time is whole else max(FEWEST_TIMES, keys.shape[1] / 2)
    if len(times) < fewest or not columns.target:
        return frame
    if any(has_column(keys, name) for name in [*columns.target, *(columns.time if is_time is whole else [])]):
        return frame
    dated = [name for name, column in keys.items() if looks_like_times(column) or plain_name(name) in ("year", "yr")]
    if has_column(frame, columns.target[0]):
        # Numbers in the header may as well name meters, if there is a column of times.
        if dated:
            return frame
        raise InputError(
            f"its times are in the header, from {times[0]!r} to {times[-1]!r}, and {columns.target[0]!r} is one of "
            "them. Give --target a name for the values, such as --target value."
        )
    if (dated and not columns.series) if is_time is whole else not dated:
        return frame
    is_total = keys.astype("str").apply(lambda column: column.str.fullmatch(TOTAL, na=False)).any(axis=1)
    # A row of marks alone is a rule drawn under the header, or the like.
    is_data = ~is_total & frame.astype("str").apply(lambda column: column.str.contains(r"\w", na=False)).any(axis=1)
    frame, keys = frame[is_data], keys[is_data]
    long = keys.iloc[np.arange(len(keys)).repeat(len(times))]
    long = long.set_axis(pd.Index([f"{row}, under {label}" for row in frame.index for label in times]))
    labels = pd.Series(np.tile(times.str.replace(r" \[.*", "", regex=True), len(keys)), long.index, "str")
    time = next(iter(columns.time), "time") if is_time is whole else str(dated[0])
    if is_time is parts:
        labels = long[time].astype("str").str.replace(r"\.0$|[ T]00:00[0:.]*$", "", regex=True) + " " + labels
    values = pd.Series(frame.loc[:, is_time].to_numpy().ravel(), long.index).infer_objects()
    long = _with_values(long.assign(**{time: labels}), values, time, columns)
    return long.rename_axis(frame.index.name)


def _with_values(long: pd.DataFrame, values: pd.Series, time: str, columns: DataParams) -> pd.DataFrame:
    """Add the values as the target or, if a column names each row's measure, as a column per measure with a role."""
    for name in long.columns.drop(time):
        measures = long[name].map(plain_name)
        if set(map(plain_name, columns.target)) <= set(measures):
            keys = [time, *(key for key in long.columns.drop([time, name]) if _is_id(long, key, measures))]
            rows = long.loc[measures == plain_name(columns.target[0]), keys]
            for wanted in (wanted for wanted in [*columns.target, *columns.covariates] if not has_column(rows, wanted)):
                if (own := measures == plain_name(wanted)).any():
                    rows = rows.join(long.loc[own, keys].assign(**{wanted: values}).set_index(keys), on=keys)
            return rows
    return long.assign(**{columns.target[0]: values})


def _is_id(long: pd.DataFrame, key: str, measures: pd.Series) -> bool:
    """Tell whether a column is an id, and not something like the measure's own code or unit."""
    return bool(long[key].groupby(measures).nunique().max() > 1)
