"""The windows that networks learn from, and those that judge them."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from tkcast.config.params import WindowParams
from tkcast.data.panel import Panel
from tkcast.data.preparation import Preparation
from tkcast.data.windows import Windows, sample_pairs
from tkcast.errors import InputError
from tkcast.model.threads import one_thread
from tkcast.training.ridge import fit_ridge

MOST_VALIDATION_WINDOWS = 2048


@dataclass(frozen=True)
class Examples:
    windows: Windows
    training: np.ndarray
    """Origins."""
    validation: tuple[np.ndarray, np.ndarray]
    """Origins, and a target for each."""
    ridge: Tensor


def gather_examples(panel: Panel, preparation: Preparation, window: WindowParams, validation: range) -> Examples:
    """Rows before the grid positions in `validation` are for training. Rows after them are cut off."""
    panel = panel.before(validation.stop).only(np.isin(panel.series, preparation.series))
    windows = Windows(panel, preparation, window)
    training = windows.training_origins(validation.start)
    if not len(training):
        raise InputError(
            f"too few rows: no training window has a value of {panel.columns.target[0]!r} both in its "
            "look-back and in its horizon. Add rows, or lower window.gap."
        )
    scored = windows.scored_origins(validation.start, validation.stop)
    scored = scored[windows.has_labels(scored)]
    with one_thread():
        ridge = fit_ridge(windows, training)
    return Examples(windows, training, sample_pairs(scored, windows.sizes.targets, MOST_VALIDATION_WINDOWS), ridge)
