"""A Parquet file as a frame, measured before it is expanded."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tkcast.data.reading.formats.limits import MAX_TYPED_CELLS, check_bytes, check_shape
from tkcast.data.reading.numbers import looks_numeric
from tkcast.data.reading.packing import is_large


def read_parquet(path: Path) -> pd.DataFrame:
    described = pq.read_metadata(path)
    check_shape(described.num_rows, described.num_columns, MAX_TYPED_CELLS)
    places = [place for place in range(described.num_columns) if described.schema[place].physical_type == "BYTE_ARRAY"]
    groups = [described.row_group(group) for group in range(described.num_row_groups)]
    check_bytes(sum(group.column(place).total_uncompressed_size for group in groups for place in places))
    # One long text may stand for millions of cells.
    names = [described.schema[place].path for place in places]
    batches = pq.ParquetFile(path, read_dictionary=names).iter_batches(columns=names)
    chunks = (chunk for batch in batches for chunk in batch.columns if pa.types.is_dictionary(chunk.type))
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in chunks)
    check_bytes(sum(pc.sum(length).as_py() or 0 for length in lengths), described.num_rows)
    if not is_large(described.num_rows):
        return pd.read_parquet(path)
    texts = [own.name for own in pq.read_schema(path) if own.type in (pa.string(), pa.large_string())]
    rows = read_columns(path, read_dictionary=texts)
    # Digits that are packed would be taken for categories.
    numeric = (name for name in texts if name in rows and looks_numeric(pd.Series(rows[name].cat.categories)))
    return rows.astype(dict.fromkeys(numeric, "str"))


def read_columns(path: Path, **options: Any) -> pd.DataFrame:
    """Read a file without holding it twice: each column is freed as soon as pandas has it."""
    rows = pd.read_parquet(path, to_pandas_kwargs={"split_blocks": True, "self_destruct": True}, **options)
    pa.default_memory_pool().release_unused()
    return rows
