"""Measuring how errors go together, from forecasts of many series at once, of rows that the model has not seen."""

import itertools
from statistics import NormalDist

import numpy as np
import pandas as pd

from tkcast.data.features.as_issued import as_issued
from tkcast.data.features.pairs import sample_pairs
from tkcast.data.features.windows import Windows
from tkcast.data.series.groups import grouping_columns
from tkcast.models.dependence import EVERY_SERIES, Dependence, Memory
from tkcast.models.examples import Examples
from tkcast.models.fitted import FittedModel
from tkcast.models.intervals import TAIL, Band, Calibration
from tkcast.models.marginals import Marginals
from tkcast.models.reconciliation import choose_weight, reconciled

# The sample has this many times if it can, and then as many series as it can.
FEWEST_TIMES = 12
# Until held-out stretches say otherwise, a grand total is taken to be off by this share. That counts as this many.
ASSUMED_ERROR, ASSUMED_STRETCHES = 0.1, 2
# In standard deviations. One wild value should not decide.
WILDEST = 3
# A smaller share is not worth drawing, and each series keeps some error of its own.
LEAST_SHARE, MOST_SHARED = 0.005, 0.95
# The factors that are tried on the shares. With this many totals, the one found counts as much as 1.
FACTORS, TOTALS_EVIDENCE = 2 ** (np.arange(-8, 17) / 8), 50
CHOICES = [
    Memory(lasting=lasting, fading=fading)
    for lasting, fading in itertools.product(np.linspace(0, 1, 41) ** 2, [*np.linspace(0, 0.9, 10), 0.95, 0.98, 0.995])
]
# With this many independent forecasts, they count as much as the assumption.
EVIDENCE = 3


def with_dependence(model: FittedModel, examples: Examples, most: int) -> Calibration:
    """Add the total's weight and the dependence to the calibration, from up to `most` validation forecasts."""
    windows, groups = examples.windows, grouping_columns(examples.windows.panel)
    origins, targets = _sampled(examples, groups, most)
    if not len(origins):
        return model.calibration
    band = Band.joined(model.band(*part) for part in as_issued(windows, model.params, origins, targets))
    weight = choose_weight(windows, origins, targets, band)
    band = reconciled(windows, origins, targets, band, weight, 0)
    dependence = _dependence(model, windows, origins, targets, band, groups)
    return model.calibration.model_copy(update={"total_weight": weight, "dependence": dependence})


