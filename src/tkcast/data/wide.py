"""A table with its times across the header, turned into one with a row for each series and time."""

import numpy as np
import pandas as pd

from tkcast.config.params import DataParams
from tkcast.data.formats.header import FEWEST_TIMES, TIME_LABEL, plain_name
from tkcast.data.names import has_column
from tkcast.data.notes import TOTAL
from tkcast.data.stamps.parse import looks_like_times
from tkcast.errors import InputError


def unpivoted(frame: pd.DataFrame, columns: DataParams) -> pd.DataFrame:
    """Return the long form of a wide table, and any other table as it is. The target names its values."""
    is_time = np.array([bool(TIME_LABEL.fullmatch(name.strip())) for name in frame.columns], bool)
    keys = frame.loc[:, ~is_time & (frame.columns != "")]
    if is_time.sum() < max(FEWEST_TIMES, keys.shape[1] / 2) or not columns.target:
        return frame
    if any(has_column(keys, name) for name in [*columns.target, *columns.time]):
        return frame
    times = frame.columns[is_time]
    if has_column(frame, columns.target[0]):
        # Numbers in the header may as well name meters or hours, if there is a column of times.
        if _has_times(keys):
            return frame
        raise InputError(
            f"its times are in the header, from {times[0]!r} to {times[-1]!r}, and {columns.target[0]!r} is one of "
            "them. Give --target a name for the values, such as --target value."
        )
    if _has_times(keys) and not columns.series:
        return frame
    is_total = keys.astype("str").apply(lambda column: column.str.fullmatch(TOTAL, na=False)).any(axis=1)
    frame, keys, time = frame[~is_total], keys[~is_total], next(iter(columns.time), "time")
    values = frame.loc[:, is_time].to_numpy()
    long = keys.iloc[np.arange(len(keys)).repeat(len(times))].assign(**{time: np.tile(times, len(keys))})
    long = long.set_axis(pd.Index([f"{row}, under {label}" for row in frame.index for label in times]))
    long = _with_values(long, pd.Series(values.ravel(), long.index).infer_objects(), time, columns)
    long.attrs = frame.attrs
    return long.rename_axis(frame.index.name)


def _has_times(keys: pd.DataFrame) -> bool:
    return any(looks_like_times(column) for _, column in keys.items())


def _with_values(long: pd.DataFrame, values: pd.Series, time: str, columns: DataParams) -> pd.DataFrame:
    """If a column says which row holds which measure, each measure that has a role becomes a column."""
    for name in long.columns.drop(time):
        measures = long[name].map(plain_name)
        if set(map(plain_name, columns.target)) <= set(measures):
            keys = [time, *(key for key in long.columns.drop([time, name]) if _is_shared(long, key, measures))]
            rows = long.loc[measures == plain_name(columns.target[0]), keys]
            for wanted in (wanted for wanted in [*columns.target, *columns.covariates] if not has_column(rows, wanted)):
                if (own := measures == plain_name(wanted)).any():
                    rows = rows.join(long.loc[own, keys].assign(**{wanted: values}).set_index(keys), on=keys)
            return rows
    return long.assign(**{columns.target[0]: values})


def _is_shared(long: pd.DataFrame, key: str, measures: pd.Series) -> bool:
    """Whether a column is an id, and not something like the measure's own code or unit."""
    return bool(long[key].groupby(measures).nunique().max() > 1)
