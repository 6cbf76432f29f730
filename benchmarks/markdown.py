"""Results, and their cells and tables. A figure that was not measured is a dash."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np


class Results:
    def __init__(self, results: dict[str, Any]) -> None:
        self.results = results

    def values(self, name: str, figure: str) -> np.ndarray:
        return np.atleast_1d(self.results.get(name, {}).get(figure, math.nan))

    def __call__(self, name: str, figure: str) -> float:
        return float(self.values(name, figure).mean())


def shown(value: float, style: str = ".3f") -> str:
    return "–" if math.isnan(value) else format(value, style)


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])