def _dependence(
    model: FittedModel, windows: Windows, origins: np.ndarray, targets: np.ndarray, band: Band, groups: pd.DataFrame
) -> Dependence:
    marginals = Marginals(band, model.calibration)
    deviation = np.where((deviation := marginals.deviation) > 0, deviation, np.nan)

    def standardised(values: np.ndarray) -> np.ndarray:
        return ((values - marginals.mean) / deviation).clip(-WILDEST, WILDEST)

    errors = standardised(windows.actual(origins, targets))
    if not np.isfinite(errors).any():
        return Dependence()
    # A skewed or clipped value shows less correlation than its normal score has. Drawn values show by how much.
    scores = np.random.default_rng(0).standard_normal(errors.shape)
    drawn = standardised(values := marginals.at(scores[..., None])[..., 0])
    errors /= np.sqrt(np.nanmean(errors**2) * np.nanmean(drawn * scores) ** 2 / np.nanmean(drawn**2) + 1e-12)
    positions, series = windows.panel.positions[origins], windows.panel.series_of_row[origins]
    together = pd.Series(0, range(len(origins))).groupby([positions, targets]).indices.values()
    sets = [own for own in together if len(own) > 1]
    shares = _shares(errors, sets, groups.iloc[series])
    if sets:
        # The part of each deviation that moves with its normal score.
        moving = deviation * np.nanmean((values - marginals.mean) / deviation * scores)
        missed = windows.actual(origins, targets) - marginals.mean
        factor = _factor_for_totals(missed, deviation, moving, sets, groups.iloc[series], shares)
        shares = {name: factor * share for name, share in shares.items()}
        # The held-out rows are a few stretches of time, and may have spared the total by luck.
        stretches, size = np.ptp(positions) / windows.horizon + 1, np.nansum(np.abs(band.mean)) / np.nansum(deviation)
        assumed = min((ASSUMED_ERROR * size) ** 2, Dependence().shares[EVERY_SERIES])
        shares[EVERY_SERIES] += max(assumed - shares[EVERY_SERIES], 0) / (stretches / ASSUMED_STRETCHES + 1)
    values = np.stack([np.nan_to_num(errors), np.isfinite(errors)])
    own, shared = _products(values).sum(1), np.zeros((2, windows.horizon))
    for members in sets:
        shared += _products(values[:, members].sum(1)) - _products(values[:, members]).sum(1)
    forecasts = len(np.unique(np.column_stack([series, targets, positions // windows.horizon]), axis=0))
    common, lags = _memory(_means(shared), len(sets)), np.arange(windows.horizon)
    rest = _means(own) - sum(shares.values()) * common.correlation(lags)
    rest[0] = 1 - sum(shares.values())
    return Dependence(shares=shares, shared=common, own=_memory(rest, forecasts))


def _sampled(examples: Examples, groups: pd.DataFrame, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Choose origins and targets: of the same series at each time, with a partner from each of their groups."""
    panel, origins, count = examples.windows.panel, examples.validation_origins, examples.windows.sizes.targets
    present = np.unique(panel.series_of_row[origins])
    _, time, sizes = np.unique(panel.positions[origins], return_inverse=True, return_counts=True)
    # Series that are held out from their own ends have few times in common.
    if len(present) < 2 or not (is_common := 2 * sizes[time] >= len(present)).any():
        return sample_pairs(origins, count, most)
    origins = origins[is_common]
    present = np.unique(panel.series_of_row[origins])
    wanted = max(most // min(FEWEST_TIMES, count * len(np.unique(panel.positions[origins]))), 2)
    shuffled = groups.iloc[np.random.default_rng(0).permutation(present)]
    rows = pd.Series(shuffled.index, shuffled.index)
    partners = [rows, *(rows.groupby(shuffled[name]).shift(-1).fillna(rows) for name in groups)]
    chosen = pd.unique(np.column_stack(partners).ravel().astype(int))[:wanted]
    origins = origins[np.isin(panel.series_of_row[origins], chosen)]
    times, targets = sample_pairs(np.unique(panel.positions[origins]), count, most // len(chosen))
    sets = [origins[panel.positions[origins] == time] for time in times]
    return np.concatenate(sets), np.repeat(targets, [len(own) for own in sets])


def _shares(errors: np.ndarray, sets: list[np.ndarray], groups: pd.DataFrame) -> dict[str, float]:
    """Regress the product of each two errors at one time on the groups that their series have in common."""
    if not sets:
        return {}
    # Loading a model to predict with it should not pay for this import.
    from scipy.optimize import nnls

    members = np.concatenate(sets)
    time = np.repeat(np.arange(len(sets)), [len(own) for own in sets])
    keys = [time, *(own.to_numpy()[members] for _, own in groups.items())]

    def over_pairs(values: np.ndarray, *alike: np.ndarray) -> float:
        grouped = (pd.DataFrame(own).groupby([time, *alike]).sum().to_numpy() for own in (values, values**2))
        return float((next(grouped) ** 2).sum() - next(grouped).sum())

    present = np.isfinite(errors[members]) * 1.0
    gram = np.array([[over_pairs(present, first, second) for first in keys] for second in keys]) + np.eye(len(keys))
    root = np.linalg.cholesky(gram)
    shares = nnls(root.T, np.linalg.solve(root, [over_pairs(errors[members], key) for key in keys]))[0]
    shares *= MOST_SHARED / max(shares.sum(), MOST_SHARED)
    found = zip([EVERY_SERIES, *groups], shares.tolist(), strict=True)
    return {name: share for name, share in found if share >= LEAST_SHARE or name == EVERY_SERIES}


def _factor_for_totals(
    missed: np.ndarray,
    deviation: np.ndarray,
    moving: np.ndarray,
    sets: list[np.ndarray],
    groups: pd.DataFrame,
    shares: dict[str, float],
) -> float:
    """Find what the shares must be multiplied by for the grand total's band to hold, since errors are not normal."""
    members = np.concatenate(sets)
    time, present = (
        np.repeat(np.arange(len(sets)), [len(own) for own in sets]),
        np.isfinite(missed + deviation)[members],
    )

    def summed(values: np.ndarray, *keys: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(np.where(present, values[members], 0)).groupby([time, *keys]).sum()

    together = np.zeros_like(alone := summed(deviation**2).to_numpy())
    for name, share in shares.items():
        parts = summed(moving, *([groups[name].to_numpy()[members]] if name else [])) ** 2
        together += share * (
            parts.groupby(level=0).sum().reindex(range(len(sets))).fillna(0) - summed(moving**2)
        ).to_numpy().clip(0)
    if not (counted := alone > 0).any():
        return 1.0
    factors = FACTORS[FACTORS * sum(shares.values()) <= MOST_SHARED + 1e-9]
    sizes = np.abs(summed(missed).to_numpy())[counted] / np.sqrt(alone[counted] + factors[:, None] * together[counted])
    edges = np.quantile(sizes, 1 - 2 * TAIL, axis=1)
    found = factors[np.argmin(np.abs(edges - NormalDist().inv_cdf(1 - TAIL)) + 1e-6 * np.abs(np.log(factors)))]
    return float(found ** (counted.sum() / (counted.sum() + TOTALS_EVIDENCE)))


def _products(values: np.ndarray) -> np.ndarray:
    """Sum the products of values that lie each lag apart, along the last axis."""
    length = values.shape[-1]
    return np.fft.irfft(np.abs(np.fft.rfft(values, 2 * length)) ** 2, 2 * length)[..., :length]


def _means(products: np.ndarray) -> np.ndarray:
    return products[0] / np.maximum(products[1], 1)


def _memory(covariances: np.ndarray, count: int) -> Memory:
    """Choose the memory under which sums over 2, 3 and more steps vary most nearly as the `covariances` say."""
    if covariances[0] <= 0 or len(covariances) < 2:
        return Memory()
    lags, trust = np.arange(len(covariances)), count / (count + EVIDENCE)

    def log_variances(correlations: np.ndarray) -> np.ndarray:
        return np.log(np.cumsum(2 * np.cumsum(correlations.clip(0, 1)) - 1))

    found = log_variances(trust * covariances / covariances[0] + (1 - trust) * Memory().correlation(lags))
    return min(CHOICES, key=lambda own: ((log_variances(own.correlation(lags)) - found) ** 2 / (lags + 1)).sum())
