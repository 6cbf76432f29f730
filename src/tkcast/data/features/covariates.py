"""Covariates and calendar features as network inputs, coded by what the training rows held."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tkcast.data.features.closures import Closure, find_closures
from tkcast.data.features.decompose import trailing_mean
from tkcast.data.features.periods import repeats_yearly
from tkcast.data.quality.clean import bridge_gaps
from tkcast.data.series import calendar
from tkcast.data.series.panel import Panel
from tkcast.data.time_grid.grid import DAY
from tkcast.stored import Stored

# Only the commonest get a code, which bounds the size of an embedding.
MAX_CATEGORIES = 1000
# The share of blanks from which a network can learn what a blank means.
OFTEN_BLANK = 0.05
# With much less, the time of year only names a stretch of the training rows, and the network memorises it.
YEARLY_AFTER = 500 * DAY
# In standard deviations. The clip keeps one absurd reading from swamping a forecast.
LARGEST_INPUT = 10
# A holiday is rare, so its flag is raised towards the size that it would have as a z-score.
HOLIDAY_SCALE = 3
# A known covariate's recent means cover one of this many parts of a cycle, a cycle, and this many cycles.
CYCLE_PARTS, MEMORY_CYCLES = 6, 3
Role = Literal["known", "observed", "static"]
Numbers = list[tuple[str, np.ndarray]]
Codes = list[tuple[np.ndarray, int]]
"""Columns of codes, each with its number of categories."""


class Covariate(Stored):
    name: str
    role: Role
    categories: list[str] | None = None
    mean: float = 0
    spread: float = 1
    has_gaps: bool = False
    often_blank: bool | None = None
    """Whether the network has seen enough values beside a blank in this column to have learned what one means."""

    @property
    def may_be_blank(self) -> bool:
        return self.has_gaps if self.often_blank is None else self.often_blank

    @property
    def is_flag(self) -> bool:
        """Whether the training rows held only 0 and 1, as their variance shows."""
        return self.categories is None and math.isclose(self.spread**2, self.mean * (1 - self.mean), rel_tol=1e-6)


@dataclass(frozen=True)
class Features:
    numbers: np.ndarray
    """[row, feature], float32; 0 (the mean) where missing."""
    codes: np.ndarray
    """[row, feature]; 0 for a missing or unseen category."""
    cardinalities: list[int]
    names: list[str]
    """The names of the columns of `numbers`."""

    def plainest_first(self) -> np.ndarray:
        """Order the columns of `numbers` for a model that cannot take them all: holidays, values, then their means."""
        ranks = [(", mean of" in name, name != "public holiday") for name in self.names]
        return np.array(sorted(range(len(ranks)), key=ranks.__getitem__), int)


class Encoding(Stored):
    covariates: list[Covariate]
    dropped: dict[str, str]
    """Column name to the reason."""
    yearly: bool
    max_gap: int
    closures: list[Closure] = []
    longest: int = 0
    """The steps in the longest series."""

    def names(self, role: Role) -> list[str]:
        return [covariate.name for covariate in self.covariates if covariate.role == role]

    def without(self, dropped: dict[str, str]) -> "Encoding":
        kept = [covariate for covariate in self.covariates if covariate.name not in dropped]
        closures = [closure for closure in self.closures if closure.column not in dropped]
        return self.model_copy(update={"covariates": kept, "dropped": self.dropped | dropped, "closures": closures})

    def changing(self, known: Features) -> tuple[list[int], list[int]]:
        """List the numbers and the codes of the `known_features` that come from no static column."""
        static = {label for name in self.names("static") for label in (name, f"{name}, missing")}
        coded = [c.role for c in self.covariates if c.categories is not None and c.role != "observed"]
        codes = [place for place in range(len(known.cardinalities)) if coded[place : place + 1] != ["static"]]
        return [place for place in known.plainest_first() if known.names[place] not in static], codes

    def known_features(self, panel: Panel) -> Features:
        """Encode what is known of future rows too: known and static columns, and the calendar."""
        numbers, codes = self._encode(panel, ("known", "static"))
        positions, place = panel.distinct_positions
        times = panel.grid.beginnings(positions)
        if panel.columns.holidays:
            holidays = calendar.public_holidays(panel)[:, None]
            scaled = HOLIDAY_SCALE * holidays if panel.grid.step <= DAY else holidays
            numbers += _with_means(panel, "public holiday", scaled)
        if self.yearly:
            waves = calendar.time_of_year(times).T[:, place]
            numbers += zip(("time of year, sine", "time of year, cosine"), waves, strict=True)
        if (numbers or codes) and panel.grid.step <= DAY and not panel.grid.numbered:
            codes.append((times.day_of_week.to_numpy()[place] + 1, 7))
        return _stack(len(place), numbers, codes)

    def observed_features(self, panel: Panel) -> Features:
        """Encode the observed covariates, which are known only up to the origin."""
        return _stack(len(panel.values), *self._encode(panel, ("observed",)))

    def _encode(self, panel: Panel, roles: tuple[Role, ...]) -> tuple[Numbers, Codes]:
        numbers: Numbers = []
        codes = []
        for covariate in (covariate for covariate in self.covariates if covariate.role in roles):
            if covariate.categories is not None:
                codes.append((_coded(panel, covariate.name, covariate.categories), len(covariate.categories)))
                continue
            column = filled(panel, covariate.name, self.max_gap)
            scaled = (column.to_numpy()[:, None] - covariate.mean) / covariate.spread
            numbers += (
                _with_means(panel, covariate.name, scaled) if covariate.role == "known" else [(covariate.name, scaled)]
            )
            if covariate.has_gaps:
                numbers.append((f"{covariate.name}, missing", np.isnan(scaled)))
        return numbers, codes


def fit_encoding(training: Panel, max_gap: int) -> Encoding:
    """Fit each covariate's scale or categories, drop the empty and constant ones, and decide on the time of year."""
    covariates, dropped, has_target = [], {}, ~np.isnan(training.targets).all(axis=1)
    roles: tuple[Role, ...] = ("known", "observed", "static")
    for role in roles:
        for name in getattr(training.columns, role):
            column = training.values[name]
            # A text column that is blank on ordinary days and names the event on others does vary.
            blank_counts = column.dtype != "float64"
            if not column.count():
                dropped[name] = "empty"
            elif column.nunique(dropna=not blank_counts) < 2:
                dropped[name] = "constant"
            elif column.dtype == "float64":
                blank, mean, spread = filled(training, name, max_gap).isna(), column.mean(), column.std(ddof=0)
                gaps = {"has_gaps": bool(blank.any()), "often_blank": bool(blank[has_target].mean() >= OFTEN_BLANK)}
                covariates.append(Covariate(name=name, role=role, mean=mean, spread=spread, **gaps))
            else:
                commonest = column.value_counts().index[:MAX_CATEGORIES]
                has_gaps = bool(column.isna().any())
                covariates.append(Covariate(name=name, role=role, categories=sorted(commonest), has_gaps=has_gaps))
    yearly = np.ptp(training.positions) * training.grid.step >= YEARLY_AFTER and training.grid.months < 12
    yearly = yearly and not training.grid.numbered
    # On its own the time of year costs a vector for every step, so the rows must show that it matters.
    yearly = yearly and (
        any(c.role == "known" for c in covariates) or training.columns.holidays or repeats_yearly(training)
    )
    closures, longest = find_closures(training), int(np.max(training.end - training.start, initial=0))
    encoding = Encoding(
        covariates=covariates, dropped={}, yearly=bool(yearly), max_gap=max_gap, closures=closures, longest=longest
    )
    return encoding.without(dropped)


