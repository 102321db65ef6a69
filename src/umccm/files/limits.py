"""The sizes above which a file is refused, so that it cannot use up the memory."""

MAX_COLUMNS = 20_000
MAX_FIELD = 2**17  # Characters; also the limit of Python's csv module.
MAX_LINE = 2**22  # Bytes in a row of a text file, and so in a batch of its rows.
MAX_HELD = 2**34  # Bytes in a Parquet file that is read whole.
MAX_CELLS = 50_000_000  # In a sheet, or in sparse rows once filled out.
_BATCH_CELLS = 1_000_000  # Rows are read in batches of about this many cells.


def check_width(n_columns: int) -> None:
    """Refuse a table that is too wide, before anything is built for each column."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"it has more columns than the limit of {MAX_COLUMNS:,}")


def rows_in_a_batch(n_columns: int) -> int:
    """Return how many rows of this width are read at a time."""
    return _BATCH_CELLS // max(n_columns, 1)
