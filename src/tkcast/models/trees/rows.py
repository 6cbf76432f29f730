"""Draws the rows that the trees learn from: a few steps each of many windows."""

from dataclasses import dataclass

import numpy as np

from tkcast.data.features.windows import Windows
from tkcast.models.trees.features import Samples, describe_samples
from tkcast.models.trees.start import fit_start, start_of, step_groups

FEWEST_STEPS, WINDOWS_AT_ONCE = 8, 2048
# A window's chance halves with each such share of its series that follows it.
HALF_LIFE = 0.7
# In spreads of the window.
WILDEST_LABEL = 50


@dataclass(frozen=True)
class Rows:
    samples: Samples
    groups: np.ndarray
    labels: np.ndarray
    """[B, S], NaN where there is nothing to learn."""

    def fit_start(self, windows: Windows) -> np.ndarray:
        anchors, usable = self.samples.anchors, ~np.isnan(self.labels)
        prior = np.ones(anchors.shape[2])
        # Where there is a regression on the covariates, it counts as much as the other anchors together.
        prior[-1] = len(prior) - 1 if windows.references.regression else 1
        count = int(step_groups(np.array(windows.horizon))) + 1
        return fit_start(anchors[usable], self.groups[usable], self.labels[usable], prior / prior.sum(), count)

    def beyond(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the features, and what the start with those `weights` leaves of each label."""
        start, usable = start_of(self.samples.anchors, self.groups, weights), ~np.isnan(self.labels).ravel()
        return self.samples.table(start)[usable], (self.labels - start).ravel()[usable]


def draw_rows(windows: Windows, origins: np.ndarray, most: int, random: np.random.Generator, *, training: bool) -> Rows:
    """Draw about `most` rows from those origins, the later ones more often. In `training`, held-out rows are hidden."""
    panel, count = windows.panel, windows.sizes.targets
    each = int(np.clip(most // (len(origins) * count), min(FEWEST_STEPS, windows.horizon), windows.horizon))
    if len(origins) > (enough := max(4 * most // each // count, 1)):
        origins = np.sort(random.choice(origins, enough, replace=False))
    start, end = (own[panel.series_of_row[origins]] for own in panel.observed_span)
    chances = np.repeat(0.5 ** ((end - panel.positions[origins]) / (end - start) / HALF_LIFE), count)
    # The first to arrive in a race of exponentials are a weighted sample without replacement.
    chosen = np.sort(np.argsort(random.exponential(size=len(chances)) / chances)[: max(most // each, 1)])
    parts = [
        _rows(windows, origins[own // count], own % count, each, random, training=training)
        for own in np.array_split(chosen, -(-len(chosen) // WINDOWS_AT_ONCE))
    ]
    samples = Samples(*map(np.concatenate, zip(*(vars(part.samples).values() for part in parts), strict=True)))
    return Rows(samples, np.concatenate([p.groups for p in parts]), np.concatenate([p.labels for p in parts]))


def _rows(
    windows: Windows,
    origins: np.ndarray,
    targets: np.ndarray,
    each: int,
    random: np.random.Generator,
    *,
    training: bool,
) -> Rows:
    labels = windows.actual(origins, targets)
    labels[windows.closed[windows.forecast_rows(origins), targets[:, None]]] = np.nan
    labels[windows.is_held_out(origins) & training] = np.nan
    # Steps with a label come first.
    places = np.argsort(random.random(labels.shape) + np.isnan(labels), axis=1)[:, :each]
    samples = describe_samples(windows, origins, targets, windows.steps[places])
    labels = (np.take_along_axis(labels, places, 1) - samples.level) / samples.spread
    return Rows(samples, step_groups(places + 1), labels.clip(-WILDEST_LABEL, WILDEST_LABEL))
