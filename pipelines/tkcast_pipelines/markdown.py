"""Markdown for the pages of MLflow and Prefect, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence


def escaped(text: object) -> str:
    # A colon and a dot are left alone unless they would make a link.
    return re.sub(
        r"[\\`*_\[\]<>|#~&!$]|:(?=//)|(?<=www)\.|@", lambda found: f"&#{ord(found[0])};", " ".join(str(text).split())
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    # MLflow leaves no room between cells.
    lines = [[f"{escaped(cell)}&emsp;" for cell in row] for row in (header, *rows)]
    lines.insert(1, [":--"] * len(header))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
