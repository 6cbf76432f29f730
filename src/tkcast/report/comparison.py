"""The model against one rival, on the values that both forecast."""

from dataclasses import dataclass

import numpy as np

from tkcast.evaluation.scores import Scores
from tkcast.significance import FEWEST_DAYS, chance_difference

# If the model's error is more times the rival's than this, the rival is all but exact, and a ratio means nothing.
MOST_TIMES_WORSE = 100


@dataclass(frozen=True)
class Comparison:
    rival: str
    gain: float
    """The share of the rival's error that the model saves; minus infinity if the rival is exact and it is not."""
    noise: float | None
    """The gain or loss that chance would give 1 time in 20; None if there is too little to tell."""
    stretches: int


def compare(scores: Scores, rival: str, length: int) -> Comparison:
    """Measure the model's gain over a rival, and the noise in that gain.

    Each series and target counts alike, in units of the two methods' errors on it, so that none decides alone.
    The noise is that of stretches of `length` steps, allowing for the correlation between successive ones.
    """
    rows = scores.by_time.dropna(subset=rival)
    errors = rows[["model", rival]].mul(rows["count"], axis=0)
    totals = errors.sum(axis=1).groupby([rows["series"], rows["target"]], observed=True).transform("sum")
    errors = (
        errors.div(totals.where(totals > 0), axis=0)
        .groupby((rows["position"] - rows["position"].min()) // length)
        .sum()
    )
    own, other = errors.mean()
    if not own < MOST_TIMES_WORSE * other:
        return Comparison(rival, -np.inf if own > 0 else 0.0, None, len(errors))
    gains = (errors[rival] - errors["model"]).to_numpy()
    return Comparison(
        rival, 1 - own / other, chance_difference(gains) / other if len(gains) >= FEWEST_DAYS else None, len(gains)
    )
