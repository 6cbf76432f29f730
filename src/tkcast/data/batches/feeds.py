"""A later file, typed as the rows before it were. It may have only some of their columns, as a weather feed has."""

import numpy as np
import pandas as pd

from tkcast.data.reading.format_hints import FormatHints
from tkcast.data.reading.ids import split_ids
from tkcast.data.reading.names import find_column, has_column
from tkcast.data.reading.numbers import is_flag
from tkcast.data.reading.packing import plain_text
from tkcast.data.reading.raw import Frame, RawTable, in_long_form, numbered
from tkcast.data.reading.table import ISSUED, SERIES, TIME, Table, for_each_series, parse_every_column
from tkcast.data.series.merge import KEY
from tkcast.data.time_grid.grid import HOUR
from tkcast.data.time_grid.inference import find_spacing
from tkcast.errors import InputError, listing

# A coarser feed is not interpolated: it has too few points a day to show a daily curve.
COARSEST = 6 * HOUR


def typed_like(history: Table, given: Frame, issued: str | None = None) -> Table:
    """Parse a later file as the history was. `issued` names its column of issue times, if not the history's."""
    raw, columns, old = RawTable.of(given), history.columns, history.rows
    # A feed of covariates or of forecasts has no rows to count.
    if not any(has_column(raw.rows, name) for name in [*columns.known, *columns.optional]):
        raw = in_long_form(raw, columns)
    frame, values = raw.rows, [*columns.target, *columns.covariates]
    absent = [name for name in values if not has_column(frame, name)]
    if absent == values and not any(has_column(frame, name) for name in columns.extras):
        raise InputError(f"has none of the columns {listing(values)}. Its own are {listing(frame.columns, 20)}.")
    # Weather may be for all series or for all of a store's, and its time column may have another name.
    ids = [name for name in columns.ids if has_column(frame, name)]
    shared = ids != columns.ids and set(columns.target) <= set(absent)
    own: dict[str, object] = {"issued": str(find_column(frame, issued).name)} if issued else {}
    own |= {"series": columns.with_ids(ids).series} if shared else {}
    own |= (
        {}
        if all(has_column(frame, name) for name in columns.time)
        else {"time": [], "periods_a_day": None, "time_labels": None}
    )
    categorical = [name for name in columns.covariates if old[name].dtype != "float64"]
    usual = ((name, own.abs().groupby(old[SERIES]).mean()) for name, own in old.items() if own.dtype == "float64")
    sizes = {name: (size.min(), size.max()) for name, size in usual}
    hints = FormatHints(categorical, old[TIME][old[columns.target].notna().any(axis=1)].max(), sizes)
    rows = parse_every_column(
        raw.with_rows(frame.assign(**dict.fromkeys(absent, np.nan))), columns.model_copy(update=own), hints
    ).rows
    rows = plain_text(rows)
    if shared:
        series = list(old[SERIES].unique())
        rows = numbered(for_each_series(rows, split_ids(series, columns.ids).set_axis(series)[ids]))
        if columns.adds_rows:
            # A step with a row counts as one without a sale, which those before an item's launch are not.
            launches = old.groupby(SERIES)[TIME].min().dt.tz_localize(None).dt.normalize()
            is_late = launches > launches.min()
            rows = rows[~(rows[TIME].dt.tz_localize(None) < rows[SERIES].map(launches.where(is_late)))]
    names = [name for name in old.columns.drop(KEY) if has_column(rows, name)]
    return Table(
        rows.rename(columns={find_column(rows, name).name: name for name in names}),
        columns,
        spellings=history.spellings,
    )


def densified(feed: Table, step: int) -> Table:
    """Interpolate a forecast of known columns that is coarser than the data to the data's `step`.

    Left as it is, it would be interleaved with an older version's values for the steps between its own.
    """
    rows, columns = feed.rows, feed.columns
    keys = [name for name in (SERIES, ISSUED) if name in rows]
    spacing = find_spacing(pd.DatetimeIndex(rows[TIME]), rows.groupby(keys, dropna=False).ngroup().to_numpy())
    has_readings = rows[[*columns.target, *columns.observed]].notna().any(axis=None)
    if (
        has_readings
        or not spacing
        or not step < spacing.step <= COARSEST
        or spacing.step % step
        or rows.duplicated([*keys, TIME]).any()
    ):
        return feed
    rows, count = rows.sort_values(TIME), spacing.step // step
    following = rows.groupby(keys, dropna=False).shift(-1)
    gapless = following[TIME] - rows[TIME] == pd.Timedelta(microseconds=spacing.step)
    start, end = rows.loc[gapless, [*keys, TIME, *columns.known]], following[gapless]
    # A flag stays as it is until its next value.
    smooth = [name for name in columns.known if rows[name].dtype == "float64" and not is_flag(rows[name])]
    between = [
        start.assign(**{name: start[name] + (end[name] - start[name]) * part / count for name in [TIME, *smooth]})
        for part in range(1, count)
    ]
    return Table(numbered(pd.concat([rows, *between], ignore_index=True)), columns)
