"""The plan, which is the future rows: laid over the history, or as series of its own where they have none."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tkcast.data.features.preparation import Preparation
from tkcast.data.reading.ids import merged
from tkcast.data.reading.packing import plain_text, taken, with_cells
from tkcast.data.series.panel import Panel
from tkcast.errors import InputError, listing


def with_plan(panel: Panel, plan: Panel, preparation: Preparation, start: np.ndarray, stop: np.ndarray) -> Panel:
    # Rows far beyond, as of a mistyped year, would pad every series out to them.
    plan = plan.before(int(stop.max()) + preparation.encoding.max_gap)
    merged = _laid_over(panel, plan)
    ours = np.isin(plan.series, panel.series)[plan.series_of_row] | (plan.columns.series is None)
    # Where the history has values of its own for those steps, nothing else would show that these went unused.
    if (known := panel.columns.known) and plan.values[plan.columns.known][ours & (plan.positions >= start.min())].empty:
        raise InputError(
            f"has no value of {listing(known)} from {panel.grid.label(start.max())} to "
            f"{panel.grid.label(stop.max() - 1)}, in any series that is forecast. Check its names and times."
        )
    return merged


def _laid_over(panel: Panel, future: Panel) -> Panel:
    """Lay `future` over the panel. Its values win, but a blank never erases one."""
    place = pd.Index(future.series).get_indexer(panel.series) if future.columns.series else np.zeros_like(panel.first)
    end = panel.first + panel.lengths
    future_end = np.where((place >= 0) & (future.lengths[place] > 0), (future.first + future.lengths)[place], end)
    absent = [name for name in panel.columns.known if name not in future.columns.known]
    if absent and (end <= panel.end).all():
        raise InputError(f"no column {listing(absent)}, which the model needs for the steps ahead. Add it.")
    panel = panel.reframed(panel.first, np.maximum(end, future_end))
    owner = place[panel.series_of_row]
    age = panel.positions - future.first[owner]
    source = np.where((owner >= 0) & (age >= 0) & (age < future.lengths[owner]), future.first_rows[owner] + age, -1)
    values = panel.values.copy()
    for name in future.columns.known:
        given = plain_text(taken(future.values[[name]], source))[name].dropna()
        values[name] = with_cells(values[name], given.index.to_numpy(), given)
    return replace(panel, values=values)


def without_history(
    history: Panel, plan: Panel | None, preparation: Preparation, origin: int, lead: int
) -> Panel | None:
    """Gather the series that have rows from the origin on but no value yet, if an id or a static column places them."""
    columns = history.columns
    if not (columns.static or len(columns.ids) > 1):
        return None
    fitted = {name for name, used in zip(history.series, history.end > history.start, strict=True) if used}
    parts = [own for own in (plan, history) if own is not None and own.columns.series]
    parts = [own.only(~pd.Index(own.series).isin(fitted)) for own in parts]
    wanted = ((own, (own.first + own.lengths > origin) & (own.first <= origin + lead)) for own in parts)
    names = sorted({name for own, is_due in wanted for name in own.only(is_due).series})
    if not names:
        return None
    # The plan's values win.
    keyed = [
        own.values.set_axis([np.take(own.series, own.series_of_row), own.positions]) for own in parts if own.series
    ]
    rows = pd.concat(keyed).reindex(columns=history.values.columns).astype(plain_text(history.values[:0]).dtypes)
    rows = rows.groupby(level=[0, 1]).first()
    first = pd.Series(rows.index.get_level_values(1)).groupby(rows.index.get_level_values(0)).min()[names].to_numpy()
    new = replace(history, series=names, first=first, lengths=origin + lead + 1 - first, versions=None)
    values = rows.reindex(pd.MultiIndex.from_arrays([np.take(names, new.series_of_row), new.positions]))
    values = values.reset_index(drop=True)
    for name, own in preparation.static_of(pd.Series(np.take(names, new.series_of_row)), columns.static).items():
        values[name] = values[name].groupby(new.series_of_row).transform("first").fillna(own)
    new = replace(new, values=values, spellings=merged(plan.spellings if plan else {}, history.spellings))
    return _laid_over(new, plan) if plan and not plan.columns.series else new
