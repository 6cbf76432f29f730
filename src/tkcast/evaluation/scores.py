"""A model's scores on the validation and test parts, beside the baselines."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tkcast.data.features.windows import Windows
from tkcast.data.reading.packing import joined
from tkcast.data.series.panel import Panel
from tkcast.data.series.partitions import sampled
from tkcast.data.series.split import Part, bounds
from tkcast.evaluation.backtest import issued_ahead, joined_table, reads_forecasts
from tkcast.evaluation.baselines import Baselines, present_forecast
from tkcast.evaluation.groups import errors_by_group, errors_by_level
from tkcast.evaluation.metrics import Errors, Totals, band_terms, point_terms
from tkcast.evaluation.peaks import peak_errors
from tkcast.forecasting.rolling import (
    Rolling,
    check_scorable,
    on_schedule,
    roll_as_issued,
    roll_within,
    rolled_partitions,
    tracked_bands,
)
from tkcast.forecasting.tables import quantiles_of, with_quantiles
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import TAIL, Band
from tkcast.models.seasonal_naive import mase_unit

# The forecast values that are scored follow train.steps, so that scoring costs a small part of any fit. The validation
# part has steered the fit, and is only shown beside the test part.
SCORED_A_STEP, FEWEST_SCORED, MOST_SCORED, VALIDATION_SHARE = 400, 150_000, 1_500_000, 0.4
SAMPLE_CYCLES, MOST_SAMPLE_STEPS = 7, 1000
CHECKED_LEVELS = (0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975)
SERIES_TOTALS = {"volume": "volume", "absolute_error": "missed", "signed_error": "signed"}
# The plotted sample takes a cycle to be from a day of hours to a day of quarter hours.
SHORTEST_CYCLE, LONGEST_CYCLE = 24, 96


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, dict[str, dict[str, float]]]
    """Part, then method, then metric. A metric that cannot be worked out is absent. The rest is of the test part."""
    by_step: pd.DataFrame
    by_series: pd.DataFrame
    by_group: pd.DataFrame
    """The series' errors, pooled by their volume before the validation part, and by each id or static column.

    It is empty for a single series.
    """
    by_level: pd.DataFrame
    """The errors of totals. It is empty unless there are several series on one calendar."""
    by_time: pd.DataFrame
    """Each method's MAE for each series, target and time, with the local `start` of that step and MASE's `unit`."""
    calibration: pd.Series
    """For each quantile, the share of actual values below it."""
    end_to_end: pd.DataFrame
    """Forecasts a horizon apart, with their 80% bands, the actual values and the baselines'."""
    as_issued: dict[str, float]
    """For each known column, the share of forecasts that read it as it was issued. The rest read it as observed."""
    naive_period: int
    unscored: list[str]
    untrusted: int
    """How many values of the test part are faults, and are not scored."""

    @property
    def sample(self) -> pd.DataFrame:
        """The first forecasts of one series and target."""
        keys = self.end_to_end[["series", "target"]]
        rows = self.end_to_end[(keys == keys.iloc[0]).all(axis=1)]
        rows = rows[
            : min(SAMPLE_CYCLES * max(min(self.naive_period, LONGEST_CYCLE), SHORTEST_CYCLE), MOST_SAMPLE_STEPS)
        ]
        return rows.assign(step=np.arange(1, len(rows) + 1))[["step", "time", "actual", "forecast", "q0.1", "q0.9"]]


