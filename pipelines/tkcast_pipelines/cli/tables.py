"""Tables for stdout, laid out by Rich."""

import sys
from collections.abc import Container, Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

# Wider than any line, so that Rich wraps nothing in a pipe or a file.
UNLIMITED_WIDTH = 10**9


def format_table(
    rows: Iterable[Sequence[str]], *, header: Sequence[str] = (), right: Container[int] = (), indent: int = 0
) -> str:
    """Lay out cells of plain text in columns. Those numbered in `right` are aligned right.

    On a terminal the header is bold, and long cells wrap within their column.
    """
    table = Table(box=None, pad_edge=False, show_header=bool(header))
    rows = list(rows)
    for number, title in enumerate(header or [""] * max(map(len, rows), default=0)):
        table.add_column(Text(title), justify="right" if number in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))  # as Text, a name such as [red] or :smile: is not read as markup
    on_terminal = sys.stdout.isatty()
    console = Console(force_terminal=on_terminal, width=None if on_terminal else UNLIMITED_WIDTH)
    with console.capture() as captured:
        console.print(Padding.indent(table, indent))
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
