"""The linear forecast that the trees start from. Trees alone follow a smooth series only in steps."""

import numpy as np

from tkcast.data.features.past import nan_mean

# Least squares are reweighted this often, which approaches the least absolute error.
ROUNDS, SMALLEST_ERROR = 6, 0.05
# The weights lean on the last group's: as if from this many samples, and from this share of all.
PENALTY, PENALTY_SHARE = 30, 0.05


def step_groups(steps: np.ndarray) -> np.ndarray:
    """Group the steps, counted from 1, so that each group is twice as long as the last."""
    return np.log2(steps).astype(int)


def fit_start(anchors: np.ndarray, groups: np.ndarray, labels: np.ndarray, prior: np.ndarray, count: int) -> np.ndarray:
    """Fit the weights [group, anchor] of `anchors` [sample, anchor], for `count` groups."""
    inputs, weights = _filled(anchors).astype(np.float64), np.zeros((count, len(prior)))
    for group in range(count):
        own, wanted = inputs[groups == group], labels[groups == group]
        trust = np.ones(len(own))
        for _ in range(ROUNDS):
            weighted = own.T * trust
            gram = weighted @ own + (PENALTY + PENALTY_SHARE * trust.sum()) * np.eye(len(prior))
            weights[group] = prior + np.linalg.solve(gram, weighted @ (wanted - own @ prior))
            trust = 1 / np.maximum(np.abs(wanted - own @ weights[group]), SMALLEST_ERROR)
        prior = weights[group]
    return weights


def start_of(anchors: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the forecast [B, S] from `anchors` [B, S, anchor]."""
    return (_filled(anchors) * weights[groups]).sum(-1)


def _filled(anchors: np.ndarray) -> np.ndarray:
    """Give an absent anchor the mean of the others, or the level."""
    return np.where(np.isnan(anchors), np.nan_to_num(nan_mean(anchors))[..., None], anchors)
