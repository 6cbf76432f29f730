"""Windows gathered on demand from one copy of the table, each as it was known at its origin."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tkcast.config.params import Params, WindowParams
from tkcast.data.panel import Panel
from tkcast.data.power import inverse_box_cox
from tkcast.data.preparation import Preparation

CYCLES_BEHIND = 8


@dataclass(frozen=True)
class Batch:
    """All that a forecast may depend on, in scaled units. Shapes are explained in `model/network.py`."""

    past: Tensor  # [B, L] trend + residual; where absent, the last value present
    past_present: Tensor  # [B, L] recorded or repaired
    past_imputed: Tensor  # [B, L] repaired or absent
    past_residual: Tensor  # [B, L] z-scored
    past_trend: Tensor  # [B, L] min-max scaled
    past_numbers: Tensor  # [B, L, feature] observed covariates
    past_codes: Tensor  # [B, L, feature]
    known_numbers: Tensor  # [B, L + F, feature] known and static covariates, calendar
    known_codes: Tensor  # [B, L + F, feature]
    seasonal: Tensor  # [B, L + F] the training profile
    clock: Tensor  # [B, L + F]
    target: Tensor  # [B] which target column


@dataclass(frozen=True)
class InputSizes:
    lookback: int
    gap: int
    horizon: int
    target_names: list[str]
    known_numbers: int
    known_cardinalities: list[int]
    past_numbers: int
    past_cardinalities: list[int]

    @property
    def targets(self) -> int:
        return len(self.target_names)

    @property
    def span(self) -> int:
        return self.lookback + self.gap + self.horizon

    @property
    def has_known(self) -> bool:
        return bool(self.known_numbers or self.known_cardinalities)

    @property
    def has_observed(self) -> bool:
        return bool(self.past_numbers or self.past_cardinalities)


class Windows:
    """An origin is a row number of `self.panel`, which has empty rows around each series."""

    def __init__(self, panel: Panel, preparation: Preparation, window: WindowParams) -> None:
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
        self.panel = panel = panel.reframed(panel.first - margin, panel.first + panel.lengths + self.lead)
        owner = panel.series_of_row
        repairs = preparation.cleaner.repair(panel)
        seasonal = decomposition.seasonal(panel)
        # Offsets are removed in float64: float32 cannot tell 1e9 from 1e9 + 10.
        self.baseline, unit = seasonal + scaler.centre[owner], scaler.unit[owner]
        ahead, behind = preparation.encoding.ahead(panel), preparation.encoding.behind(panel)
        self.sizes = InputSizes(
            lookback=self.lookback,
            gap=self.gap,
            horizon=self.horizon,
            target_names=panel.columns.target,
            known_numbers=ahead.numbers.shape[1],
            known_cardinalities=ahead.cardinalities,
            past_numbers=behind.numbers.shape[1],
            past_cardinalities=behind.cardinalities,
        )
        self._seen = np.cumsum(~np.isnan(panel.targets).all(axis=1))
        self.first_origins = panel.observed_span[0]
        """For each series, the earliest position that a forecast may be made from."""
        self.device = torch.device("cpu")
        self._tables = {
            name: torch.tensor(np.ascontiguousarray(values))
            for name, values in {
                "recorded": _scaled(decomposition.transformed(panel, panel.targets) - self.baseline, unit),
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
    def for_scoring(cls, panel: Panel, preparation: Preparation, params: Params, start: int) -> Self:
        """For forecasts from position `start` on.

        A new series is scaled by its rows before then or, if it begins too late for that, by its first look-back.
        """
        window, first = params.window, panel.observed_span[0]
        history_end = np.maximum(start - window.gap, first + (window.lookback or 1))
        windows = cls(panel, preparation.for_panel(panel, history_end, params), window)
        windows.first_origins = np.where(np.isin(panel.series, preparation.series), first, history_end - 1)
        return windows

    def to(self, device: torch.device) -> "Windows":
        moved = copy.copy(self)
        moved.device, moved._tables = device, {name: table.to(device) for name, table in self._tables.items()}
        return moved

    def training_origins(self, end: int) -> np.ndarray:
        """Origins with some history behind them and a value to learn ahead, all before position `end`."""
        rows = self._origins_within(self.first_origins, np.minimum(self.panel.observed_span[1], end))
        behind = self._seen[rows] - self._seen[rows - self.lookback]
        usable = (behind > 0) & self.has_labels(rows)
        return rows[usable & (behind >= min(self.lookback / 2, behind[usable].max(initial=0)))]

    def scored_origins(self, start: int, end: int, stride: int = 1) -> np.ndarray:
        """Origins whose forecasts lie in positions `start` to `end`, the first beginning at `start`.

        If that stretch is shorter than the horizon, the one forecast that begins there runs past its end.
        """
        first, stop = np.maximum(self.first_origins, start - self.gap - 1), np.minimum(self.panel.observed_span[1], end)
        stop = np.where(stop > first + self.gap + 1, np.maximum(stop, first + self.lead + 1), stop)
        rows = self._origins_within(first, stop)
        return rows[(self.panel.positions[rows] + self.gap + 1 - start) % stride == 0]

    def has_labels(self, origins: np.ndarray) -> np.ndarray:
        return self._seen[origins + self.lead] > self._seen[origins + self.gap]

    def last_origins(self) -> np.ndarray:
        """Each series' last row with a target value."""
        return self.panel.starts + self.panel.observed_span[1] - 1 - self.panel.first

    def forecast_rows(self, origins: np.ndarray) -> np.ndarray:
        return origins[:, None] + np.arange(self.gap + 1, self.lead + 1)

    def batch(self, origins: np.ndarray, targets: np.ndarray) -> Batch:
        origin, target = self._tensor(origins), self._tensor(targets)
        values, imputed = self._as_known(origin, target, self.lookback + self.moving_average - 1)
        present = ~values.isnan()
        values = _carried_forward(values, present)
        trend = self._trend(values)
        recent = slice(-self.lookback, None)
        residual_spread, trend_low, trend_range = self._tables["scales"][self._tables["owner"][origin], target].T[
            ..., None
        ]
        first, span = origin - self.lookback + 1, self.lookback + self.lead
        return Batch(
            past=values[:, recent],
            past_present=present[:, recent],
            past_imputed=imputed[:, recent],
            past_residual=(values[:, recent] - trend) / residual_spread,
            past_trend=(trend - trend_low) / trend_range,
            past_numbers=self._rows("past_numbers", first, self.lookback),
            past_codes=self._rows("past_codes", first, self.lookback),
            known_numbers=self._rows("known_numbers", first, span),
            known_codes=self._rows("known_codes", first, span),
            seasonal=self._cells("seasonal", target, first, span),
            clock=self._rows("clock", first, span),
            target=target,
        )

    def labels(self, origins: np.ndarray, targets: np.ndarray, *, skip_spikes: bool) -> Tensor:
        """[B, H] recorded values in scaled units, NaN where there is none: a repair is never a label."""
        first, target = self._tensor(origins) + self.gap + 1, self._tensor(targets)
        recorded = self._cells("recorded", target, first, self.horizon)
        if skip_spikes:
            return recorded.masked_fill(self._cells("delay", target, first, self.horizon) > 0, torch.nan)
        return recorded

    def history(self, origins: np.ndarray, targets: np.ndarray, length: int) -> np.ndarray:
        """[B, length] in original units, as known at each origin, with gaps filled along the profile."""
        values, _ = self._as_known(self._tensor(origins), self._tensor(targets), length)
        rows = origins[:, None] + np.arange(1 - length, 1)
        return self._unscaled(_carried_forward(values, ~values.isnan()), rows, targets)

    def known_ahead(self, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The known numbers [B, H, feature] and the clock [B, H] of the steps forecast."""
        first = self._tensor(origins) + self.gap + 1
        numbers, clock = (self._rows(name, first, self.horizon).cpu().numpy() for name in ("known_numbers", "clock"))
        return numbers, clock

    def recorded(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """[B, L]: which values of the look-back were."""
        return ~np.isnan(self._recent(origins, targets))

    def share_missing(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """[B, 1], of the look-back's later half."""
        return np.isnan(self._recent(origins, targets)[:, self.lookback // 2 :]).mean(axis=1, keepdims=True)

    def in_original_units(self, forecast: Tensor, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self._unscaled(forecast, self.forecast_rows(origins), targets).clip(*self.limits(origins, targets))

    def limits(self, origins: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[B, 1] each: the lowest and the highest that a forecast may be."""
        series, recent = self.panel.series_of_row[origins], self._recent(origins, targets)
        lowest, highest = np.fmin.reduce(recent, axis=1), np.fmax.reduce(recent, axis=1)
        floor = np.where((self.scaler.floor_at_zero[series, targets] > 0) & ~(lowest < 0), 0, -np.inf)
        # A network can learn nothing from a target that has never moved.
        constant = (self.scaler.spread[series, targets] == 0) & (lowest == highest)
        return np.where(constant, lowest, floor)[:, None], np.where(constant, lowest, np.inf)[:, None]

    def _recent(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.panel.targets[origins[:, None] + np.arange(1 - self.lookback, 1), targets[:, None]]

    def _trend(self, values: Tensor) -> Tensor:
        """[B, L]. A centred mean stays within the window, by repeating the origin's value beyond it."""
        length = self.moving_average
        if self.decomposition.centred:
            values = torch.cat([values[:, length // 2 :], values[:, -1:].expand(-1, length // 2)], 1)
        totals = functional.pad(values.double().cumsum(1), (1, 0))
        return ((totals[:, length:] - totals[:, :-length]) / length).float()

    def _origins_within(self, first: np.ndarray, end: np.ndarray) -> np.ndarray:
        positions, owner = self.panel.positions, self.panel.series_of_row
        return np.nonzero((positions >= first[owner]) & (positions + self.lead < end[owner]))[0]

    def _as_known(self, origin: Tensor, target: Tensor, length: int) -> tuple[Tensor, Tensor]:
        first = origin - length + 1
        delay = self._cells("delay", target, first, length)
        settled = (delay > 0) & (delay <= torch.arange(length - 1, -1, -1, device=self.device))
        recorded = self._cells("recorded", target, first, length)
        return torch.where(
            settled, self._cells("repaired", target, first, length), recorded
        ), settled | recorded.isnan()

    def _unscaled(self, values: Tensor, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        series, powers = self.panel.series_of_row[rows[:, 0]], self.decomposition.powers
        unscaled = (
            values.cpu().numpy() * self.scaler.unit[series, targets, None] + self.baseline[rows, targets[:, None]]
        )
        return unscaled if powers is None else inverse_box_cox(unscaled, powers[series, targets, None])

    def _cells(self, name: str, target: Tensor, first: Tensor, length: int) -> Tensor:
        table = self._tables[name]
        return table.view(-1).unfold(0, length, 1).index_select(0, target * table.shape[1] + first)

    def _rows(self, name: str, first: Tensor, length: int) -> Tensor:
        return self._tables[name].unfold(0, length, 1).movedim(-1, 1).index_select(0, first)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.device)


def reach_of(preparation: Preparation, window: WindowParams) -> int:
    """How many rows up to its origin can bear on a forecast. Cleaning and covariates look a few cycles further."""
    behind = CYCLES_BEHIND * next(iter(preparation.grid.periods), 1) + preparation.cleaner.max_gap
    return (window.lookback or 0) + preparation.decomposition.moving_average + behind


def every_target(origins: np.ndarray, targets: int) -> tuple[np.ndarray, np.ndarray]:
    """Pair each origin with each target."""
    return np.repeat(origins, targets), np.tile(np.arange(targets), len(origins))


def sample_pairs(origins: np.ndarray, targets: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of origin and target, or a fixed sample of `most` of them."""
    pairs = len(origins) * targets
    # Drawn, not strided: a stride could fall in step with the daily cycle or with the targets.
    chosen = np.arange(pairs) if pairs <= most else np.sort(np.random.default_rng(0).choice(pairs, most, False))
    return origins[chosen // targets], chosen % targets


def last_present(present: Tensor) -> Tensor:
    """[B, L]: for each step, the latest one up to it that is present, or 0."""
    length = present.shape[1]
    steps = torch.arange(length, device=present.device) * present
    if torch.compiler.is_exporting():  # ONNX has no running maximum
        return functional.max_pool1d(functional.pad(steps[:, None].float(), (length - 1, 0)), length, 1)[:, 0].long()
    return steps.cummax(1).values


def _scaled(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """[target, row]. The clip keeps the square of a wild reading within float32."""
    return (values / unit).clip(-1e12, 1e12).T.astype(np.float32)


def _carried_forward(values: Tensor, present: Tensor) -> Tensor:
    """Fill each hole from the last value before it, and leading ones with the mean of what is there."""
    if present.all():
        return values
    carried = values.gather(1, last_present(present))
    return torch.where(carried.isnan(), values.nanmean(1, keepdim=True), carried).nan_to_num()
