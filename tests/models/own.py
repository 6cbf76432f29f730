"""Contenders as a user might write them, good and bad."""

import numpy as np

from tkcast import Contender, Prediction


class Exact(Contender):
    """Knows how `hourly_load` is made, but for its noise."""

    def predict(self, windows, origins, targets):
        rows, panel = windows.forecast_rows(origins), windows.panel
        hours, temperature = panel.grid.clock(panel.positions), panel.values["temperature"].to_numpy()
        return Prediction((100 + 20 * np.sin(2 * np.pi * hours / 24) + 3 * np.abs(temperature - 15))[rows])


class Useless(Contender):
    def predict(self, windows, origins, targets):
        return Prediction(np.full((len(origins), windows.horizon), 5000.0))


class FailsToFit(Useless):
    @classmethod
    def fit(cls, examples, params):
        raise RuntimeError("no licence")


class Blank(Contender):
    def predict(self, windows, origins, targets):
        return Prediction(np.full((len(origins), windows.horizon), np.nan))


class Misshapen(Contender):
    def predict(self, windows, origins, targets):
        return Prediction(np.zeros(len(origins)))


class Unsaved(Useless):
    def __init__(self):
        self.learned = 1


class FailsToRefit(Exact):
    def refit(self, examples, params):
        raise MemoryError


class FailsLater(Exact):
    is_broken = False

    def predict(self, windows, origins, targets):
        if self.is_broken:
            raise OSError("its server is down")
        return super().predict(windows, origins, targets)
