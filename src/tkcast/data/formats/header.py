"""Which of a file's first rows names the columns, among titles, notes and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from tkcast.errors import InputError

SAMPLE_ROWS, DATA_RUN = 200, 3
FIGURE = re.compile(r"[-+(]?\d")


def plain_name(name: object) -> str:
    """What two spellings of a column's name have in common."""
    text = unicodedata.normalize("NFKC", str(name))
    return " ".join(text.replace("\ufeff", "").replace("\u200b", "").split()).casefold()


def header_row(rows: list[list[str]], expected: Collection[str]) -> int:
    """Of the rows above the data, the one with the `expected` names, or else the last that is as full as the data."""
    filled = {index: count for index, row in enumerate(rows) if (count := sum(bool(cell.strip()) for cell in row))}
    if not filled:
        raise InputError("is empty. It needs a header and rows of times and values.")
    figures = {index: sum(bool(FIGURE.match(cell.strip())) for cell in rows[index]) for index in filled}
    used, wanted = list(filled), set(map(plain_name, expected))
    least = min(Counter(filter(None, figures.values())).most_common(1)[0][0], 2) if any(figures.values()) else 1
    is_data = [figures[index] >= least for index in used]
    start = next((place for place in range(1, len(used)) if all(is_data[place : place + DATA_RUN])), len(used))
    width = max((filled[index] for index in used[start : start + DATA_RUN]), default=max(filled.values()))

    def merit(index: int) -> tuple[int, int, int]:
        row = rows[index]
        # The corner above a time column is often left empty.
        names = min(filled[index] + (not row[0].strip()), width) - figures[index]
        second_header = any(cell.strip()[:1] in ("(", "[") or re.fullmatch(r"[\s:]*-{3,}[\s:]*", cell) for cell in row)
        return len(wanted & set(map(plain_name, row))), names, -1 if second_header else index

    # Rows with blanks may come before the first run of full ones, and a header of numbers may begin it.
    return max(used[:start] + [index for index in used[start : start + 1] if merit(index)[0]], key=merit)