class _Part:
    """One pass over the origins of a part."""

    def __init__(self, model: FittedModel, baselines: Baselines, rolling: Rolling, part: Part) -> None:
        windows, intervals, panel = rolling.windows, model.params.intervals, rolling.windows.panel
        plain, start = baselines.windows(windows, part), bounds(part, panel)[0]
        present, within = panel.columns.baseline, panel.positions >= start[panel.series_of_row]
        has_present = present in panel.values and bool(panel.values[present][within].count())
        rivals = ["seasonal_naive", "linear", *["present"] * has_present]
        self.errors = {name: Errors(windows) for name in ("model", *rivals)}
        is_mean = np.isin(panel.columns.target, model.mean_targets(intervals))
        self.below = np.zeros(len(CHECKED_LEVELS))
        self._kept: list[tuple[np.ndarray, np.ndarray, Band]] = []
        self._rivals: dict[str, list[np.ndarray]] = {name: [] for name in rivals}
        for origins, targets, band in tracked_bands(model, rolling, track=intervals.track):
            actual, series = (
                np.where(rolling.wanted(origins), windows.actual(origins, targets), np.nan),
                panel.series_of_row[origins],
            )
            terms = band_terms(band, actual, model.calibration, intervals.quantiles)
            point = np.where(is_mean[targets, None], band.mean, band.forecast)
            self.errors["model"].add(origins, targets, point_terms(band.forecast, actual, point) | terms)
            # A tie, as at a floor, counts half.
            quantiles = quantiles_of(band, model.calibration, CHECKED_LEVELS).values()
            self.below += [np.nansum(np.sign(quantile - actual) + 1) / 2 for quantile in quantiles]
            first = np.maximum(windows.first_origins, start - windows.gap - 1)[series]
            kept = ((panel.positions[origins] - first) % windows.horizon == 0) | bool(rolling.schedule)
            self._kept.append((origins[kept], targets[kept], Band(*(values[kept] for values in vars(band).values()))))
            same = plain.panel.rows(series, panel.positions[origins])
            forecasts = baselines.forecasts(plain, same, targets, rolling.issue_instants(origins))
            forecasts |= {"present": present_forecast(windows, origins, targets)} if "present" in rivals else {}
            for name, forecast in forecasts.items():
                self.errors[name].add(origins, targets, point_terms(forecast, actual))
                self._rivals[name].append(forecast[kept])

    def end_to_end(self, model: FittedModel, rolling: Rolling) -> pd.DataFrame:
        rivals = {name: np.concatenate(parts) for name, parts in self._rivals.items()}
        table = joined_table(rolling, self._kept, **rivals)
        return with_quantiles(table, model.calibration, (TAIL, 1 - TAIL), model.mean_targets(model.params.intervals))


@dataclass(frozen=True)
class _Tested:
    """What is kept of the test part of one partition."""

    series: list[str]
    totals: dict[str, Totals]
    usual: np.ndarray
    below: np.ndarray
    end_to_end: pd.DataFrame
    by_time: pd.DataFrame
    unscored: list[str]
    untrusted: int


def score(model: FittedModel, panel: Panel) -> Scores:
    """Score every series on the test part. The validation part of a large panel is that of its sample."""
    split = model.split
    check_scorable(panel, split.test_part)
    baselines, jobs = Baselines(panel, model), model.for_partitions(panel)
    shares = ((own, baselines.among(rows.series), rows, len(rows.values) / len(panel.values)) for _, own, rows in jobs)
    parts = rolled_partitions(_tested, shares)
    methods = dict.fromkeys(name for own in parts for name in own.totals)
    totals = {name: Totals.joined([_totals_of(own, name) for own in parts]) for name in methods}
    own, series = totals["model"].by_series(), [name for own in parts for name in own.series]
    by_series = {name: e.by_series()["mae"] for name, e in totals.items()}
    by_series |= {
        name: own[name] for name in ("rmse", "mape", "smape", "mase", "coverage", "wape", "bias_percent", "rmsse")
    }
    by_series |= {name: totals["model"].of_series[term] for name, term in SERIES_TOTALS.items()}
    by_series["usual"] = np.concatenate([own.usual for own in parts])
    index = pd.MultiIndex.from_product([series, panel.columns.target], names=["series", "target"])
    by_step = {name: e.by_step()["mae"] for name, e in totals.items()}
    by_step["coverage"] = totals["model"].by_step()["coverage"]
    rows, window = pd.concat([own.end_to_end for own in parts], ignore_index=True), model.params.window
    further = {name: peak_errors(rows, rows["forecast" if name == "model" else name], panel.grid) for name in totals}
    known = model.preparation.encoding.names("known")
    as_issued = {name: float(issued_ahead(panel, name, rows["time"]).mean()) for name in known}
    further["model"] |= (
        {"observed_covariates": 1 - float(reads_forecasts(panel, known, rows["time"]).mean())} if known else {}
    )
    each = pd.DataFrame({k: v.ravel() for k, v in by_series.items()}, index).dropna(subset="model").reset_index()
    count, scored = totals["model"].of_steps["count"].sum(), set(series) - {n for own in parts for n in own.unscored}
    return Scores(
        metrics={
            "validation": _validation_metrics(baselines, model, sampled(panel)),
            "test": {name: e.overall() | further[name] for name, e in totals.items()},
        },
        by_step=pd.DataFrame(by_step, pd.RangeIndex(window.gap + 1, window.lead + 1, name="step")).reset_index(),
        by_series=each.drop(columns="usual"),
        by_group=errors_by_group(each, panel) if len(panel.series) > 1 else pd.DataFrame(),
        by_level=errors_by_level(rows, panel) if len(panel.series) > 2 * len(split.own) + 1 else pd.DataFrame(),
        by_time=joined([own.by_time for own in parts]),
        calibration=pd.Series(np.sum([own.below for own in parts], axis=0) / max(count, 1), CHECKED_LEVELS),
        end_to_end=rows,
        as_issued=as_issued,
        naive_period=baselines.naive.period,
        unscored=[name for name in panel.series if name not in scored],
        untrusted=sum(own.untrusted for own in parts),
    )


