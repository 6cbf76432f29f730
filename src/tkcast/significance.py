"""How large a mean difference between daily errors must be before it is more than chance."""

import numpy as np

# Fewer days say too little of their own spread.
FEWEST_DAYS = 3
# How often noise alone may pass for a gain.
CHANCE = 0.05
# Of one day's gain with the next one's: errors come in spells.
USUAL_AUTOCORRELATION, WEIGHT_IN_DAYS, MOST_AUTOCORRELATION = 0.4, 14, 0.6
# A day's gain or loss counts for at most this many times the median one.
TIMES_THE_MEDIAN = 3


def chance_difference(differences: np.ndarray, chance: float = CHANCE) -> float:
    """Return the one-sided bound of Student's t for their mean, widened as far as each day resembles the last."""
    from scipy.special import stdtrit  # a tenth of a second, which most forecasts need not spend

    centred, days = differences - differences.mean(), len(differences)
    if not centred.any():
        return 0.0
    # An estimate from few days is low by about 1 / days, and mostly chance, so it leans on the usual figure.
    found = centred[1:] @ centred[:-1] / (centred @ centred) + 1 / days
    alike = np.average([found, USUAL_AUTOCORRELATION], weights=[days, WEIGHT_IN_DAYS]).clip(0, MOST_AUTOCORRELATION)
    variance = centred @ centred / (days - 1) / days * (1 + alike) / (1 - alike)
    return float(stdtrit(days - 1, 1 - chance) * variance**0.5)


def chance_difference_capped(differences: np.ndarray, chance: float = CHANCE) -> float:
    """Return `chance_difference` where a few very large days, gains or losses, count for little more than others."""
    cap = TIMES_THE_MEDIAN * np.median(np.abs(differences))
    capped = differences.clip(-cap, cap)
    if capped.mean() * differences.mean() <= 0:
        return max(chance_difference(differences, chance), abs(float(differences.mean())))
    return chance_difference(capped, chance) * float(differences.mean() / capped.mean())
