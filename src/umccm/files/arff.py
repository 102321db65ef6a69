"""Read Weka's ARFF files and KEEL's, which differ in little but their headers."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from umccm.files.header import Header
from umccm.files.limits import MAX_CELLS, MAX_LINE, check_width, rows_in_a_batch
from umccm.files.options import Options
from umccm.files.source import Batch, Declared, Source
from umccm.parsing.names import find, shown

# The possessive quantifiers *+ and ++ never backtrack, so no line is slow to match.
_IN_SINGLE_QUOTES = r"'(?:[^'\\]|\\.)*+'"  # A backslash escapes the next character.
_IN_DOUBLE_QUOTES = r'"(?:[^"\\]|\\.)*+"'
_QUOTED = f"{_IN_SINGLE_QUOTES}|{_IN_DOUBLE_QUOTES}"
_UNQUOTED = r"""(?!['"])[^,]*+"""
_WHOLLY_QUOTED = re.compile(_QUOTED)
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}

_FIELD = re.compile(rf"\s*+(?P<value>{_QUOTED}|{_UNQUOTED})\s*+(?P<end>,|$)")
_SPARSE_FIELD = re.compile(
    rf"\s*+(?P<position>\d{{1,9}})\s++(?P<value>{_QUOTED}|[^,]*+)\s*+(?:,|$)"
    r"|(?P<junk>.+)"
)
_ATTRIBUTE = re.compile(
    rf"(?P<name>{_QUOTED}|[^\s{{]++)\s*+"
    r"(?P<type>\{|[a-zA-Z]+)"  # A brace opens a list of categories.
    r"(?P<rest>.*)"
)
# KEEL's <null>, where it is a whole value: between spaces, commas or the line's ends.
_KEEL_MISSING = re.compile(r"<(?<![^\s,]<)null>(?![^\s,])", re.IGNORECASE)

# A % starts a comment, but not within quotes. Those open only at the start of a value.
_AT_START_OF_VALUE = r"(?<![^\s,{])"
_NO_COMMENT = rf"{_AT_START_OF_VALUE}(?:{_QUOTED})|[^%]"
_PERCENT_SIGN = r"(?<=\S)%"  # In a KEEL file, 5% is a value.
_BEFORE_COMMENT = re.compile(rf"(?:{_NO_COMMENT})*+")
_BEFORE_KEEL_COMMENT = re.compile(rf"(?:{_NO_COMMENT}|{_PERCENT_SIGN})*+")

_KIND_OF_TYPE = {
    "numeric": "number", "real": "number", "integer": "number",
    "date": "date", "string": "category", "{": "category",
}  # fmt: skip
# A part of Java's pattern for a date: quoted text, a run of one letter, or a %.
_JAVA_PART = re.compile(r"'(?P<text>[^']*)'|(?P<letter>[A-Za-z])(?P=letter)*|%")
# strptime's directive for such a run. A single letter stands for all other lengths.
_DIRECTIVES = {
    "yy": "%y", "y": "%Y", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d",
    "D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p",
    "EEEE": "%A", "E": "%a", "Z": "%z", "X": "%z", "z": "%Z",
}  # fmt: skip

_Lines = Iterator[tuple[int, str]]  # Each line with its number.


class _Attribute(NamedTuple):
    """A column, as the header declares it."""

    name: str
    kind: str
    date_pattern: str = ""
    default: str = "0"  # Its value in a sparse row that leaves it out.


def is_arff(path: Path, encoding: str) -> bool:
    """Check the first line, since KEEL files share the suffix .dat with others."""
    _, first_line = next(_lines(path, encoding), (0, ""))
    return first_line.lower().startswith(("@relation", "@attribute"))


def open_arff(path: Path, options: Options) -> Source:
    """Read the header, with its types and KEEL's inputs and outputs."""
    lines = _lines(path, options.encoding)
    attributes, declared = _read_header(lines)
    data = _within_limit(lines, _lines(path, options.encoding), len(attributes))
    header = Header([attribute.name for attribute in attributes])
    return Source(header, _batches(data, attributes), options, declared=declared)


def _read_header(lines: _Lines) -> tuple[list[_Attribute], Declared]:
    """Consume the lines up to @data, and return what they declare."""
    attributes: list[_Attribute] = []
    inputs: list[str] = []
    outputs: list[str] = []
    for number, line in lines:
        first_word = line.split(maxsplit=1)[0]
        keyword, rest = first_word.lower(), line.removeprefix(first_word).lstrip()
        if keyword == "@data":
            return attributes, _declared(attributes, inputs, outputs)
        if keyword == "@attribute":
            attributes.append(_attribute(rest, number))
            check_width(len(attributes))
        elif keyword in ("@input", "@inputs"):
            inputs += [name for name in _fields(rest, number) if name]
        elif keyword in ("@output", "@outputs"):
            outputs += [name for name in _fields(rest, number) if name]
        elif keyword != "@relation":
            raise ValueError(f"line {number} is not an ARFF header line: {shown(line)}")
    raise ValueError("it has no @data line")


def _declared(
    attributes: list[_Attribute], inputs: list[str], outputs: list[str]
) -> Declared:
    """Return the header's declarations. Only KEEL's inputs are features.

    The target is the last output, or else the last column that is not an input.
    """
    names = [attribute.name for attribute in attributes]
    inputs = [find(name, names) for name in inputs]
    outputs = [find(name, names) for name in outputs]
    features = set(inputs or names) - set(outputs)
    unused = [name for name in names if name not in features]
    possible_targets = outputs or unused
    return Declared(
        kinds={attribute.name: attribute.kind for attribute in attributes},
        date_patterns={a.name: a.date_pattern for a in attributes if a.date_pattern},
        target=possible_targets[-1] if possible_targets else None,
        unused=unused,
    )


def _lines(path: Path, encoding: str) -> _Lines:
    """Yield the non-empty lines, without their comments."""
    is_keel = path.suffix.lower() != ".arff"
    before_comment = _BEFORE_KEEL_COMMENT if is_keel else _BEFORE_COMMENT
    with path.open(encoding=encoding) as file:
        capped_lines = iter(partial(file.readline, MAX_LINE), "")
        for number, line in enumerate(capped_lines, 1):
            if len(line) == MAX_LINE:
                raise ValueError(
                    f"line {number} is over the limit of {MAX_LINE:,} bytes"
                )
            line = line.lstrip("\ufeff")  # A byte-order mark.
            if "%" in line and (found := before_comment.match(line)):
                line = found[0]
            if line := line.strip():
                yield number, line


def _attribute(text: str, number: int) -> _Attribute:
    """Read what follows @attribute on line `number`."""
    found = _ATTRIBUTE.fullmatch(text)
    if not found or found["type"].lower() not in _KIND_OF_TYPE:
        raise ValueError(
            f"line {number} declares {shown(text)}; an attribute needs a name and one "
            "of the types numeric, real, integer, string, date or {a, b}"
        )
    name, kind = _unquoted(found["name"]), _KIND_OF_TYPE[found["type"].lower()]
    if kind == "date":
        java_pattern = _unquoted(found["rest"].strip())
        return _Attribute(name, kind, date_pattern=_date_pattern(java_pattern, number))
    if found["type"] == "{":
        in_braces, _, _ = found["rest"].rpartition("}")
        return _Attribute(name, kind, default=_fields(in_braces, number)[0])
    return _Attribute(name, kind)


def _date_pattern(java: str, number: int) -> str:
    """Translate the Java date pattern on line `number` into one for `strptime`.

    >>> _date_pattern("yy-MM-dd'T'HH:mm", 1)
    '%y-%m-%dT%H:%M'
    """

    def translate(part: re.Match[str]) -> str:
        if part[0] == "''":  # Java's way to write one quote.
            return "'"
        if not part["letter"]:
            return (part["text"] or part[0]).replace("%", "%%")
        if directive := _DIRECTIVES.get(part[0]) or _DIRECTIVES.get(part["letter"]):
            return directive
        raise ValueError(
            f"line {number} has {part[0]!r} in its date pattern, which is not read; "
            "write the dates as yyyy-MM-dd"
        )

    return _JAVA_PART.sub(translate, java)


def _within_limit(data: _Lines, all_lines: _Lines, width: int) -> _Lines:
    """Return `data`, unless its rows are sparse and stand for too many cells.

    `all_lines` is a second pass over the file, which is used only to count them.
    """
    first = list(islice(data, 1))
    if any(line.startswith("{") for _, line in first):
        rows = sum(line.startswith("{") for _, line in all_lines)
        if rows * width > MAX_CELLS:
            raise ValueError(
                f"its {rows:,} sparse rows of {width:,} columns are over the limit of "
                f"{MAX_CELLS:,} cells; pass a sparse matrix from Python instead"
            )
    return chain(first, data)


def _batches(lines: _Lines, attributes: list[_Attribute]) -> Iterator[Batch]:
    names = [attribute.name for attribute in attributes]
    defaults = [attribute.default for attribute in attributes]
    while batch := list(islice(lines, rows_in_a_batch(len(names)))):
        rows = [_row(line, number, defaults) for number, line in batch]
        columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
        numbers = np.array([number for number, _ in batch])
        yield Batch(pa.table(columns, names), numbers)


def _row(line: str, number: int, defaults: list[str]) -> list[str]:
    """Return a value for each attribute, from a dense or a sparse row."""
    if line.startswith("{") and line.endswith("}"):
        return _sparse_row(line, number, defaults)
    values, width = _fields(line, number), len(defaults)
    if len(values) < width or any(values[width:]):  # A comma at the end does no harm.
        raise ValueError(
            f"line {number} has {len(values)} values for {width} attributes"
        )
    return values[:width]


def _sparse_row(line: str, number: int, defaults: list[str]) -> list[str]:
    """Fill out a row such as {0 1.5, 7 yes}, which gives positions and values."""
    row = defaults.copy()
    in_braces = line[1:-1].strip()
    for position, value, junk in _SPARSE_FIELD.findall(in_braces):
        if junk or int(position) >= len(row):
            raise ValueError(f"line {number} is not a sparse row: {shown(line)}")
        row[int(position)] = _unquoted(value)
    return row


def _fields(text: str, number: int) -> list[str]:
    """Split a text from line `number` at the commas that are not within quotes."""
    if "'" not in text and '"' not in text:  # The fast path.
        return [value.strip() for value in _KEEL_MISSING.sub("?", text).split(",")]
    values, position = [], 0
    while found := _FIELD.match(text, position):
        values.append(_unquoted(found["value"]))
        if found["end"] != ",":
            return values
        position = found.end()
    raise ValueError(f"line {number} has a misplaced quote: {shown(text[position:])}")


def _unquoted(value: str) -> str:
    """Return what a value stands for: without quotes and escapes, and ? if missing."""
    if not _WHOLLY_QUOTED.fullmatch(value):
        return _KEEL_MISSING.sub("?", value).strip()
    in_quotes = value[1:-1]
    return _ESCAPE.sub(
        lambda found: _ESCAPED_LETTERS.get(found[1], found[1]), in_quotes
    )