def _tested(model: FittedModel, baselines: Baselines, panel: Panel, share: float) -> _Tested:
    part = model.split.test_part
    rolling = _affordable(model, roll_as_issued(model, panel, part), part, among=share)
    windows, history = rolling.windows, _history(rolling.windows, model)
    test, unit = _Part(model, baselines, rolling, part), mase_unit(history, baselines.naive.period)
    tested = windows.panel.positions >= bounds(part, windows.panel)[0][windows.panel.series_of_row]
    return _Tested(
        series=windows.panel.series,
        totals={name: errors.totals(unit) for name, errors in test.errors.items()},
        usual=history.by_series(np.abs(history.targets)).mean().to_numpy(),
        below=test.below,
        end_to_end=test.end_to_end(model, rolling),
        by_time=_by_time(test.errors, windows.panel, unit),
        unscored=rolling.unscored,
        untrusted=int(windows.faults.untrusted[tested].sum()),
    )


def _totals_of(tested: _Tested, method: str) -> Totals:
    """Return a method's totals. They are 0 where the user's own forecast has no value for a partition."""
    if method in tested.totals:
        return tested.totals[method]
    like = tested.totals["linear"]
    series, steps = ({term: 0 * sums for term, sums in own.items()} for own in (like.of_series, like.of_steps))
    return replace(like, of_series=series, of_steps=steps)


def _affordable(model: FittedModel, rolling: Rolling, part: Part, share: float = 1, among: float = 1) -> Rolling:
    """Thin out the origins of a large table or a slow model. Every series keeps its first.

    A partition is told what share it is `among` all the rows.
    """
    windows, grid = rolling.windows, rolling.windows.panel.grid
    values = int(share * among * np.clip(SCORED_A_STEP * model.params.train.steps, FEWEST_SCORED, MOST_SCORED))
    most = max(min(int(among * model.affords(windows.panel)), values // windows.horizon // windows.sizes.targets), 1)
    if (stride := -(-len(rolling.origins) // most)) <= 1:
        return rolling
    if rolling.schedule:
        return on_schedule(rolling, model.params.window, part, _out_of_step(stride, [7]) * grid.steps_a_day)
    # Forecasts whole horizons apart are kept for the plots.
    apart = windows.scored_origins(part, _out_of_step(-(-stride // windows.horizon), grid.periods) * windows.horizon)
    between = windows.scored_origins(part, _out_of_step(stride, grid.periods)) if stride < windows.horizon else apart
    return replace(rolling, origins=np.union1d(apart, between))


def _out_of_step(stride: int, periods: list[int]) -> int:
    """Raise a stride until it meets every point of each cycle."""
    return next(own for own in itertools.count(stride) if all(math.gcd(own, period) == 1 for period in periods))


def _history(windows: Windows, model: FittedModel) -> Panel:
    """Return the rows that give each series its unit of MASE: the training rows, or a new series' first ones."""
    panel = windows.panel
    known = np.isin(panel.series, model.preparation.series)
    return panel.reframed(
        panel.first, np.where(known, bounds(model.split.validation_part, panel)[0], windows.first_origins + 1)
    )


def _validation_metrics(baselines: Baselines, model: FittedModel, panel: Panel) -> dict[str, dict]:
    part, period = model.split.validation_part, baselines.naive.period
    rolling = _affordable(model, roll_within(model, panel, part), part, VALIDATION_SHARE)
    errors, unit = _Part(model, baselines, rolling, part).errors, mase_unit(_history(rolling.windows, model), period)
    return {name: own.totals(unit).overall() for name, own in errors.items()}


def _by_time(errors: dict[str, Errors], panel: Panel, unit: np.ndarray) -> pd.DataFrame:
    count = errors["model"].by_row["count"]
    rows, targets = np.nonzero(count)
    series, positions = panel.series_of_row[rows], panel.positions[rows]
    return pd.DataFrame(
        {
            "series": pd.Categorical.from_codes(series, panel.series),
            "target": pd.Categorical.from_codes(targets, panel.columns.target),
            "position": positions,
            "start": panel.grid.beginnings(positions),
            "unit": unit[series, targets],
            "count": count[rows, targets],
            **{name: own.mae_by_row()[rows, targets] for name, own in errors.items()},
        }
    )
