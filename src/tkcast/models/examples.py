"""The windows that a model learns from, and those that judge it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from torch import Tensor

from tkcast.config.params import ModelParams, Params
from tkcast.data.features.chunks import in_chunks
from tkcast.data.features.pairs import every_target, sample_pairs
from tkcast.data.features.preparation import Preparation
from tkcast.data.features.windows import Windows
from tkcast.data.series.panel import Panel, drop_empty_series
from tkcast.data.series.partitions import sampled
from tkcast.data.series.split import Stretch, bounds
from tkcast.errors import InputError
from tkcast.models.linear.ridge import fit_ridge
from tkcast.models.recipe import usual_batch_size
from tkcast.models.threads import one_thread

# Checks should cost a small part of training. The sample is the same whatever the model, so that errors compare.
VALIDATION_BATCHES, FEWEST_VALIDATION_SAMPLES = 12, 768
FURTHEST = 50
"""In spreads from a series' centre."""
# This share of a series' validation values must lie within that distance.
SHARE_WITHIN = 0.9
# Where all targets are forecast together, the sample keeps at least this many origins.
FEWEST_JOINT_ORIGINS = 8
# Finding references is a third of a step. Keeping them pays up to as many windows as a network draws.
MOST_KEPT_WINDOWS = 40_000
MOST_KEPT_VALUES = 25_000_000
"""Of inputs that are kept for use again: about 100 MB."""


@dataclass(frozen=True)
class Examples:
    windows: Windows
    training: np.ndarray
    """Origins, in order."""
    validation: tuple[np.ndarray, np.ndarray]
    """A sample of origins, and a target for each."""
    validation_origins: np.ndarray
    ridge: Tensor | None = None
    """The linear map that networks start from."""
    references: np.ndarray | None = None
    """Those of every training window, [origin, target, H, count], if the windows are few."""

    def for_networks(self, params: ModelParams) -> Self:
        """Add the ridge and the references, which are then worked out once for all networks and trials."""
        with one_thread():
            ridge = fit_ridge(self.windows, self.training, params) if params.skip else None
            return replace(self, ridge=ridge, references=self._every_reference())

    def training_references(self, origins: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.references is None:
            return self.windows.scaled_references(origins, targets)
        return self.references[np.searchsorted(self.training, origins), targets]

    def _every_reference(self) -> np.ndarray | None:
        sizes = self.windows.sizes
        count, each = len(self.training) * sizes.targets, sizes.horizon * sizes.references
        if not each or count > min(MOST_KEPT_WINDOWS, MOST_KEPT_VALUES // each):
            return None
        parts = [self.windows.scaled_references(*pairs) for pairs in in_chunks(self.training, self.windows)]
        return np.concatenate(parts).reshape(len(self.training), sizes.targets, sizes.horizon, -1)

    @property
    def can_judge(self) -> bool:
        return bool(len(self.validation[0])) and not np.isnan(self.windows.actual(*self.validation)).all()

    def validation_error(self, scaled_forecast: Tensor) -> float:
        """Return the MAE in standard deviations of each series' values, whatever the model makes of them."""
        windows, (origins, targets) = self.windows, self.validation
        actual, forecast = (
            windows.actual(origins, targets),
            windows.in_original_units(scaled_forecast, origins, targets),
        )
        unit = windows.scaler.yardstick[windows.panel.series_of_row[origins], targets, None]
        return float((np.abs(forecast - actual) / unit)[~np.isnan(actual)].mean())


def gather_examples(panel: Panel, preparation: Preparation, recipe: Params, validation: Stretch) -> Examples:
    """Gather training windows from before `validation`, and validation windows from it. Later rows are cut off.

    Those of a large panel come from its sample.
    """
    panel = sampled(panel)
    panel = drop_empty_series(panel.before(bounds(validation, panel)[1]))[0]
    windows = Windows.for_scoring(panel, preparation, recipe, bounds(validation, panel)[0])
    training = windows.training_origins()
    if not len(training):
        raise InputError(
            f"too few rows: no training window has a value of {panel.columns.target[0]!r} both in its "
            "look-back and in its horizon. Add rows, or lower window.gap."
        )
    scored = windows.scored_origins(validation)
    scored = scored[windows.has_labels(scored)]
    comparable = _keeps_its_scale(windows, validation)[windows.panel.series_of_row[scored]]
    scored = scored[comparable] if comparable.any() else scored
    most, count = (
        max(VALIDATION_BATCHES * usual_batch_size(panel), FEWEST_VALIDATION_SAMPLES),
        windows.sizes.targets,
    )
    if recipe.model.channel_attention:
        pairs = every_target(sample_pairs(scored, 1, max(most // count, FEWEST_JOINT_ORIGINS))[0], count)
    else:
        pairs = sample_pairs(scored, count, most)
    return Examples(windows, training, pairs, scored)


def _keeps_its_scale(windows: Windows, validation: Stretch) -> np.ndarray:
    """Mark the series that stay near their training scale. The errors of any other would drown all the rest."""
    panel, scaler, owner = windows.panel, windows.scaler, windows.panel.series_of_row
    distance = np.abs(panel.targets - scaler.centre[owner]) / scaler.yardstick[owner]
    distance = panel.by_series(
        np.where((panel.positions >= bounds(validation, panel)[0][owner])[:, None], distance, np.nan)
    ).quantile(SHARE_WITHIN)
    return np.sum((scaler.spread > 0) & (distance.to_numpy() < FURTHEST), axis=1) > 0
