"""A large panel as partitions of its series, each worked on by itself, and the sample of series that models learn from.

Both depend on the rows alone, so the numbers are the same wherever the work is done. Any other panel is its own only
partition, and its own sample.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from tkcast.data.reading import packing
from tkcast.data.reading.ids import split_ids
from tkcast.data.series.panel import Panel
from tkcast.last_answer import keeps_last_answer

# A partition needs series enough to show which peaks they share, and a sample enough to learn how they differ.
FEWEST_IN_A_PARTITION, FEWEST_SAMPLED = 32, 128
# The sample has this many series of an item, so that it shows how their errors go together.
SAMPLED_OF_A_GROUP = 4
# At most this share of the sample is chosen for its rare values.
RARE_SHARE = 0.25


def series_slices(lengths: np.ndarray) -> list[slice]:
    """Cut series of those lengths into partitions of about as many rows each."""
    total = int(lengths.sum())
    count = min(-(-total // packing.PARTITION_ROWS), len(lengths) // FEWEST_IN_A_PARTITION)
    if not packing.is_large(total) or count < 2:
        return [slice(0, len(lengths))]
    edges = np.searchsorted(np.cumsum(lengths), np.arange(1, count) * (total / count)) + 1
    return [slice(*own) for own in pairwise(sorted({0, *edges.tolist(), len(lengths)}))]


def partitions(panel: Panel) -> Iterator[tuple[slice, Panel]]:
    """Yield each partition, after its place among the series."""
    edges = np.append(panel.first_rows, len(panel.values))
    for own in series_slices(panel.lengths):
        if own == slice(0, len(panel.series)) and not packing.is_packed(panel.values):
            yield own, panel
            continue
        values = packing.plain_text(panel.values.iloc[edges[own.start] : edges[own.stop]].reset_index(drop=True))
        yield (
            own,
            replace(panel, series=panel.series[own], first=panel.first[own], lengths=panel.lengths[own], values=values),
        )


def is_partitioned(panel: Panel) -> bool:
    return len(series_slices(panel.lengths)) > 1


def sampled(panel: Panel, *, fewest: bool = False) -> Panel:
    """Keep as many series as fill a table that is not large, or the `fewest` that will do.

    The choice goes by their names, and so lasts as the table grows. The full sample also shows the rare values.
    """
    if not is_partitioned(panel):
        return next(partitions(panel))[1]
    order = _sampling_order(panel.series, panel.columns.ids)
    chosen = order[:FEWEST_SAMPLED] if fewest else _filling(panel, _rare_first(panel, order))
    sample = panel.only(np.isin(np.arange(len(order)), chosen))
    return replace(sample, values=packing.plain_text(sample.values))


def _rare_first(panel: Panel, order: np.ndarray) -> np.ndarray:
    """Move to the front the series with values that the sample would otherwise lack."""
    count = len(_filling(panel, order))
    room = int(RARE_SHARE * count)
    return pd.unique(np.append(_with_rare_values(panel, order[: count - room])[:room], order))


def _filling(panel: Panel, order: np.ndarray) -> np.ndarray:
    count = int(np.searchsorted(np.cumsum(panel.lengths[order]), packing.LARGE_ROWS, "right"))
    return order[: max(count, FEWEST_SAMPLED)]


@keeps_last_answer
def _with_rare_values(panel: Panel, chosen: np.ndarray) -> np.ndarray:
    """List series with a kind of value that few of the `chosen` have: a closure, say, or any value of a target.

    Those that had it first come first, since the training rows must show it.
    """
    rows = panel.rows_from(panel.first, panel.lengths * np.isin(np.arange(len(panel.series)), chosen))
    found = []
    for name in panel.values.columns.intersection([*panel.columns.target, *panel.columns.covariates]):
        kinds = _kinds(panel.values[name], rows)
        shown = _first_sightings(panel, kinds, rows)["kind"].value_counts()
        is_rare = np.append(shown.reindex(range(int(kinds.max()) + 1), fill_value=0) < SAMPLED_OF_A_GROUP, False)
        rare = _first_sightings(panel, kinds, np.flatnonzero(is_rare[kinds])).sort_values("position", kind="stable")
        # A column of many rare values, such as a product's code, must not crowd out another's few.
        rare = rare.assign(turn=rare.groupby("kind").cumcount()).sort_values("turn", kind="stable")
        found.append(rare.loc[rare["turn"] < SAMPLED_OF_A_GROUP, "series"].reset_index(drop=True))
    return pd.concat(found).sort_index(kind="stable").unique()


def _kinds(column: pd.Series, sample: np.ndarray) -> np.ndarray:
    """Give each text a code, and a blank -1. Numbers differ or not from 0, or from the only one in the `sample`."""
    if column.dtype != "float64":
        return packing.codes_of(column)[0]
    values, shown = column.to_numpy(), column.take(sample).dropna().unique()
    return np.where(np.isnan(values), np.int8(-1), values != (shown[0] if len(shown) == 1 else 0))


def _first_sightings(panel: Panel, kinds: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
    """Tabulate where each series first has each kind, among those rows."""
    series = np.searchsorted(panel.first_rows, rows, "right") - 1
    position = rows + (panel.first - panel.first_rows)[series]
    table = pd.DataFrame({"series": series, "kind": kinds[rows], "position": position})
    return table.drop_duplicates(["series", "kind"])


def _sampling_order(series: list[str], ids: list[str]) -> np.ndarray:
    labels = split_ids(series, ids)
    own, group = (_hashed(names) for names in (series, labels[labels.nunique().idxmax()].tolist() if ids else series))
    turn = (pd.Series(own).groupby(group).rank(method="first").to_numpy() - 1) // SAMPLED_OF_A_GROUP
    return np.lexsort((own, group, turn))


def _hashed(names: Sequence[str]) -> np.ndarray:
    return pd.util.hash_array(np.array([zlib.crc32(name.encode()) for name in names]))


def latest_rows(panel: Panel, start: np.ndarray, least: int) -> Panel:
    """Cut a large panel to its rows from a little before `start`: `least` steps, or as many as a sample has rows."""
    if not packing.is_large(len(panel.values)):
        return panel
    first = np.maximum(panel.first, start - max(least, packing.LARGE_ROWS // len(panel.series)))
    latest = panel.reframed(first, panel.first + panel.lengths)
    return replace(latest, values=packing.plain_text(latest.values))


def with_latest_rows(panel: Panel, latest: Panel) -> Panel:
    """Undo `latest_rows`, keeping what has changed in them since: fewer series, more rows, other known values."""
    if not packing.is_large(len(panel.values)):
        return latest
    panel = panel.only(pd.Index(panel.series).isin(latest.series))
    panel = panel.reframed(panel.first, latest.first + latest.lengths)
    rows, known = panel.rows_from(latest.first, latest.lengths), panel.columns.known
    before = packing.plain_text(packing.taken(panel.values[known], rows))
    changed = (name for name in known if not before[name].equals(latest.values[name]))
    values = {name: packing.with_cells(panel.values[name], rows, latest.values[name]) for name in changed}
    return replace(panel, values=panel.values.assign(**values))
