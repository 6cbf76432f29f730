"""The calendar and the covariates, as features of the trees."""

import numpy as np

from tkcast.data.features.windows import Windows
from tkcast.data.time_grid.grid import DAY

# These bound the cost of a wide table: the columns that are compared with earlier values, and the numbers in all.
MOST_COMPARED, MOST_NUMBERS = 16, 96


def known_features(
    windows: Windows, origins: np.ndarray, targets: np.ndarray, steps: np.ndarray, cycle: int
) -> list[np.ndarray]:
    """Describe each step's distance, time and known covariates, and how those have changed. Each is [B, S, feature]."""
    known, origin, rows = windows.known, origins[:, None], origins[:, None] + steps
    numbers = known.numbers[rows[..., None], known.plainest_first()[:MOST_NUMBERS]]
    found = [_calendar(windows, rows), (rows - origin)[..., None], numbers, known.codes[:, :MOST_NUMBERS][rows]]
    changing = {*windows.panel.columns.known, "public holiday"}
    if not (columns := [place for place in known.plainest_first() if known.names[place] in changing][:MOST_COMPARED]):
        return found

    def at(others: np.ndarray) -> np.ndarray:
        return known.numbers[np.maximum(others, 0)[..., None], columns]

    now = at(rows)
    found += [at(rows - 1), at(np.minimum(rows + 1, origin + windows.lead)), now - at(origin - (-steps % cycle))]
    found.append(now - at(origin - np.arange(windows.lookback)).mean(1, keepdims=True))
    if windows.references.year:
        ages = windows.references.ages("last year", origins, steps)
        is_absent = np.isnan(windows.past.at(origins, targets, ages, spikes=True))
        found.append(np.where(is_absent[..., None], np.nan, now - at(origin - ages)))
    return found


def observed_features(windows: Windows, origins: np.ndarray, short: int) -> list[np.ndarray]:
    """Describe the observed covariates at the origin and over the last `short` steps, beside the look-back's mean."""
    observed = windows.observed
    numbers = observed.numbers[:, : 2 * MOST_COMPARED][origins[:, None] - np.arange(windows.lookback)]
    latest, usual = numbers[:, 0], numbers.mean(1)
    return [*latest.T, *(latest - usual).T, *(numbers[:, :short].mean(1) - usual).T, *observed.codes[origins].T]


def _calendar(windows: Windows, rows: np.ndarray) -> np.ndarray:
    grid = windows.panel.grid
    positions, place = np.unique(windows.panel.positions[rows], return_inverse=True)
    columns = [grid.clock(positions) % period for period in grid.periods]
    # Within a single year, a date only names a row.
    if grid.step <= DAY and windows.references.year:
        times = grid.beginnings(positions)
        columns += [times.day, times.day_of_year] if windows.preparation.encoding.yearly else [times.day]
    return np.column_stack([np.empty((len(positions), 0)), *columns])[place]
