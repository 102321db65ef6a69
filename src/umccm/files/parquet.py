"""Read and write Parquet files, each column with its stored type."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from umccm.files.source import BATCH_CELLS, Batch, Source, Tables, check_width
from umccm.parsing.cells import as_text


def open_parquet(path: Path) -> Source:
    """Read the names, types and sizes that the file declares."""
    from pyarrow import parquet  # It brings every file system along.

    file = parquet.ParquetFile(
        pa.OSFile(bytes(path)), buffer_size=2**16, pre_buffer=False
    )
    check_width(len(schema := file.schema_arrow))

    def batches() -> Iterator[Batch]:
        done = 0
        with file:
            for batch in file.iter_batches(BATCH_CELLS // max(len(schema), 1) or 1):
                batch.validate(full=True)
                numbers = np.arange(batch.num_rows) + done + 1
                yield Batch(pa.Table.from_batches([batch]), numbers)
                done += batch.num_rows

    categorical = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    # Arrow restores only categories of text; pandas has a record of the others.
    recorded = (schema.pandas_metadata or {}).get("columns", [])
    categorical += [
        c.get("field_name") for c in recorded if c.get("pandas_type") == "categorical"
    ]
    kinds, facts = dict.fromkeys(categorical, "category"), file.metadata
    pages = sum(facts.row_group(i).total_byte_size for i in range(facts.num_row_groups))
    # A run of equal values takes next to no room, even in a page that is unpacked.
    unpacked = max(pages, 8 * facts.num_rows * facts.num_columns)
    return Source(schema.names, batches(), kinds=kinds, unpacked=unpacked)


def write_parquet(path: Path, tables: Tables, source: Source) -> None:
    """Write a row group for each table. A column of mixed types becomes text."""
    from pyarrow import parquet

    first = next(tables := map(_storable, tables))
    with path.open("wb") as file, parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _storable(table: pa.Table) -> pa.Table:
    columns = [as_text(c) if pa.types.is_union(c.type) else c for c in table.columns]
    return pa.table(columns, table.column_names)
