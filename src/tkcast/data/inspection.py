"""What was understood of a table and what cleaning does to it, without training."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from tkcast.config.params import CleanParams, Params
from tkcast.data.features.covariates import filled, fit_encoding
from tkcast.data.quality.clean import Cleaner, fit_cleaner
from tkcast.data.quality.faults import joined_faults, list_faults
from tkcast.data.reading.table import SERIES, TIME, Table
from tkcast.data.series.calendar import check_holidays
from tkcast.data.series.counts import mean_targets, summed_targets
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import partitions, sampled
from tkcast.data.series.placement import place_on_grid
from tkcast.data.series.split import Split, locate_split
from tkcast.data.time_grid.grid import HOUR, LAST_CLOCK_CHANGE_HOUR
from tkcast.spreading import spread

# Listed in the facts, to keep them readable.
MOST_FAULTS = 100


@dataclass(frozen=True)
class Inspection:
    panel: Panel
    split: Split
    params: CleanParams
    facts: dict[str, Any]

    def cleaned_table(self) -> pd.DataFrame:
        """Return every grid row after cleaning: `time`, `series`, then the user's columns."""
        return pd.concat((self._cleaned(own) for _, own in partitions(self.panel)), ignore_index=True)

    def _cleaned(self, panel: Panel) -> pd.DataFrame:
        cleaner = cleaner_of(panel, self.split, self.params)
        columns = dict(zip(panel.columns.target, cleaner.repair(panel).values.T, strict=True))
        columns |= {name: filled(panel, name, cleaner.max_gap) for name in panel.columns.covariates}
        keys = {
            "time": panel.grid.times(panel.positions),
            "series": pd.Index(panel.series).take(panel.series_of_row),
        }
        named = {f"{name}_value" if name in keys else name: values for name, values in columns.items()}
        return panel.grid.as_written(pd.DataFrame(keys)).assign(**named)


def cleaner_of(panel: Panel, split: Split, params: CleanParams) -> Cleaner:
    """Fit a cleaner that repairs as the deployed model's does, which is fitted on every row."""
    return fit_cleaner(_training(panel, split), params).model_copy(update={"hindsight": split.end})


def _training(panel: Panel, split: Split) -> Panel:
    return panel.before(np.maximum(split.training_end(panel), split.start + 1))


def _counted(panel: Panel, split: Split, params: CleanParams) -> tuple[dict[str, int], pd.DataFrame]:
    """Count what cleaning does, and list the faults."""
    repairs, is_planned = cleaner_of(panel, split, params).repair(panel), panel.values[panel.columns.known].notna()
    future = (panel.positions >= panel.end[panel.series_of_row]) & is_planned.any(axis=1).to_numpy()
    missing = np.isnan(panel.targets) & ~future[:, None]
    marked = {
        "missing": missing,
        "interpolated": missing & ~np.isnan(repairs.values),
        "outliers": repairs.spikes,
        "untrusted": repairs.faults.untrusted,
        "future_rows": future,
    }
    return {name: int(cells.sum()) for name, cells in marked.items()}, list_faults(panel, repairs.faults)


def inspect(table: Table, params: Params) -> Inspection:
    """Place, split and clean a table as a fit would, and collect the facts about each step."""
    panel, placement = place_on_grid(table)
    check_holidays(panel)
    split, columns = locate_split(panel, params.split), panel.columns
    counts, faults = zip(*spread(_counted, ((own, split, params.clean) for _, own in partitions(panel))), strict=True)
    training = _training(sampled(panel), split)
    cleaner = fit_cleaner(training, params.clean.model_copy(update={"outliers": False}))
    facts = {
        "rows": len(table.rows),
        "grid_rows": len(panel.values),
        "series": len(panel.series),
        "freq": panel.grid.freq,
        "timezone": panel.grid.zone,
        "start": panel.grid.time(panel.first.min()).isoformat(),
        "end": panel.grid.time((panel.first + panel.lengths).max() - 1).isoformat(),
        "columns": columns.model_dump(
            include={"time", "series", "target", "known", "observed", "static", "issued", "baseline", "stockout"}
        ),
        "day_first": columns.day_first,
        "hour_ending": panel.grid.ending,
        "follows": panel.grid.follows,
        "weekmask": panel.grid.weekmask if panel.grid.working_days else None,
        "closed_by": panel.grid.closed_by,
        "open_steps": len(panel.grid.open_steps),
        "time_labels": columns.time_labels,
        "aggregate": columns.aggregate or "mean",
        "mean_targets": mean_targets(params.intervals, columns.target, summed_targets(cleaner.trusted(training))),
        "notes": table.notes,
        "first_notes": table.first_notes,
        **asdict(placement),
        "clock_changes": _clock_changes(table, panel),
        **{name: sum(own[name] for own in counts) for name in counts[0]},
        "faults": joined_faults(faults)[:MOST_FAULTS].to_dict("records"),
        "dropped": fit_encoding(training, cleaner.max_gap).dropped,
        "validation_start": panel.grid.time(split.validation).isoformat(),
        "own_splits": len(split.own),
        "test_start": panel.grid.time(split.test).isoformat(),
    }
    return Inspection(panel, split, params.clean, facts)


def _clock_changes(table: Table, panel: Panel) -> int:
    """Count the weekend nights in spring or autumn when just one hour of naive times is repeated, or absent."""
    grid = panel.grid
    if grid.zone or grid.step > HOUR or HOUR % grid.step or grid.resamples or grid.open_steps:
        return 0
    own = table.rows[TIME][table.rows[SERIES] == panel.series[0]]
    positions = grid.positions(pd.DatetimeIndex(own))
    counts = np.bincount(positions - positions.min())
    odd = grid.times(positions.min() + np.nonzero(counts != 1)[0])
    could_change = (odd.hour <= LAST_CLOCK_CHANGE_HOUR) & (odd.day_of_week >= 4) & odd.month.isin((3, 4, 9, 10, 11))
    nights = pd.Series(could_change).groupby(odd.date)
    return int((nights.all() & (nights.size() == HOUR // grid.step)).sum())


def describe_cleaning(facts: dict[str, Any]) -> str:
    counts = {
        "repeated rows merged": facts["duplicates"],
        f"rows combined by their {facts['aggregate']}": facts["combined"],
        "steps without a row counted as 0": facts["without_events"],
        "steps out of stock read as unknown": facts["out_of_stock"],
        "rows on days or hours off left out": facts["on_days_off"],
        "times moved onto the grid": facts["snapped"],
        "missing values interpolated": facts["interpolated"],
        "missing values left masked": facts["missing"] - facts["interpolated"],
        "spikes replaced": facts["outliers"],
        "untrusted values masked": facts["untrusted"] + sum(facts["placeholders"].values()),
    }
    done = ["rows sorted"] * facts["unsorted"] + [f"{what}: {count:,}" for what, count in counts.items() if count]
    return "; ".join(done) or "nothing to repair"
