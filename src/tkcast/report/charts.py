"""Plotly figures, as the JSON that plotly.js takes."""

import html
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

Trace = dict[str, Any]
BLUE, ORANGE, GREY, INK, GREEN, RED = "#1f66c1", "#e08a1e", "#9aa3ad", "#22282f", "#2a9164", "#c93c37"
PALETTE = (BLUE, ORANGE, GREEN, RED, "#7b5bb5", GREY)
METHODS = {"model": ("tkcast", BLUE), "linear": ("linear", ORANGE), "seasonal_naive": ("seasonal naive", GREY)}
METHODS["present"] = ("present forecast", GREEN)
RESOLUTION = 4  # decimal digits of a trace's range that are kept
FEWEST_FOR_A_LINE = 3  # fewer points get markers too, or they would hardly show


def label(text: object) -> str:
    """Escape text for Plotly, which reads tags and links in what it draws, and fills in %{…} when hovering."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def rounded(values: Iterable[float]) -> list[float | None]:
    """Round values to a ten-thousandth of their range, which is finer than any screen and keeps the page small."""
    array = np.asarray(values, dtype=np.float64)
    finite = array[np.isfinite(array)]
    spread = np.ptp(finite) or np.abs(finite).max() if len(finite) else 0
    array = array.round(int(np.clip(RESOLUTION - math.floor(math.log10(spread or 1)), -300, 300)))
    return [value if math.isfinite(value) else None for value in array.tolist()]


def wall_clock(times: Iterable[pd.Timestamp]) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times).tz_localize(None)


def line(name: str, x: Iterable, y: Iterable[float], colour: str = BLUE, **style: Any) -> Trace:
    x, mode = _axis(x), "lines"
    if len(x) < FEWEST_FOR_A_LINE:
        mode = "lines+markers"
    return {
        "name": label(name),
        "x": x,
        "y": rounded(y),
        "mode": mode,
        "line": {"color": colour, "width": 1.8, **style},
    }


def dots(name: str, x: Iterable, y: Iterable[float], colour: str = BLUE, texts: Iterable = (), **style: Any) -> Trace:
    marker = {"color": colour, "size": 8, **style}
    trace = {"name": label(name), "x": _axis(x), "y": rounded(y), "mode": "markers", "marker": marker}
    return trace | ({"hovertext": shown} if (shown := list(map(label, texts))) else {})


def bars(name: str, x: Iterable, y: Iterable[float], colour: str = BLUE) -> Trace:
    return {"type": "bar", "name": label(name), "x": _axis(x), "y": rounded(y), "marker": {"color": colour}}


def figure(traces: list[Trace], x: str = "", y: str = "", **layout: Mapping[str, Any] | object) -> dict[str, Any]:
    """Build a figure with the axis titles `x` and `y`. An `xaxis` or `yaxis` in `layout` is merged with its title."""
    first = next((trace["x"][0] for trace in traces if trace["x"]), 0)
    axes: dict[str, Any] = {"xaxis": {"title": {"text": label(x)}}, "yaxis": {"title": {"text": label(y)}}}
    if isinstance(first, str):
        axes["xaxis"]["type"] = "date" if isinstance(first, _Time) else "category"
    for name, more in layout.items():
        axes[name] = axes.get(name, {}) | dict(more) if isinstance(more, Mapping) else more
    return {"data": traces, "layout": {"showlegend": len(traces) > 1, **axes}}


class _Time(str):
    """Text that is a time, and not a name that may look like one."""

    __slots__ = ()


def _axis(values: Iterable) -> list:
    index = pd.Index(values if hasattr(values, "dtype") else list(values))
    if isinstance(index, pd.DatetimeIndex):
        return list(map(_Time, wall_clock(index).strftime("%Y-%m-%d %H:%M:%S")))
    return index.tolist() if pd.api.types.is_numeric_dtype(index) else list(map(label, index))
