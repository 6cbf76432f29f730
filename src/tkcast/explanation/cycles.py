"""The cycles in a target, and how much of each the forecasts carry."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

# A cycle must come round a few times. Padding the spectrum finds periods that lie between its frequencies.
MOST_CYCLES, FEWEST_REPEATS, PADDING = 5, 4, 16
# A peak must stand this far above the spectrum around it, and be this strong beside the strongest.
PROMINENCE, WEAKEST = 5, 0.08
# The frequencies around a peak, against whose median it must stand out.
NEIGHBOURS = 40
# An overtone's frequency is this near a whole multiple of its cycle's.
OVERTONE_LEEWAY = 0.04


@dataclass(frozen=True)
class Cycle:
    period: float
    """In steps."""
    amplitude: float
    forecast_amplitude: float
    """Of the part of the forecasts that rises and falls with it."""
    overtone: bool
    """Whether it fits a whole number of times into a stronger one, and may be only a part of that one's shape."""


def find_cycles(actual: np.ndarray, forecast: np.ndarray, calendar: list[int]) -> list[Cycle]:
    """Find the peaks of the spectrum, the strongest first. A `calendar` period is never called an overtone."""
    count = len(actual)
    if count < FEWEST_REPEATS * 4 or np.isnan(actual).all():
        return []
    spectrum, forecast_spectrum = (_spectrum(values) for values in (actual, forecast))
    amplitudes, frequencies = np.abs(spectrum), np.fft.rfftfreq(PADDING * count)
    summits = pd.Series(amplitudes).rolling(4 * PADDING + 1, 1, center=True).max().to_numpy()
    # A wandering level makes all slow swings large, so a peak must stand out in the changes too.
    prominent = _stands_out(amplitudes) & _stands_out(amplitudes * frequencies)
    peaks = np.flatnonzero((amplitudes == summits) & prominent & (frequencies * count >= FEWEST_REPEATS))
    peaks = peaks[amplitudes[peaks] >= WEAKEST * amplitudes[peaks].max(initial=0)]
    cycles: dict[int, Cycle] = {}
    for peak in peaks[np.argsort(-amplitudes[peaks])]:
        multiple = any(peak > base and abs(peak / base - round(peak / base)) < OVERTONE_LEEWAY for base in cycles)
        natural = next((period for period in calendar if abs(peak - PADDING * count / period) < PADDING / 2), None)
        carried = np.real(forecast_spectrum[peak] / spectrum[peak]) * amplitudes[peak]
        cycles[peak] = Cycle(
            natural or 1 / frequencies[peak], amplitudes[peak], float(carried), multiple and not natural
        )
    return sorted(cycles.values(), key=lambda cycle: cycle.overtone)[:MOST_CYCLES]


def _stands_out(amplitudes: np.ndarray) -> np.ndarray:
    around = pd.Series(amplitudes[::PADDING]).rolling(NEIGHBOURS + 1, 1, center=True).median().to_numpy()
    return amplitudes > PROMINENCE * around.repeat(PADDING)[: len(amplitudes)]


def _spectrum(values: np.ndarray) -> np.ndarray:
    """Compute the spectrum, in amplitudes. The taper keeps a strong cycle from hiding the others."""
    taper = np.hanning(len(values))
    centred = np.nan_to_num(values - np.nanmean(values))
    return 2 * np.fft.rfft(centred * taper, PADDING * len(values)) / taper.sum()
