"""How the training of a model went. Reading it needs no torch."""

from collections.abc import Sequence

import pandas as pd

from tkcast.stored import Stored


class Check(Stored):
    step: int
    training_loss: float | None
    validation_error: float | None
    """Mean absolute error in standard deviations of each series' values; None without validation windows."""


class History(Stored):
    checks: list[Check]
    planned_steps: int
    kept_steps: list[int]
    """The checks whose weights were kept, the best first."""
    error: float | None
    """Of the kept weights, on validation."""
    pruned: bool = False
    calibration: tuple[float, float] = (1.0, 0.0)
    smoothed: bool = True
    """False if validation showed that seasonal smoothing, which few windows call for, does harm."""


def mean_curves(histories: Sequence[History]) -> pd.DataFrame:
    """Average the training loss and the validation error over the histories, by step."""
    rows = [check.model_dump() for history in histories for check in history.checks]
    checks = pd.DataFrame(rows, columns=list(Check.model_fields), dtype=float)
    # Step 0 has no training loss, and a plot would draw the blank as 0.
    return checks[checks["step"] > 0].astype({"step": int}).groupby("step", as_index=False).mean()
