"""Write CSV and TSV files. Arrow's own writer would put every text in quotes."""

import sys
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from umccm.core.output import for_spreadsheet, for_terminal
from umccm.files.layout import Layout, Tables
from umccm.parsing.cells import as_text

# In Arrow's regular expressions, \pZ is any space and \pC any control character.
_MAY_BE_FORMULA = r"^[\s\pZ]*[-=+@]"
_HAS_CONTROL = r"\pC"


def write_delimited(
    path: Path | None, tables: Tables, layout: Layout, separator: str = ""
) -> None:
    """Write to a file or to standard output, by default with the layout's separator."""
    separator = separator or layout.separator or ","
    if path is None:
        texts = _batch_texts(tables, layout, separator, sys.stdout.isatty())
        sys.stdout.buffer.writelines(map(str.encode, texts))
        return
    if separator == "\t" and path.suffix.lower() == ".csv":
        separator = ","  # A spreadsheet would not split it at tabs.
    with path.open("w", encoding=layout.encoding, newline="") as file:
        file.writelines(_batch_texts(tables, layout, separator, terminal=False))


def _batch_texts(
    tables: Tables, layout: Layout, separator: str, terminal: bool
) -> Iterator[str]:
    """Yield the header's line, and then the lines of each batch as one text."""
    tables = iter(tables)
    first = next(tables)
    header = pa.table([[name] for name in layout.header_for(first)], first.column_names)
    decimal_comma = layout.decimal_comma and separator != ","
    # Columns copied from a text file are not escaped against formula injection: the
    # output is no more dangerous than the input was.
    n_copied_as_text = len(layout.header) if layout.separator else 0
    for batch in chain([header, first], tables):
        fields = []
        for position, column in enumerate(batch.columns):
            texts = _formatted(column, decimal_comma)
            if not pa.types.is_primitive(column.type):  # Numbers and dates do no harm.
                if position >= n_copied_as_text:
                    texts = _escaped(texts, _MAY_BE_FORMULA, for_spreadsheet)
                if terminal:
                    texts = _escaped(texts, _HAS_CONTROL, for_terminal)
            fields.append(_quoted(texts, separator))
        yield _joined_lines(fields, separator)


def _formatted(column: pa.ChunkedArray, decimal_comma: bool) -> pa.Array:
    texts = as_text(column).combine_chunks()
    has_fractions = pa.types.is_floating(column.type) or pa.types.is_duration(
        column.type
    )
    if decimal_comma and has_fractions:
        return pc.replace_substring(texts, ".", ",")
    return texts


def _escaped(texts: pa.Array, regex: str, escape: Callable[[str], str]) -> pa.Array:
    """Pass through `escape`, which is slow, only the few texts that match `regex`."""
    is_match = pc.match_substring_regex(texts, regex)
    escaped = [escape(text) for text in texts.filter(is_match).to_pylist()]
    return (
        pc.replace_with_mask(texts, is_match, pa.array(escaped)) if escaped else texts
    )


def _quoted(texts: pa.Array, separator: str) -> pa.Array:
    """Put quotes around the texts that hold a separator, a quote or a line end."""
    special = separator + '"\r\n'
    # Most columns have none, and one search of all their bytes shows that soonest.
    _nulls, _offsets, content = texts.buffers()
    all_bytes = content.to_pybytes()
    if not any(character in all_bytes for character in special.encode()):
        return texts
    any_special = "|".join(rf"\x{code:02x}" for code in special.encode())
    needs_quotes = pc.match_substring_regex(texts, any_special)
    doubled = pc.replace_substring(texts, '"', '""')
    in_quotes = pc.binary_join_element_wise('"', doubled, '"', "")
    return pc.if_else(needs_quotes, in_quotes, texts)


def _joined_lines(fields: list[pa.Array], separator: str) -> str:
    """Join columns of fields into lines, and the lines into one text."""
    lines = pc.binary_join_element_wise(*fields, separator)
    one_list = pa.ListArray.from_arrays([0, len(lines)], lines)
    return str(pc.binary_join(one_list, "\n")[0].as_py()) + "\n"
