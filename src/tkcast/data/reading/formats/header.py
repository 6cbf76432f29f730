"""Which of a file's first rows names the columns, among titles, notes and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from tkcast.errors import InputError

# The rows that are searched for the header, and how many in a row with figures show that the data has begun.
SAMPLE_ROWS, DATA_RUN = 200, 3
FIGURE = re.compile(r"[-+(<]?\d")
TIME_LABEL = re.compile(
    r"(?i)(?:(?:fy ?|y|x)?(?:1[789]|2[01])\d\d(?:\.0|[ /._-]?[mqwph]?\d\d?(?:[/.-]?\d\d?)?|[/-]\d{4}| [a-z]{3,9})?"
    r"|\d\d?[./-]\d\d?[./-]\d\d(?:\d\d)?|\d\d?[./-]\d{4}|fy ?\d\d|d_\d+|(?:week|w|day|period) ?\d+"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|q[1-4])[a-z]*[ .'-]+(?:fy ?)?\d\d(?:\d\d)?)"
    r"(?:[ T]\d\d:\d\d[\d:.]*| \[YR\d+\])?"
)
"""A column's name that is a time, as in a table with a column for each year or month."""
PART_LABEL = re.compile(
    r"(?i)\d\d?:\d\d(?::00)?|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ry|ch|il|e|y|st|ber))?"
)
"""A column's name that is a time of day or a month, beside a column of dates or years."""
# A header with fewer times in it is not taken for that of a wide table.
FEWEST_TIMES = 4


def plain_name(name: object) -> str:
    """Normalise a column's name, so that spellings that differ in case, width or spacing compare equal."""
    text = unicodedata.normalize("NFKC", str(name))
    return " ".join(text.replace("\ufeff", "").replace("\u200b", "").split()).casefold()


def header_row(rows: list[list[str]], expected: Collection[str]) -> int:
    """Find the header: the row above the data with the `expected` names, or else the last as full as the data."""
    filled = {index: count for index, row in enumerate(rows) if (count := sum(bool(cell.strip()) for cell in row))}
    if not filled:
        raise InputError("is empty. It needs a header and rows of times and values.")
    widest = max(filled.values())
    first = next(index for index, count in filled.items() if 2 * count > widest)
    times = [
        cell for cell in map(str.strip, set(rows[first])) if TIME_LABEL.fullmatch(cell) or PART_LABEL.fullmatch(cell)
    ]
    if len(times) >= max(FEWEST_TIMES, widest / 2):
        return first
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
