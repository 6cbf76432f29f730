"""How large a table may be. Each reader checks before it holds the table in memory."""

from tkcast.errors import InputError

# These bound the memory that one file can take, however well it is compressed.
MAX_BYTES = 2**30
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 100_000_000, 5_000, 200_000_000
# Parquet's numbers are not text, and its text stays packed, so it may hold more.
MAX_TYPED_CELLS, MAX_BYTES_A_ROW = 800_000_000, 100


def check_bytes(count: int, packed_rows: int = 0) -> None:
    if count > (most := max(MAX_BYTES, MAX_BYTES_A_ROW * packed_rows)):
        raise InputError(
            f"holds more than {most / 2**30:.3g} GiB of text once unpacked, which is the limit. "
            "Leave out rows or columns, or save numbers and times as such in Parquet."
        )


def check_shape(rows: int, columns: int, most_cells: int | None = None) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Use one row per series and time.")
    if rows > MAX_ROWS:
        raise InputError(f"has more than {MAX_ROWS:,} rows, which is the limit. Leave out the oldest.")
    if rows * columns > (most_cells := most_cells or MAX_CELLS):
        raise InputError(f"has more than {most_cells:,} cells, which is the limit. Leave out rows or columns.")
