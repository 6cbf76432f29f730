"""The weights of a blend: greedy forward selection, drawn towards a prior as far as the rows are few."""

from collections.abc import Mapping

import numpy as np

from tkcast.data.features.pairs import every_target
from tkcast.models.trials import Trials

# Before any evidence, models that learn count for more than simple ones. Any other kind counts for 1.
PRIOR = {"timetk": 3, "lightgbm": 3, "chronos": 6, "regression": 2, "linear": 0.5, "seasonal_naive": 0.1}
# In the prior, an error twice the best one divides the weight by 2 to this power.
ERROR_POWER = 6
# Selection is repeated on resampled stretches of time, and averaged. Each repeat picks this many times.
RESAMPLES, STRETCHES, PICKS, MOST_VALUES = 12, 12, 12, 20_000
# With this many distinct times, selection counts as much as the prior. It never counts for more than the share.
EVIDENCE, MOST_TRUST = 40, 0.8
# A contender with less is not worth its time. Time-TK keeps this much, since it is the one that adapts.
SMALLEST_WEIGHT, KEPT = 0.05, "timetk"
# It gets half at most. It is as fresh on validation as later, where the others are yet to be refitted.
PRETRAINED = "chronos"
# In units of MASE. One series that has left its scale should not decide for all.
WILDEST = 50


def choose_weights(trials: Trials, earlier: Mapping[str, float] | None = None) -> dict[str, float]:
    """Weigh the contenders of `trials`. If there are `earlier` weights, they are the prior."""
    names, (errors, times) = list(trials.forecasts), _errors(trials)
    weights = np.array([earlier[name] if earlier else PRIOR.get(name, 1) for name in names], float)
    if len(times):
        mean = np.abs(errors).mean(1) + 1e-9
        prior = weights if earlier else weights * (mean.min() / mean) ** ERROR_POWER
        count = len(np.unique(times))
        trust = min(count / (count + EVIDENCE), MOST_TRUST)
        weights = trust * _selected(errors, times) + (1 - trust) * prior / max(prior.sum(), 1e-300)
    if PRETRAINED in names and (others := weights.sum() - weights[place := names.index(PRETRAINED)]) > 0:
        weights[place] = min(weights[place], others)
    weights = np.where(weights >= min(SMALLEST_WEIGHT * weights.sum(), weights.max()), weights / weights.sum(), 0)
    found = dict(zip(names, weights.tolist(), strict=True))
    return found | ({KEPT: max(found[KEPT], SMALLEST_WEIGHT)} if KEPT in found else {})


def _errors(trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Return a sample of the errors [contender, value] in units of MASE, and the time of each."""
    windows = trials.windows
    origins, targets = every_target(trials.origins, windows.sizes.targets)
    series = windows.panel.series_of_row[origins]
    # A series that repeats exactly has no unit of MASE.
    unit = np.where(np.isnan(unit := trials.unit()), windows.scaler.yardstick, unit)[series, targets, None]
    actual = windows.actual(origins, targets)
    cells = np.flatnonzero(~np.isnan(actual))
    cells = np.random.default_rng(0).choice(cells, min(len(cells), MOST_VALUES), replace=False)
    errors = np.stack([((forecast - actual) / unit).ravel()[cells] for forecast in trials.forecasts.values()])
    return errors.clip(-WILDEST, WILDEST), windows.panel.positions[windows.forecast_rows(origins)].ravel()[cells]


def _selected(errors: np.ndarray, times: np.ndarray) -> np.ndarray:
    distinct, place = np.unique(times, return_inverse=True)
    count, random = min(STRETCHES, len(distinct)), np.random.default_rng(0)
    draws = random.multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.mean([_greedy(errors, drawn[place * count // len(distinct)]) for drawn in draws], axis=0)


def _greedy(errors: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """Add, again and again, the contender that most lowers the mean's error. Return the shares at the best point."""
    total, picked, found = np.zeros(errors.shape[1]), np.zeros(len(errors)), []
    for count in range(1, PICKS + 1):
        losses = (np.abs(total + errors) * repeats).sum(1) / count
        total += errors[best := losses.argmin()]
        picked[best] += 1
        found.append((losses[best], picked / count))
    return min(found, key=lambda step: step[0])[1]
