"""What was known when: the versions of values that were forecast ahead of their time, came late, or were revised."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tkcast.data.reading.table import ISSUED, SERIES, TIME
from tkcast.data.time_grid.grid import DAY, plain_times

ALWAYS = np.iinfo(np.int64).min + 1
# An archive of forecasts goes on across a hole this long, or of this many usual steps, as when feeds were missed.
LONGEST_HOLE, STEPS_OF_A_HOLE = 7 * DAY, 3


def instants(times: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    """Convert times to microseconds since 1970, in UTC if they have a zone."""
    return plain_times(pd.DatetimeIndex(times), absolute=True).view(np.int64)


@dataclass(frozen=True)
class Versions:
    rows: pd.DataFrame
    """SERIES, TIME, ISSUED and values. Of two issued at once the later row wins. ISSUED is empty for plain history."""
    known: list[str]

    @cached_property
    def archives(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each known column that was issued ahead of its time, the first and last instants of each such stretch."""
        spans = {}
        for name in (name for name in self.known if name in self.rows):
            times = np.unique(
                instants(self.rows[TIME][self.rows[name].notna() & (self.rows[ISSUED] < self.rows[TIME])])
            )
            if len(times) > 1:
                breaks = np.flatnonzero(np.diff(times) > max(LONGEST_HOLE, STEPS_OF_A_HOLE * np.median(np.diff(times))))
                spans[name] = times[[0, *breaks + 1]], times[[*breaks, -1]]
        return spans

    def is_archived(self, name: str, times: np.ndarray) -> np.ndarray:
        """Mark the times that lie within an archive of forecasts of the column `name`."""
        if name not in self.archives:
            return np.zeros(len(times), bool)
        first, last = self.archives[name]
        return np.searchsorted(first, times, "right") > np.searchsorted(last, times, "left")

    def until(self, time: pd.Timestamp) -> "Versions":
        """Keep the versions that had come by `time`."""
        rows = self.rows[(self.rows[ISSUED] <= time) | (self.rows[ISSUED].isna() & (self.rows[TIME] <= time))]
        return replace(self, rows=rows)

    def applied(self, rows: pd.DataFrame, at: np.ndarray) -> pd.DataFrame:
        """Return `rows` of SERIES, TIME and final values, each as it was known at its instant in `at`."""
        rows, times = rows.copy(), instants(rows[TIME])
        for name in self.rows.columns.drop([SERIES, TIME, ISSUED]).intersection(rows.columns):
            own = self.rows[self.rows[name].notna()]
            if own.empty:
                continue
            cells = pd.MultiIndex.from_arrays([own[SERIES], instants(own[TIME])])
            distinct = cells.unique()
            cell = distinct.get_indexer(pd.MultiIndex.from_arrays([rows[SERIES], times]))
            issued = np.where(
                own[ISSUED].notna(), instants(own[ISSUED]), self._plainly_known(name, instants(own[TIME]))
            )
            offered = pd.DataFrame({"cell": distinct.get_indexer(cells), "at": issued, "value": own[name].array})
            asked = pd.DataFrame({"cell": cell, "at": at})[cell >= 0].sort_values("at", kind="stable")
            # An observation wins a tie with a forecast.
            offered = offered.iloc[np.lexsort((own[ISSUED].isna(), issued))]
            found = pd.merge_asof(asked, offered, on="at", by="cell")["value"]
            plain = rows[name].where(self._plainly_known(name, times) <= at)
            rows[name] = plain.mask(cell >= 0, found.set_axis(rows.index[asked.index]))
        return rows

    def _plainly_known(self, name: str, times: np.ndarray) -> np.ndarray:
        """Return when values without an issue time were known: always, or at their own time beside an archive."""
        return np.where(self.is_archived(name, times), times, ALWAYS)
