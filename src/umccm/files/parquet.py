"""Read and write Parquet files, each column with its stored type.

Arrow's `parquet` is imported only when needed, as it brings every file system along.
"""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from umccm.files.header import Header
from umccm.files.layout import Layout, Tables
from umccm.files.limits import check_width, rows_in_a_batch
from umccm.files.options import Options
from umccm.files.source import Batch, Declared, Source
from umccm.parsing.arrow import table_without_views
from umccm.parsing.cells import as_text

_BUFFER_BYTES = 2**16  # For each column; without a buffer it is read whole.
_BYTES_IN_A_CELL = 8  # At least, once it is a float.


def open_parquet(path: Path, options: Options) -> Source:
    """Read the names, types and sizes that the file declares."""
    from pyarrow import parquet

    file = parquet.ParquetFile(
        pa.OSFile(bytes(path)), buffer_size=_BUFFER_BYTES, pre_buffer=False
    )
    schema = file.schema_arrow
    check_width(len(schema))
    declared = Declared(
        kinds=dict.fromkeys(_categorical_names(schema), "category"),
        unpacked_bytes=_unpacked_bytes(file.metadata),
    )
    batches = _batches(file, rows_in_a_batch(len(schema)))
    return Source(Header(schema.names), batches, options, declared=declared)


def _categorical_names(schema: pa.Schema) -> list[str]:
    names = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    # Arrow restores only categories of text; pandas has a record of the others.
    for column in (schema.pandas_metadata or {}).get("columns", []):
        if column.get("pandas_type") == "categorical":
            names.append(column.get("field_name"))
    return names


def _unpacked_bytes(metadata: Any) -> int:
    """Estimate the memory that the whole table takes."""
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    declared = sum(group.total_byte_size for group in row_groups)
    # That leaves out runs of equal values, which take next to no room in the file.
    n_cells = metadata.num_rows * metadata.num_columns
    return int(max(declared, _BYTES_IN_A_CELL * n_cells))


def _batches(file: Any, batch_rows: int) -> Iterator[Batch]:
    next_number = 1
    with file:
        for batch in file.iter_batches(batch_rows):
            batch.validate(full=True)  # Damaged text would fail later, unexplained.
            numbers = next_number + np.arange(batch.num_rows)
            yield Batch(table_without_views(pa.Table.from_batches([batch])), numbers)
            next_number += batch.num_rows


def write_parquet(path: Path, tables: Tables, layout: Layout) -> None:
    """Write a row group for each table. Nothing of the layout applies to Parquet."""
    from pyarrow import parquet

    storable = map(_mixed_as_text, tables)
    first = next(storable)
    with path.open("wb") as file, parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], storable):
            writer.write_table(table)


def _mixed_as_text(table: pa.Table) -> pa.Table:
    """Convert columns of mixed types, which Parquet cannot hold, to text."""
    columns = [
        as_text(column) if pa.types.is_union(column.type) else column
        for column in table.columns
    ]
    return pa.table(columns, table.column_names)
