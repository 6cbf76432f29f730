"""A Parquet file as a frame, measured before it is expanded."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tkcast.data.reading.formats.limits import check_bytes, check_shape


def read_parquet(path: Path) -> pd.DataFrame:
    described = pq.read_metadata(path)
    check_shape(described.num_rows, described.num_columns)
    places = [place for place in range(described.num_columns) if described.schema[place].physical_type == "BYTE_ARRAY"]
    groups = [described.row_group(group) for group in range(described.num_row_groups)]
    check_bytes(sum(group.column(place).total_uncompressed_size for group in groups for place in places))
    # One long text may stand for millions of cells.
    names = [described.schema[place].path for place in places]
    chunks = (chunk for text in pq.ParquetFile(path, read_dictionary=names).read(names) for chunk in text.chunks)
    lengths = (pc.binary_length(c.dictionary).take(c.indices) for c in chunks if pa.types.is_dictionary(c.type))
    check_bytes(sum(pc.sum(length).as_py() or 0 for length in lengths))
    return pd.read_parquet(path)
