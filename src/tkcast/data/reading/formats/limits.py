"""How large a table may be. Each reader checks before it holds the table in memory."""

from tkcast.errors import InputError

# These bound the memory that one file can take, however well it is compressed.
MAX_BYTES = 2**30
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 50_000_000, 5_000, 200_000_000


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise InputError(
            f"holds more than {MAX_BYTES / 2**30:g} GiB of text once unpacked, which is the limit. "
            "Leave out rows or columns, or save numbers and times as such in Parquet."
        )


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Use one row per series and time.")
    if rows > MAX_ROWS:
        raise InputError(f"has more than {MAX_ROWS:,} rows, which is the limit. Leave out the oldest.")
    if rows * columns > MAX_CELLS:
        raise InputError(f"has more than {MAX_CELLS:,} cells, which is the limit. Leave out rows or columns.")
