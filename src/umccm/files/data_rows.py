"""Filter a file's rows: skip empty rows, repeated headers and totals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from umccm.files.limits import MAX_FIELD
from umccm.files.source import Batch, Source
from umccm.parsing.cells import as_text
from umccm.parsing.names import listed, shown
from umccm.parsing.spellings import BLANKS
from umccm.parsing.spellings.numbers import read_numbers

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totaal|totale):?", re.I)
_FEWEST_TERMS = 2  # A total must be the sum of at least this many non-zero values.
_ROUNDING = 1e-3  # A total may be off by this share, as its terms are rounded.


def with_data_rows_only(source: Source) -> Source:
    """Return the file with its columns named, and with only its rows of data."""
    notes = list(source.notes)

    def batches() -> Iterator[Batch]:
        skipped = _SkippedRows(source.header.written)
        n_rows = 0
        for cells, numbers in source.batches:
            rows = Batch(cells.rename_columns(source.header.names), numbers)
            _check_field_lengths(rows)
            rows = skipped.take_out(rows)
            n_rows += len(rows.numbers)
            if len(rows.numbers):
                yield rows
        if not n_rows:
            raise ValueError("it has no rows below the column names")
        # The format's own reader may have added to its notes by now.
        notes[:] = [*source.notes, *skipped.notes()]

    return replace(source, batches=batches(), notes=notes)


class _SkippedRows:
    """Removes non-data rows from batches, and records their row numbers."""

    def __init__(self, header: list[str]) -> None:
        self._texts = {"empty": [""] * len(header), "repeated header": header}
        self._numbers: dict[str, list[int]] = {
            reason: [] for reason in (*self._texts, "totals")
        }
        self._previous: pa.Table | None = None  # the last batch's cells

    def take_out(self, rows: Batch) -> Batch:
        """Return the batch's rows of data."""
        for reason, texts in self._texts.items():
            mask = _rows_equal_to(rows.cells, texts)
            self._numbers[reason] += rows.numbers[mask].tolist()
            rows = rows.where(~mask)
        if _ends_in_totals(rows.cells, self._previous):
            self._numbers["totals"].append(rows.numbers[-1])
            rows = Batch(rows.cells[:-1], rows.numbers[:-1])
        self._previous = rows.cells
        return rows

    def notes(self) -> list[str]:
        """Say which rows were skipped."""
        return [
            f"skipped {reason} row {listed(numbers, most=5)}"
            for reason, numbers in self._numbers.items()
            if numbers
        ]


def _check_field_lengths(rows: Batch) -> None:
    for name, column in zip(rows.cells.column_names, rows.cells.columns, strict=True):
        if column.type not in (pa.string(), pa.large_string()):
            continue
        # Bytes are quicker to count than characters, and are never fewer.
        max_bytes = pc.max(pc.binary_length(column)).as_py() or 0
        if max_bytes <= MAX_FIELD:
            continue
        row = pc.index(pc.greater(pc.utf8_length(column), MAX_FIELD), True).as_py()
        if row >= 0:
            raise ValueError(
                f"row {rows.numbers[row]}, column {shown(name)} is over the limit "
                f"of {MAX_FIELD:,} characters"
            )


def _rows_equal_to(cells: pa.Table, texts: Sequence[str]) -> NDArray[np.bool_]:
    """Return a mask of the rows whose trimmed cells equal these texts."""
    pairs = list(zip(cells.columns, texts, strict=True))
    # One column mostly rules out all rows. Floats go last: they are slow to format.
    pairs.sort(key=lambda pair: pa.types.is_floating(pair[0].type))
    equal_so_far = np.ones(len(cells), dtype=bool)
    for column, text in pairs:
        candidates = pc.utf8_trim(as_text(column.filter(equal_so_far)), BLANKS)
        equal_so_far[equal_so_far] = pc.equal(candidates, text.strip(BLANKS)).to_numpy()
        if not equal_so_far.any():
            break
    return equal_so_far


def _ends_in_totals(cells: pa.Table, previous: pa.Table | None) -> bool:
    """Tell whether a batch's last row starts with a word such as Total, and has a sum.

    `previous` is the batch before it, if there is one.
    """
    if not len(cells):
        return False
    last_row = [as_text(column)[0].as_py() for column in cells[-1:].columns]
    texts = [text.strip(BLANKS) for text in last_row]
    if not _TOTAL.fullmatch(next(filter(None, texts), "")):
        return False
    if previous is not None:
        cells = pa.concat_tables([previous, cells])
    return any(_ends_in_sum(column, previous is None) for column in cells.columns)


def _ends_in_sum(column: pa.ChunkedArray, is_complete: bool) -> bool:
    """Tell whether the last cell is the sum of the others, by either decimal mark.

    Unless the column `is_complete`, its earlier rows are gone, as a long file is read
    in batches. A total is then at least the sum of the sizes of those that are left.
    """
    texts = pc.utf8_trim(as_text(column), BLANKS).combine_chunks()
    for values in read_numbers(texts).values():
        terms, total = np.nan_to_num(values[:-1]), values[-1]
        is_sum = np.isclose(terms.sum(), total, rtol=_ROUNDING)
        is_larger = not is_complete and abs(total) >= abs(terms).sum()
        if np.count_nonzero(terms) >= _FEWEST_TERMS and (is_sum or is_larger):
            return True
    return False
