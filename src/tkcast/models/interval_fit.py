"""Fitting a model's intervals: the pinball loss on its training errors, then a calibration on validation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tkcast.data.features.as_issued import as_issued
from tkcast.data.features.pairs import sample_pairs
from tkcast.data.features.past import last_value, nan_median
from tkcast.data.features.windows import Windows
from tkcast.models.blend import without_slow_parts
from tkcast.models.dependence_fit import with_dependence
from tkcast.models.examples import Examples
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import (
    ASSUMED_GROWTH,
    COVERAGES,
    LEAST_GROWTH,
    LOGISTIC_SHAPE,
    MOST_GROWTH,
    TAIL,
    UNCALIBRATED,
    Calibration,
    Intervals,
    WidthNetwork,
)
from tkcast.models.mean import LiftTerms
from tkcast.models.threads import one_thread

# The sample of windows is bounded, so that bands cost a small part of a fit.
MOST_WINDOWS, FEWEST_WINDOWS, FEWEST_SLOW_WINDOWS, MOST_CELLS = 3072, 256, 64, 200_000
# The width network's training. With few windows it takes few steps, or it would learn them by heart.
MOST_STEPS, FEWEST_STEPS, WINDOWS_A_STEP, BATCH, RATE, DECAY = 400, 20, 8, 1024, 0.01, 0.1
# Errors on rows that a model has seen are smaller. This is assumed until validation says otherwise.
UNSEEN_FACTOR = 1.3
# How many values it takes to count as much as the assumption: for the width, for one step's, and for the shape.
EVIDENCE, STEP_EVIDENCE, SHAPE_EVIDENCE = 10, 300, 50
# Related series err together, so one time counts for at most this many values.
VALUES_A_TIME = 30
# The rows are cut into this many stretches. None counts as more than this many times as hard as the median one.
STRETCHES, HARDEST = 12, 1.5
# A simple forecast is a median of this many cycles, or of this many steps.
SIMPLE_CYCLES, SIMPLE_STEPS = 4, 8
# Its errors limit the widths' factor only from this many values on, and to no less than this.
FEWEST_FOR_A_LIMIT, LEAST_LIMIT = 100, 1.1
# Growth shows only if the last step is this many times as far as the first.
FEWEST_TIMES_FURTHER = 3


@dataclass(frozen=True)
class _Sample:
    origins: np.ndarray
    targets: np.ndarray
    features: Tensor
    forecast: np.ndarray
    noise: np.ndarray
    actual: np.ndarray
    """[window, step], NaN where it may not be learned from."""
    times: np.ndarray
    """[window, step]: grid positions."""
    distinct_values: int

    @cached_property
    def errors(self) -> np.ndarray:
        """Actual less forecast, in units of the window's noise. An exact forecast is inside any band, and gives NaN."""
        return np.where(self.actual == self.forecast, np.nan, (self.actual - self.forecast) / self.noise)

    def widths(self, network: WidthNetwork) -> np.ndarray:
        with one_thread():
            return network(self.features, torch.tensor(self.targets)[:, None]).numpy()


def with_intervals(model: FittedModel, examples: Examples, calibration: Calibration | None = None) -> FittedModel:
    """Fit the model's bands and means. One without validation rows is given the `calibration` of its twin with them."""
    windows, (quick, most) = examples.windows, _stand_in(model, examples.windows)
    with one_thread(), torch.random.fork_rng([]):
        torch.manual_seed(model.params.seed)
        sample = _sample(quick, windows, examples.training, most, training=True)
        network = _trained(sample, windows)
    widths = sample.widths(network)
    own = {"by_window": True, "slopes": _slopes(sample, widths, windows)}
    if calibration is None:
        calibration = calibrated(
            replace(model, intervals=Intervals(network, UNCALIBRATED.model_copy(update=own))), examples
        )
    else:
        own["by_step"] = np.minimum(calibration.by_step, _largest_factor(sample, widths, windows))
    return replace(model, intervals=Intervals(network, calibration.model_copy(update=own)))


def calibrated(model: FittedModel, examples: Examples) -> Calibration:
    """Measure the size and the shape of the errors on the validation rows of `examples`, and how they go together."""
    assert model.intervals is not None
    network, (quick, most) = model.intervals.network, _stand_in(model, examples.windows)
    kept = {"by_window": model.calibration.by_window, "slopes": model.calibration.slopes}
    calibration = _sizes_and_shape(network, quick, examples, most).model_copy(update=kept)
    # One series needs far fewer forecasts than a sample of many at each of several times.
    most = most if len(examples.windows.panel.series) > 1 else most // 4
    return with_dependence(replace(quick, intervals=Intervals(network, calibration)), examples, most)


