"""What a page is made of. All text here is plain: the template escapes it, and `charts.py` does for Plotly."""

import math
from typing import Any, Literal

from tkcast.stored import Stored


class Text(Stored):
    kind: Literal["lead", "text", "heading"] = "text"
    text: str


class Tiles(Stored):
    kind: Literal["tiles"] = "tiles"
    tiles: list[tuple[str, str]]
    """A figure, and what it is."""


class TableBlock(Stored):
    kind: Literal["table"] = "table"
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1
    """The rest hold figures."""
    zooms: list[tuple[int, str, str] | None] = []
    """For each row, the explorer's series and the times that its button shows."""


class Chart(Stored):
    kind: Literal["chart"] = "chart"
    title: str
    note: str = ""
    figure: dict[str, Any]
    wide: bool = False


class Explorer(Stored):
    kind: Literal["explorer"] = "explorer"
    series: list[dict[str, Any]]


Block = Text | Tiles | TableBlock | Chart | Explorer


class PageSection(Stored):
    title: str
    blocks: list[Block]


class Page(Stored):
    title: str
    subtitle: str
    sections: list[PageSection]
    numbered: bool = False
    """Whether its times stand for numbered steps."""


def figure_text(value: float | None, digits: int = 4) -> str:
    """Write a number to about `digits` significant digits, as a person would."""
    if value is None or not math.isfinite(value):
        return "–"
    if value == 0 or not 1e-4 <= abs(value) < 1e15:
        return f"{value:.3g}"
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def share_text(value: float | None, decimals: int = 0) -> str:
    return "–" if value is None or not math.isfinite(value) else f"{value:.{decimals}%}"