def filled(panel: Panel, name: str, max_gap: int) -> pd.Series:
    """Return a covariate with its short gaps closed. An observed one is carried forward, so nothing later leaks."""
    column = panel.values[name]
    if name in panel.columns.static:
        return pd.Series(panel.first_values(name).array.repeat(panel.lengths))
    if column.dtype != "float64" or not max_gap:
        return column
    if name in panel.columns.known:
        return pd.Series(bridge_gaps(panel, column.to_numpy()[:, None], max_gap)[0][:, 0])
    return column.groupby(panel.series_of_row).ffill(limit=max_gap)


def _coded(panel: Panel, name: str, categories: list[str]) -> np.ndarray:
    is_static = name in panel.columns.static
    place, distinct = pd.factorize(panel.first_values(name) if is_static else panel.values[name])
    codes = np.append(pd.Index(categories).get_indexer(distinct) + 1, 0)[place]
    return codes.repeat(panel.lengths) if is_static else codes


def _with_means(panel: Panel, name: str, values: np.ndarray) -> Numbers:
    """Return the values and their recent means: buildings warm slowly, and a holiday affects the day after."""
    cycle = next(iter(panel.grid.periods), 1)
    lengths = sorted({length for length in (cycle // CYCLE_PARTS, cycle, MEMORY_CYCLES * cycle) if length > 1})
    return [(name, values), *((f"{name}, mean of {n} steps", trailing_mean(panel, values, n)) for n in lengths)]


def _stack(rows: int, numbers: Numbers, codes: Codes) -> Features:
    # Each column is written whole, and the table is turned once: far quicker than striding through it.
    table = np.empty((len(numbers), rows), np.float32)
    for own, (_, values) in zip(table, numbers, strict=True):
        np.clip(values.ravel(), -LARGEST_INPUT, LARGEST_INPUT, out=own)
        own[np.isnan(own)] = 0
    return Features(
        numbers=np.ascontiguousarray(table.T),
        codes=np.column_stack([np.empty((rows, 0), np.int64), *(column for column, _ in codes)]),
        cardinalities=[count for _, count in codes],
        names=[name for name, _ in numbers],
    )
