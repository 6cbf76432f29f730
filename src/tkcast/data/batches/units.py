"""Whether new rows are in another unit than the rows before them.

A unit changes at a stroke and by a large factor, which the column has never jumped by. A level that halves, or
slides to a tenth over weeks, is the world changing, and passes.
"""

import numpy as np
import pandas as pd

from tkcast.data.reading.table import SERIES, Table
from tkcast.data.series.panel import Panel
from tkcast.data.series.placement import zoned_times

# A jump by the first factor may be a change of unit. By the second it is one, even if brief or in a single series.
SMALLEST_FACTOR, UNMISTAKABLE_FACTOR = 8, 50
# The cycles that a usual value is the median of, and the fewest steps that show a jump to last.
RECENT_CYCLES, FEWEST_STEPS = 3, 6
# A jump is familiar up to this quantile of the earlier ones, times a margin that grows as the rows get fewer.
FAMILIAR_QUANTILE, FAMILIAR_MARGIN, FEW_ROWS_MARGIN = 0.999, 1.2, 0.8
TEMPERATURE_SCALES = {
    "Fahrenheit, after Celsius": lambda degrees: (degrees - 32) / 1.8,
    "Celsius, after Fahrenheit": lambda degrees: degrees * 1.8 + 32,
    "kelvin, after Celsius": lambda degrees: degrees - 273.15,
    "Celsius, after kelvin": lambda degrees: degrees + 273.15,
}
# A reading is on another scale if it is this far from the usual one, and this many times closer once converted.
FEWEST_DEGREES, TIMES_CLOSER = 15, 3


def changed_units(merged: Panel, batch: Table) -> dict[str, str]:
    """Find the columns whose unit seems to have changed, with the evidence. `merged` is the history with `batch`."""
    causes = {}
    times = zoned_times(batch, merged.grid)
    is_open = merged.grid.is_open(times)
    positions, batch = merged.grid.place(times[is_open]), Table(batch.rows[is_open], batch.columns)
    rows = merged.rows(pd.Index(merged.series).get_indexer(batch.rows[SERIES]), positions)
    for name, column in batch.rows.select_dtypes("float64").items():
        fresh = np.zeros(len(merged.values), bool)
        fresh[rows[column.notna()]] = True
        if fresh.any() and name not in (*merged.columns.static, *merged.columns.extras):
            usual = _usual_values(merged, merged.values[name])
            scale = _changed_temperature_scale(merged, name, usual, fresh) if "temp" in name.casefold() else None
            if cause := scale or _changed_factor(merged, name, usual, fresh):
                causes[name] = cause
    return causes


def _usual_values(panel: Panel, column: pd.Series) -> pd.Series:
    """Return, for each row, the median of the latest values at the same point of earlier cycles."""
    cycle = next(iter(panel.grid.periods), 1)
    phase = panel.series_of_row * cycle + panel.positions % cycle
    carried = column.groupby(phase).ffill().groupby(phase)
    return pd.concat([carried.shift(lag) for lag in range(1, RECENT_CYCLES + 1)], axis=1).median(axis=1)


def _changed_factor(panel: Panel, name: str, usual: pd.Series, fresh: np.ndarray) -> str | None:
    """Describe a lasting jump of the `fresh` rows by a factor that the column has never jumped by, if there is one."""
    column, owner = panel.values[name], pd.Series(panel.series_of_row)
    jumps = np.log((column / usual).abs().where((column != 0) & (usual != 0))).dropna()
    new, old = jumps[fresh[jumps.index]], jumps[~fresh[jumps.index]]
    if new.empty:
        return None
    # A median over a cycle lets a spike through, for the cleaning to repair.
    length = min(max(next(iter(panel.grid.periods), 1), FEWEST_STEPS), int(new.groupby(owner).size().median()))
    new, old = (part.groupby(owner).rolling(length).median().dropna() for part in (new, old))
    largest = (
        old.abs().groupby(level=0).quantile(FAMILIAR_QUANTILE).reindex(new.index.get_level_values(0), fill_value=0)
    )
    # The fewer the rows, the further chance takes them.
    familiar = (FAMILIAR_MARGIN + FEW_ROWS_MARGIN / length) * largest
    odd = new[new.abs() > np.maximum(familiar.to_numpy(), np.log(SMALLEST_FACTOR))]
    if length < FEWEST_STEPS:  # a closed day, or an hour without power
        odd = odd[(odd > 0) | (odd < -np.log(UNMISTAKABLE_FACTOR))]
    if (odd < 0).any():
        # A fall that the batch itself recovers from is a storm or an outage.
        lasting = (column / _usual_values(panel, column.mask(fresh))).abs()[fresh].groupby(owner).tail(length)
        recovered = lasting.groupby(owner).median() > 2 / SMALLEST_FACTOR
        odd = odd[(odd > 0) | ~odd.index.get_level_values(0).isin(recovered.index[recovered])]
    if odd.empty:
        return None
    # One series among many may really boom.
    widespread = 2 * len(odd.index.unique(0)) >= len(new.index.unique(0))
    if widespread or odd.abs().max() > np.log(UNMISTAKABLE_FACTOR):
        (series, row), factor = odd.abs().idxmax(), np.exp(odd[odd.abs().idxmax()])
        where = f" in series {panel.series[series]!r}" if panel.columns.series else ""
        return (
            f"column {name!r} is {factor:.2g} times its usual size{where} around "
            f"{panel.grid.time(panel.positions[row])}, as if its unit had changed."
        )
    return None


def _changed_temperature_scale(panel: Panel, name: str, usual: pd.Series, fresh: np.ndarray) -> str | None:
    """Describe a change of temperature scale, if any. Scales differ by an offset, so a ratio says little."""
    column, cycle = panel.values[name], max(next(iter(panel.grid.periods), 1), FEWEST_STEPS)
    strange = fresh & ~column.between(column[~fresh].min(), column[~fresh].max())
    for scale, convert in TEMPERATURE_SCALES.items():
        distance = (column - usual).abs()
        explained = strange & (distance > FEWEST_DEGREES) & (distance > TIMES_CLOSER * (convert(column) - usual).abs())
        if explained.sum() >= min(cycle, fresh.sum()) / 2 and not fresh.all():
            time = panel.grid.time(panel.positions[explained.to_numpy().argmax()])
            return f"column {name!r} reads like {scale}, from {time} on, as if its unit had changed."
    return None
