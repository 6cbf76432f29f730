"""The cycles in a target, and how much of each the forecasts carry."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MOST_CYCLES, FEWEST_REPEATS, PADDING = 5, 4, 16
# A peak must stand this far above the spectrum around it, and be this strong beside the strongest.
PROMINENCE, WEAKEST = 5, 0.08
NEIGHBOURS = 40


@dataclass(frozen=True)
class Cycle:
    period: float
    """In steps."""
    amplitude: float
    forecast_amplitude: float
    """Of the part of the forecasts that rises and falls with it."""


def find_cycles(actual: np.ndarray, forecast: np.ndarray) -> list[Cycle]:
    """Peaks of the spectrum of consecutive values, the strongest first, without the overtones of a stronger one."""
    count = len(actual)
    if count < FEWEST_REPEATS * 4 or np.isnan(actual).all():
        return []
    spectrum, forecast_spectrum = (_spectrum(values) for values in (actual, forecast))
    amplitudes, frequencies = np.abs(spectrum), np.fft.rfftfreq(PADDING * count)
    summits = pd.Series(amplitudes).rolling(4 * PADDING + 1, 1, center=True).max().to_numpy()
    around = pd.Series(amplitudes[::PADDING]).rolling(NEIGHBOURS + 1, 1, center=True).median().to_numpy()
    prominent = amplitudes > PROMINENCE * around.repeat(PADDING)[: len(amplitudes)]
    peaks = np.flatnonzero((amplitudes == summits) & prominent & (frequencies * count >= FEWEST_REPEATS))
    kept: list[int] = []
    for peak in peaks[np.argsort(-amplitudes[peaks])]:
        overtone = any(peak > base and abs(peak / base - round(peak / base)) * base < PADDING for base in kept)
        if not overtone and amplitudes[peak] >= WEAKEST * amplitudes[peaks].max():
            kept.append(peak)
    return [
        Cycle(1 / frequencies[k], amplitudes[k], float(np.real(forecast_spectrum[k] / spectrum[k]) * amplitudes[k]))
        for k in kept[:MOST_CYCLES]
    ]


def _spectrum(values: np.ndarray) -> np.ndarray:
    """Scaled so that a sine's peak is its amplitude. The taper keeps a strong cycle from hiding the others."""
    taper = np.hanning(len(values))
    centred = np.nan_to_num(values - np.nanmean(values))
    return 2 * np.fft.rfft(centred * taper, PADDING * len(values)) / taper.sum()
