"""Scales for each series and target, from training rows."""

import numpy as np

from tkcast.config.params import ScaleParams
from tkcast.data.series.panel import Panel
from tkcast.data.series.split import FEWEST_VALUES
from tkcast.stored import Array, Stored

IQR_OF_A_NORMAL = 1.349
# With fewer than FEWEST_VALUES values, one more is imagined this far from their centre, as a share of it.
ASSUMED_SPREAD = 0.3
# In scaled units. A narrower residual or trend is not rescaled, which would only magnify rounding.
NARROWEST_WIDTH = 1e-3


class Scaler(Stored):
    """The scales, each [series, target]. Those of the residual and the trend are in scaled units."""

    centre: Array
    spread: Array
    """The centre and spread of trend + residual; the spread is 0 for a target that never varied."""
    floor_at_zero: Array
    """1 where no training value was negative. The floor lifts once a look-back holds a negative value."""
    residual_spread: Array
    trend_low: Array
    trend_range: Array
    deviation: Array | None = None
    """The standard deviation of the values themselves, which no setting of the model changes."""

    @property
    def unit(self) -> np.ndarray:
        """What one scaled unit is worth."""
        return np.where(self.spread > 0, self.spread, np.where(self.centre != 0, np.abs(self.centre), 1))

    @property
    def yardstick(self) -> np.ndarray:
        """The unit in which models are compared across series."""
        return self.unit if self.deviation is None else np.where(self.deviation > 0, self.deviation, self.unit)


def fit_scaler(training: Panel, components: dict[str, np.ndarray], params: ScaleParams) -> Scaler:
    trend, residual = components["trend"], components["residual"]
    recorded = training.by_series(training.targets)
    cleaned = training.by_series(trend + residual)
    centre, spread = cleaned.mean().to_numpy(), cleaned.std(ddof=0).to_numpy()
    if params.method == "robust":
        iqr = (cleaned.quantile(0.75) - cleaned.quantile(0.25)).to_numpy()
        centre, spread = cleaned.median().to_numpy(), np.where(iqr > 0, iqr / IQR_OF_A_NORMAL, spread)
    constant = ~(recorded.max() > recorded.min()).to_numpy() | ~(spread > 0)
    centre = np.nan_to_num(np.where(constant, training.quantiles(trend + residual, 0.5)[0], centre))
    count = recorded.count().to_numpy()
    few = (count > 0) & (count < FEWEST_VALUES)
    assumed = ASSUMED_SPREAD * np.where(centre != 0, np.abs(centre), 1)
    spread = np.where(few, np.sqrt(spread**2 + assumed**2 / np.maximum(count, 1)), spread)
    constant &= ~few
    unit = np.where(constant, 1, spread)
    low, high = training.by_series(trend).min().to_numpy(), training.by_series(trend).max().to_numpy()

    def scaled_width(width: np.ndarray) -> np.ndarray:
        return np.where(constant | ~(width > NARROWEST_WIDTH * unit), 1, width / unit)

    never_negative = (recorded.min() >= 0).to_numpy()
    return Scaler(
        centre=centre,
        spread=np.where(constant, 0, spread),
        floor_at_zero=never_negative,
        residual_spread=np.where(few, 1, scaled_width(training.by_series(residual).std(ddof=0).to_numpy())),
        trend_low=np.nan_to_num((low - centre) / unit),
        trend_range=scaled_width(high - low),
        deviation=np.where(few, 0, recorded.std(ddof=0).fillna(0).to_numpy()),
    )