def _stand_in(model: FittedModel, windows: Windows) -> tuple[FittedModel, int]:
    """Return the model without its slow contenders, since bands need thousands of forecasts, and how many to make."""
    quick = replace(model, contender=without_slow_parts(model.contender, windows.panel, model.params))
    most = max(min(MOST_WINDOWS, MOST_CELLS // windows.horizon, 3 * model.params.train.steps), FEWEST_WINDOWS)
    return quick, min(most, max(quick.affords(windows.panel), FEWEST_SLOW_WINDOWS))


def _sample(model: FittedModel, windows: Windows, origins: np.ndarray, most: int, *, training: bool) -> _Sample:
    origins, targets = sample_pairs(origins, windows.sizes.targets, most)
    # The bands must hold in production, which has the values of the time and not the final ones.
    parts = [(windows, origins, targets)] if training else as_issued(windows, model.params, origins, targets)
    forecasts, features, noise = zip(*(model.described_forecast(*part) for part in parts), strict=True)
    rows, forecast = windows.forecast_rows(origins), np.concatenate(forecasts)
    actual = np.where(windows.is_held_out(origins) & training, np.nan, windows.actual(origins, targets))
    distinct = np.unique((rows * windows.sizes.targets + targets[:, None])[np.abs(actual - forecast) > 0])
    return _Sample(
        origins=origins,
        targets=targets,
        features=torch.cat(features),
        forecast=forecast,
        noise=np.concatenate(noise),
        actual=actual,
        times=windows.panel.positions[rows],
        distinct_values=len(distinct),
    )


def _slopes(sample: _Sample, widths: np.ndarray, windows: Windows) -> np.ndarray:
    terms = LiftTerms.of(windows, sample.origins, sample.targets, sample.forecast, widths * sample.noise[..., None])
    targets, errors = windows.sizes.targets, sample.actual - sample.forecast
    count = min(sample.distinct_values // targets, VALUES_A_TIME * len(np.unique(sample.times)))
    each = (np.where(sample.targets[:, None] == target, errors, np.nan) for target in range(targets))
    return np.stack([terms.slopes(own, count) for own in each])


def _largest_factor(sample: _Sample, widths: np.ndarray, windows: Windows) -> float:
    """Return what would make the widths those of a simple forecast's band, which has learned nothing by heart.

    On a short table the twin has met less of the year, and may err far more than the model that has met it all.
    """
    references, counted = windows.references, np.isfinite(sample.errors)
    cycle, ahead = next(iter(references.periods), 1), (sample.origins, sample.targets, windows.steps[None])
    cycles, latest = (
        references.in_phase(*ahead, cycle, SIMPLE_CYCLES),
        references.in_phase(*ahead, 1, max(cycle, SIMPLE_STEPS)),
    )
    factors = []
    for forecast in (last_value(cycles), nan_median(cycles), nan_median(latest)):
        sizes = (np.abs(sample.actual - forecast) / sample.noise / widths.mean(-1))[counted & np.isfinite(forecast)]
        factors += [np.quantile(sizes, 1 - 2 * TAIL)] if len(sizes) >= FEWEST_FOR_A_LIMIT else []
    return max(min(factors, default=np.inf), LEAST_LIMIT)


def _trained(sample: _Sample, windows: Windows) -> WidthNetwork:
    network, (window, step) = (
        WidthNetwork(windows.sizes.known_numbers, windows.sizes.targets),
        np.nonzero(~np.isnan(sample.errors)),
    )
    if len(window):
        features, targets = sample.features[window, step], torch.tensor(sample.targets[window])
        errors = torch.tensor(sample.errors[window, step]).float()
        network.by_target.data += errors.abs().quantile(1 - 2 * TAIL).log()
        steps = int(np.clip(len(sample.targets) // WINDOWS_A_STEP, FEWEST_STEPS, MOST_STEPS))
        groups: list[dict] = [
            {"params": network.layers.parameters()},
            {"params": [network.by_target], "weight_decay": 0},
        ]
        adam = torch.optim.AdamW(groups, RATE, weight_decay=DECAY)
        for number in range(steps):
            drawn = torch.randint(len(errors), (BATCH,))
            beyond = errors[drawn, None] * torch.tensor([-1, 1]) - network(features[drawn], targets[drawn])
            torch.maximum((1 - TAIL) * beyond, -TAIL * beyond).mean().backward()
            for group in adam.param_groups:
                group["lr"] = RATE * (1 - number / steps)
            adam.step()
            adam.zero_grad()
    return network.eval().requires_grad_(False)


def _sizes_and_shape(network: WidthNetwork, model: FittedModel, examples: Examples, most: int) -> Calibration:
    """Find what the network's widths must be multiplied by, for each step and each quantile."""
    horizon = examples.windows.horizon
    sample = (
        _sample(model, examples.windows, examples.validation_origins, most, training=False)
        if len(examples.validation[0])
        else None
    )
    if sample is None or not sample.distinct_values:
        return Calibration(by_step=np.full(horizon, UNSEEN_FACTOR), shape=LOGISTIC_SHAPE)
    widths = sample.widths(network)
    sizes = np.abs(sample.errors) / np.where(sample.errors < 0, widths[..., 0], widths[..., 1])
    sizes = _without_events(sizes, sample.times)
    pooled = np.nanquantile(sizes, 1 - 2 * TAIL)
    counts = np.isfinite(sizes).sum(axis=0)
    if model.split.related:
        counts = np.minimum(counts, VALUES_A_TIME * len(np.unique(sample.times[:, 0])))
    own = np.nanquantile(np.where(counts > 0, sizes, pooled), 1 - 2 * TAIL, axis=0)
    relative = _towards(1, own / pooled, counts, STEP_EVIDENCE)
    found = np.nanquantile(sizes / relative, COVERAGES[1:])
    factor = np.interp(1 - 2 * TAIL, COVERAGES[1:], found)
    # Not by logarithms: the tail of rare sales is a thousand widths long, and that must survive.
    share = sample.distinct_values / (sample.distinct_values + SHAPE_EVIDENCE)
    shape = (1 - share) * LOGISTIC_SHAPE[1:] + share * found / factor
    by_step = relative * _towards(UNSEEN_FACTOR, factor, sample.distinct_values, EVIDENCE)
    growth = _growth(widths.mean(axis=(0, 2)) * by_step, examples.windows)
    # Where many values are 0, the two sides differ: most lie at the forecast, and a few far above it.
    signed, lopsided = (
        np.sign(sample.errors) * sizes / relative,
        share * np.mean(sample.actual[np.isfinite(sample.errors)] == 0),
    )
    above, below = (_one_side(sign * signed, np.concatenate([[0], shape]), lopsided) for sign in (1, -1))
    return Calibration(by_step=by_step, shape=above, shape_below=below, growth=growth)


def _without_events(sizes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Scale down the errors of any stretch of time that was far harder than most, such as a first Christmas."""
    distinct, place = np.unique(times[np.isfinite(sizes)], return_inverse=True)
    stretch = place * min(STRETCHES, len(distinct)) // len(distinct)
    edges = pd.Series(sizes[np.isfinite(sizes)]).groupby(stretch).quantile(1 - 2 * TAIL).to_numpy()
    tamed = sizes.copy()
    # With few values in each, stretches differ by chance.
    if len(place) >= STRETCHES * VALUES_A_TIME:
        tamed[np.isfinite(sizes)] *= np.minimum(HARDEST * np.median(edges) / edges, 1)[stretch]
    return tamed


def _one_side(errors: np.ndarray, shape: np.ndarray, share: float) -> np.ndarray:
    """Move the `shape` of both sides, by that share, towards that of the errors above their median."""
    found = np.nanquantile(errors, (1 + COVERAGES) / 2)
    found = np.maximum(found - max(found[0], 0), 0)
    edge = np.interp(1 - 2 * TAIL, COVERAGES, found)
    return shape + share * (found / edge - shape) if edge > 0 else shape


def _growth(widths: np.ndarray, windows: Windows) -> float:
    """Return the power of the step that the mean width follows."""
    steps = windows.steps
    if steps[-1] < FEWEST_TIMES_FURTHER * steps[0]:
        return ASSUMED_GROWTH
    return float(np.clip(np.polyfit(np.log(steps), np.log(widths), 1)[0], LEAST_GROWTH, MOST_GROWTH))


def _towards(assumed: np.ndarray | float, found: np.ndarray, count: np.ndarray | int, evidence: int) -> np.ndarray:
    return assumed * (found / assumed) ** (count / (count + evidence))
