"""Windows gathered on demand from one copy of the table, each as it was known at its origin."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tkcast.config.params import Params, WindowParams
from tkcast.data.features.box_cox import box_cox, inverse_box_cox
from tkcast.data.features.closures import closed_cells
from tkcast.data.features.inputs import Batch, InputSizes
from tkcast.data.features.latest_level import LatestLevel
from tkcast.data.features.limits import is_closed, limits_of
from tkcast.data.features.past import Past
from tkcast.data.features.preparation import Preparation
from tkcast.data.features.references import References
from tkcast.data.quality.faults import Faults, is_masked
from tkcast.data.quality.level_shifts import find_level_shifts
from tkcast.data.quality.peaks import YEARLY_LEEWAY, YEARS
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import Stretch, bounds
from tkcast.data.time_grid.grid import DAY

# How far beyond the look-back cleaning and covariates can reach.
CYCLES_BEHIND = 8
# A series is short if it has less than a look-back and this many horizons to train on.
FEWEST_HORIZONS = 2
FAR_BELOW = -1e30
# The clip keeps the square of a wild reading within float32.
LARGEST_SCALED = 1e12


class Windows:
    """The windows of a panel. An origin is a row number of `self.panel`, which has empty rows around each series.

    That panel has the values that can be trusted in the end, for labels and scores. `self.recorded` has them all.
    """

    def __init__(self, panel: Panel, preparation: Preparation, params: Params) -> None:
        window = params.window
        assert window.lookback is not None
        assert panel.series == preparation.series
        self.lookback, self.gap, self.horizon, self.lead = (
            window.lookback,
            window.gap,
            window.horizon,
            window.lead,
        )
        self.decomposition = decomposition = preparation.decomposition
        self.moving_average = decomposition.moving_average
        self.preparation, self.scaler = preparation, (scaler := preparation.scaler)
        self.reach = reach_of(preparation, window)
        margin = max(self.lookback + self.moving_average, *panel.grid.periods, 0)
        self.recorded = panel = panel.reframed(panel.first - margin, panel.first + panel.lengths + self.lead)
        owner = panel.series_of_row
        repairs = preparation.cleaner.repair(panel)
        self.faults, seasonal = repairs.faults, decomposition.seasonal(panel)
        self.panel = panel.without(self.faults.untrusted)
        # Offsets are removed in float64: float32 cannot tell 1e9 from 1e9 + 10.
        self.baseline, unit = seasonal + scaler.centre[owner], scaler.unit[owner]
        ahead, behind = preparation.encoding.known_features(panel), preparation.encoding.observed_features(panel)
        self.known, self.observed = ahead, behind
        self.flagged = closed_cells(panel, preparation.encoding.closures)
        # A closed day says nothing of demand, so it counts as blank. A sale on such a day does not.
        self.closed = self.flagged & (panel.targets == 0)
        self._seen = np.cumsum(~np.isnan(self.panel.targets).all(axis=1))
        self._training_end, self._is_fitted = self.panel.end, np.ones(len(panel.series), bool)
        recorded = _scaled(decomposition.transformed(panel, panel.targets) - self.baseline, unit)
        self._silence = _silences(panel, self.faults)
        self._shifts = None
        if params.clean.level_shifts:
            # A reading that only awaits confirmation may be the first at a new level.
            values = np.where(self.faults.until > self.faults.since, np.nan, recorded.T.astype(np.float64))
            self._shifts = find_level_shifts(panel, values, seasonal / unit, scaler.centre / scaler.unit, self.lookback)
        shifts, powers = self._shifts, decomposition.powers
        self.past = Past(
            panel,
            length=window.history or self.lookback,
            faults=self.faults,
            delay=repairs.delay,
            closed=self.closed,
            peaks=(peaks := decomposition.plain_peaks(panel)),
            latest_level=LatestLevel(shifts, scaler, powers, owner, self.baseline) if shifts else None,
        )
        self.references = References(
            self.past, preparation.encoding, ahead, seasonal if peaks is None else seasonal - peaks
        )
        self.sizes = InputSizes(
            lookback=self.lookback,
            gap=self.gap,
            horizon=self.horizon,
            target_names=panel.columns.target,
            known_numbers=ahead.numbers.shape[1],
            known_cardinalities=ahead.cardinalities,
            past_numbers=behind.numbers.shape[1],
            past_cardinalities=behind.cardinalities,
            references=self.references.count if window.history and params.model.far_offsets else 0,
        )
        verdicts = {name: getattr(self.faults, name).T for name in ("since", "until", "held")}
        self.first_origins = panel.start
        """For each series, the earliest position that a forecast may be made from."""
        self.device = torch.device("cpu")
        self._tables = {
            name: torch.from_numpy(np.require(values, requirements=["C", "W"]))
            for name, values in {
                "recorded": recorded,
                **(verdicts if self.faults.ever.any() else {}),
                **({"closed": self.closed.T} if self.closed.any() else {}),
                "repaired": _scaled(decomposition.transformed(panel, repairs.values) - self.baseline, unit),
                "seasonal": _scaled(seasonal, unit),
                "delay": repairs.delay.T,
                "clock": panel.grid.clock(panel.positions),
                "owner": owner,
                "known_numbers": ahead.numbers,
                "known_codes": ahead.codes,
                "past_numbers": behind.numbers,
                "past_codes": behind.codes,
                "scales": np.stack([scaler.residual_spread, scaler.trend_low, scaler.trend_range], -1, dtype="f4"),
            }.items()
        }

    @classmethod
    def for_scoring(cls, panel: Panel, preparation: Preparation, params: Params, start: int | np.ndarray) -> Self:
        """Build windows for forecasts from position `start` on, and for training on the rows before it.

        A new series is scaled by its rows before then or, if it begins too late for that, by its first look-back.
        """
        window, first = params.window, panel.start
        history_end = np.maximum(start - window.gap, first + (window.lookback or 1))
        windows = cls(panel, preparation.for_panel(panel, history_end, params), params)
        windows._training_end = np.minimum(windows._training_end, start)
        windows._is_fitted = np.isin(panel.series, preparation.series)
        windows.first_origins = np.where(windows._is_fitted, first, history_end - 1)
        return windows

    def to(self, device: torch.device) -> "Windows":
        moved = copy.copy(self)
        moved.device, moved._tables = device, {name: table.to(device) for name, table in self._tables.items()}
        return moved

    def training_rows(self, *, with_new_series: bool = False) -> Panel:
        """Return the trusted rows that a model may learn from."""
        return self.panel.before(self._training_end).only(self._is_fitted | with_new_series)

    def training_origins(self, *, to_the_end: bool = False) -> np.ndarray:
        """Return the origins with some history behind them and a value to learn ahead.

        The horizon may run past the training rows if `to_the_end`, or in a short series, which would have hardly any.
        """
        end = self._training_end
        is_short = (end - self.first_origins < self.lookback + FEWEST_HORIZONS * self.lead) | to_the_end
        rows = self._origins_within(self.first_origins, np.where(is_short, end + self.horizon - 1, end))
        behind = self._seen[rows] - self._seen[rows - self.lookback]
        last = np.minimum(rows + self.lead, rows + end[self.panel.series_of_row[rows]] - 1 - self.panel.positions[rows])
        usable = (behind > 0) & (self._seen[last] > self._seen[rows + self.gap])
        return rows[usable & (behind >= min(self.lookback / 2, behind[usable].max(initial=0)))]

    def scored_origins(self, stretch: Stretch, stride: int = 1) -> np.ndarray:
        """Return the origins whose forecasts lie in `stretch`, the first beginning at its start.

        If that stretch is shorter than the horizon, the one forecast that begins there runs past its end.
        """
        start, end = bounds(stretch, self.panel)
        first, stop = (
            np.maximum(self.first_origins, start - self.gap - 1),
            np.minimum(self.recorded.end, end),
        )
        stop = np.where(stop > first + self.gap + 1, np.maximum(stop, first + self.lead + 1), stop)
        rows = self._origins_within(first, stop)
        return rows[(self.panel.positions[rows] + self.gap + 1 - start[self.panel.series_of_row[rows]]) % stride == 0]

    def has_labels(self, origins: np.ndarray) -> np.ndarray:
        return self._seen[origins + self.lead] > self._seen[origins + self.gap]

    def forecast_rows(self, origins: np.ndarray) -> np.ndarray:
        """Return the rows [B, H] that are forecast from each origin."""
        return origins[:, None] + self.steps

    @property
    def steps(self) -> np.ndarray:
        """The distances [H] from an origin to the rows that are forecast."""
        return np.arange(self.gap + 1, self.lead + 1)

    def batch(self, origins: np.ndarray, targets: np.ndarray, *, far: bool = True) -> Batch:
        """Gather the network's inputs for each pair of origin and target, as they were known at that origin.

        Unless `far`, they hold only the look-back, and no references.
        """
        return self.batch_with(origins, targets, self.scaled_references(origins, targets, far=far))

    def batches(self, origins: np.ndarray, targets: np.ndarray, size: int) -> Iterator[Batch]:
        """Gather the inputs `size` windows at a time. The references are found at once, as for the trees."""
        references = self.scaled_references(origins, targets)
        for part in (slice(first, first + size) for first in range(0, len(origins), size)):
            yield self.batch_with(origins[part], targets[part], references[part])

    def batch_with(self, origins: np.ndarray, targets: np.ndarray, scaled_references: np.ndarray) -> Batch:
        """Gather the inputs of windows whose references have been found already."""
        origin, target = self._tensor(origins), self._tensor(targets)
        length, back = self.lookback + self.moving_average - 1, self._tensor(self._steps_back(origins, targets))
        values, imputed = self._as_known(origin, target, length, back)
        if "closed" in self._tables:
            closed = self._cells("closed", target, origin - back - length + 1, length)
            values, imputed = values.masked_fill(closed, torch.nan), imputed | closed
        references = self._tensor(scaled_references)
        values = self._at_the_latest_level(values, origins - back.cpu().numpy(), targets)
        present = ~values.isnan()
        values = _carried_forward(values, present)
        trend = self._trend(values)
        recent = slice(-self.lookback, None)
        residual_spread, trend_low, trend_range = self._tables["scales"][self._tables["owner"][origin], target].T[
            ..., None
        ]
        first, span = origin - self.lookback + 1, self.lookback + self.lead

        def over_window(read: Callable[[Tensor, int], Tensor]) -> Tensor:
            if not back.any():
                return read(first, span)
            return torch.cat([read(first - back, self.lookback), read(origin + 1, self.lead)], 1)

        return Batch(
            past=values[:, recent],
            past_present=present[:, recent],
            past_imputed=imputed[:, recent],
            past_residual=(values[:, recent] - trend) / residual_spread,
            past_trend=(trend - trend_low) / trend_range,
            past_numbers=self._rows("past_numbers", first - back, self.lookback),
            past_codes=self._rows("past_codes", first - back, self.lookback),
            known_numbers=over_window(partial(self._rows, "known_numbers")),
            known_codes=over_window(partial(self._rows, "known_codes")),
            seasonal=over_window(partial(self._cells, "seasonal", target)),
            clock=over_window(partial(self._rows, "clock")),
            target=target,
            references=references.nan_to_num(),
            references_present=~references.isnan(),
        )

    def labels(self, origins: np.ndarray, targets: np.ndarray, *, held_out: bool = False) -> Tensor:
        """Return the scaled values to learn [B, H]: NaN for repairs, faults and, unless asked for, `held_out` rows."""
        first, target = self._tensor(origins) + self.gap + 1, self._tensor(targets)
        cells = self.forecast_rows(origins), targets[:, None]
        is_hidden = self.is_held_out(origins) & (not held_out)
        unusable = self._tensor(self.faults.untrusted_at(cells) | self.closed[cells] | is_hidden)
        unusable |= self._cells("delay", target, first, self.horizon) > 0
        values = self._cells("recorded", target, first, self.horizon).masked_fill(unusable, torch.nan)
        if self._shifts is None:
            return values
        return values - self._tensor(self._gains(origins, targets)).float() * self._cells(
            "seasonal", target, first, self.horizon
        )

    def is_held_out(self, origins: np.ndarray) -> np.ndarray:
        """Mark the forecast steps [B, H] that lie beyond the training rows."""
        steps = self.panel.positions[origins, None] + self.steps
        return steps >= self._training_end[self.panel.series_of_row[origins], None]

    def actual(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the values to score against [B, H], in original units."""
        return self.panel.targets[self.forecast_rows(origins), targets[:, None]]

    def history(self, origins: np.ndarray, targets: np.ndarray, length: int) -> np.ndarray:
        """Return past values [B, length] in original units, as known at each origin, gaps filled along the profile."""
        back = self._tensor(self._steps_back(origins, targets))
        values, _ = self._as_known(self._tensor(origins), self._tensor(targets), length, back)
        rows = origins[:, None] + np.arange(1 - length, 1)
        return self._unscaled(
            _carried_forward(values, ~values.isnan()), self.baseline[rows, targets[:, None]], origins, targets
        )

    def from_past(self, forecast: np.ndarray, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Finish a forecast [B, H] that was made from `self.past`: give it its yearly peaks, and bound it."""
        return self.bounded(forecast + self.past.peaks_ahead(origins, targets, self.steps[None]), origins, targets)

    def repeated(self, origins: np.ndarray, targets: np.ndarray, period: int) -> np.ndarray:
        """Return the seasonal naive forecast [B, H]. After a long silence, it is of the last cycle with values."""
        return self.history(origins, targets, period)[:, (self.steps - 1) % period]

    def silence(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Count the steps [B] from the last value that could be trusted to each origin."""
        return self._silence[origins, targets]

    def baseline_ahead(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the baseline [B, H] to which a network's forecast is added."""
        # Far below the floor, so that whatever a network adds, in torch or in an exported graph, the forecast is 0.
        return np.where(is_closed(self, origins, targets), FAR_BELOW, self._gained_baseline(origins, targets))

    def bounded(self, forecast: np.ndarray, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Hold a forecast [B, H] within its limits, and at 0 in closed hours. The last cycle stands in for NaN."""
        if np.isnan(forecast).any():
            cycle = next(iter(self.panel.grid.periods), 1)
            forecast = np.where(np.isnan(forecast), self.repeated(origins, targets, cycle), forecast)
        return np.where(is_closed(self, origins, targets), 0, forecast).clip(*self.limits(origins, targets))

    def known_ahead(self, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the known numbers [B, H, feature] and the clock [B, H] of the steps forecast."""
        first = self._tensor(origins) + self.gap + 1
        numbers, clock = (self._rows(name, first, self.horizon).cpu().numpy() for name in ("known_numbers", "clock"))
        return numbers, clock

    def is_recorded(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Mark the values of the look-back [B, L] that were recorded and could be trusted."""
        return ~np.isnan(self.recent(origins, targets))

    def share_missing(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the share of missing values [B, 1] in the look-back's later half."""
        return np.isnan(self.recent(origins, targets)[:, self.lookback // 2 :]).mean(axis=1, keepdims=True)

    def in_original_units(self, forecast: Tensor, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self._unscaled(forecast, self.baseline_ahead(origins, targets), origins, targets).clip(
            *self.limits(origins, targets)
        )

    def limits(self, origins: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return limits_of(self, origins, targets)

    def scaled_references(self, origins: np.ndarray, targets: np.ndarray, *, far: bool = True) -> np.ndarray:
        """Return the references [B, H, count] in the network's units."""
        if not far or not self.sizes.references:
            return np.zeros((len(origins), self.horizon, 0), np.float32)
        values, series = self.references.of(origins, targets, self.steps[None]), self.panel.series_of_row[origins]
        if (powers := self.decomposition.powers) is not None:
            values = box_cox(values, powers[series, targets, None, None])
        scaled = (values - self._gained_baseline(origins, targets)[..., None]) / self.scaler.unit[
            series, targets, None, None
        ]
        return scaled.clip(-LARGEST_SCALED, LARGEST_SCALED).astype(np.float32)

    def recent(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the look-back [B, L] as recorded, with NaN for what was masked at the origin."""
        ages = self._steps_back(origins, targets)[:, None] + np.arange(self.lookback - 1, -1, -1)
        cells = origins[:, None] - ages, targets[:, None]
        if "since" not in self._tables:
            return self.recorded.targets[cells]
        masked = is_masked(ages, self.faults.since[cells], self.faults.until[cells], self.faults.held[cells])
        return np.where(masked, np.nan, self.recorded.targets[cells])

    def _steps_back(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return how far each look-back moves back: after a long silence, whole cycles to where there were values."""
        silence = self.silence(origins, targets)
        if not silence.any():
            return silence
        cycle = max((period for period in self.panel.grid.periods if period <= self.lookback), default=1)
        back = -(-silence // cycle) * cycle
        has_values = self.panel.positions[origins] - back >= self.recorded.start[self.panel.series_of_row[origins]]
        return np.where((2 * silence >= self.lookback) & has_values, back, 0)

    def _gained_baseline(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the baseline ahead [B, H], with its profile as it has grown in a level shift."""
        baseline = self.baseline[self.forecast_rows(origins), targets[:, None]]
        centre = self.scaler.centre[self.panel.series_of_row[origins], targets, None]
        return baseline if self._shifts is None else baseline + self._gains(origins, targets) * (baseline - centre)

    def _gains(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        assert self._shifts is not None
        return self._shifts.gain[self._shifts.active[origins - self._steps_back(origins, targets), targets], None]

    def _at_the_latest_level(self, values: Tensor, ends: np.ndarray, targets: np.ndarray) -> Tensor:
        """Move the values before a level shift by its size, and take the profile's gain out of those after it."""
        if self._shifts is None or not (number := self._shifts.active[ends, targets]).any():
            return values
        shifts, length = self._shifts, values.shape[1]
        level, size, gain = (
            self._tensor(own[number, None]).float() for own in (shifts.level, shifts.size, shifts.gain)
        )
        is_before = self._tensor(ends[:, None] + np.arange(1 - length, 1) < shifts.row[number, None])
        seasonal = self._cells("seasonal", self._tensor(targets), self._tensor(ends) - length + 1, length)
        has_moved = is_before & shifts.is_at_the_old_level(values, level, size)
        on_the_way = self._tensor(ends[:, None] + np.arange(1 - length, 1) >= shifts.row[number, None] - shifts.ramp)
        return torch.where(has_moved, torch.where(on_the_way, level, values + size), values - gain * seasonal)

    def _trend(self, values: Tensor) -> Tensor:
        """Compute the moving average [B, L]. A centred one repeats the origin's value rather than look beyond it."""
        length = self.moving_average
        if self.decomposition.centred:
            values = torch.cat([values[:, length // 2 :], values[:, -1:].expand(-1, length // 2)], 1)
        totals = functional.pad(values.double().cumsum(1), (1, 0))
        return ((totals[:, length:] - totals[:, :-length]) / length).float()

    def _origins_within(self, first: np.ndarray, end: np.ndarray) -> np.ndarray:
        positions, owner = self.panel.positions, self.panel.series_of_row
        return np.nonzero((positions >= first[owner]) & (positions + self.lead < end[owner]))[0]

    def _as_known(self, origin: Tensor, target: Tensor, length: int, back: Tensor) -> tuple[Tensor, Tensor]:
        """Return the `length` values that end `back` steps before each origin, and which are repaired or absent."""
        first, ages = origin - back - length + 1, back[:, None] + torch.arange(length - 1, -1, -1, device=self.device)
        delay, recorded = (self._cells(name, target, first, length) for name in ("delay", "recorded"))
        if "since" in self._tables:
            verdicts = (self._cells(name, target, first, length) for name in ("since", "until", "held"))
            recorded = recorded.masked_fill(is_masked(ages, *verdicts), torch.nan)
        settled = (delay > 0) & (delay <= ages)
        return torch.where(
            settled, self._cells("repaired", target, first, length), recorded
        ), settled | recorded.isnan()

    def _unscaled(self, values: Tensor, baseline: np.ndarray, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        series, powers = self.panel.series_of_row[origins], self.decomposition.powers
        unscaled = values.cpu().numpy() * self.scaler.unit[series, targets, None] + baseline
        return unscaled if powers is None else inverse_box_cox(unscaled, powers[series, targets, None])

    def _cells(self, name: str, target: Tensor, first: Tensor, length: int) -> Tensor:
        table = self._tables[name]
        return table.view(-1).unfold(0, length, 1).index_select(0, target * table.shape[1] + first)

    def _rows(self, name: str, first: Tensor, length: int) -> Tensor:
        return self._tables[name].unfold(0, length, 1).movedim(-1, 1).index_select(0, first)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.device)


def reach_of(preparation: Preparation, window: WindowParams) -> int:
    """Count the rows up to its origin that can affect a forecast. Cleaning and covariates add a few cycles."""
    behind = CYCLES_BEHIND * next(iter(preparation.grid.periods), 1) + preparation.cleaner.max_gap
    grid, near = preparation.grid, (window.lookback or 0) + preparation.decomposition.moving_average
    # Whether a day's value is a spike or a yearly peak depends on the years before it.
    years = (366 * YEARS + YEARLY_LEEWAY) * DAY // grid.step + 1 if grid.step >= DAY and not grid.numbered else 0
    return max(near, window.history + years if window.history else 0) + behind


def last_present(present: Tensor) -> Tensor:
    """Return, for each step [B, L], the index of the latest one up to it that is present, or 0."""
    length = present.shape[1]
    steps = torch.arange(length, device=present.device) * present
    if torch.compiler.is_exporting():  # ONNX has no running maximum
        return functional.max_pool1d(functional.pad(steps[:, None].float(), (length - 1, 0)), length, 1)[:, 0].long()
    return steps.cummax(1).values


def _silences(panel: Panel, faults: Faults) -> np.ndarray:
    """Count the steps [row, target] since the last trusted value; 0 for a value that is trusted as it arrives."""
    rows, present = np.arange(len(panel.values), dtype=np.int32)[:, None], ~np.isnan(panel.targets)
    # Whether an earlier reading is ever masked is known by the time that a later one is blank or masked.
    last = np.maximum.accumulate(np.where(present & ~faults.ever, rows, -1), axis=0)
    return np.where(~present | faults.at_once, rows - np.maximum(last, panel.first_rows[panel.series_of_row, None]), 0)


def _scaled(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Divide values by their unit, and lay them out as [target, row] in float32."""
    return (values / unit).clip(-LARGEST_SCALED, LARGEST_SCALED).T.astype(np.float32)


def _carried_forward(values: Tensor, present: Tensor) -> Tensor:
    """Fill each hole from the last value before it, and leading ones with the mean of what is there."""
    if present.all():
        return values
    carried = values.gather(1, last_present(present))
    return torch.where(carried.isnan(), values.nanmean(1, keepdim=True), carried).nan_to_num()
