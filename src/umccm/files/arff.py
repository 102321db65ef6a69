"""Read Weka's ARFF files and KEEL's, which differ in little but their headers."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from umccm.files.source import (
    BATCH_CELLS,
    MAX_CELLS,
    MAX_LINE,
    Batch,
    Source,
    check_width,
)
from umccm.parsing.names import find, shown

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_WHOLLY_QUOTED, _ESCAPE = re.compile(_QUOTED), re.compile(r"\\(.)")
_FIELD = re.compile(rf"\s*+({_QUOTED}|(?!['\"])[^,]*+)\s*+(,|$)")
# What comes before a comment. A quote opens a text only at the start of a value.
_UNCOMMENTED = rf"(?<![^\s,{{])(?:{_QUOTED})|[^%]"
_BEFORE_COMMENT = re.compile(rf"(?:{_UNCOMMENTED})*+")
_BEFORE_KEEL_COMMENT = re.compile(rf"(?:{_UNCOMMENTED}|(?<=\S)%)*+")  # 5% is a value.
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]++)\s*+(\{{|[a-zA-Z]+)(.*)")
_SPARSE_FIELD = re.compile(rf"\s*+(\d{{1,9}})\s++({_QUOTED}|[^,]*+)\s*+(?:,|$)|(.+)")
_KEEL_MISSING = re.compile(r"<(?<![^\s,]<)null>(?![^\s,])", re.IGNORECASE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMBERS = dict.fromkeys(("numeric", "real", "integer"), "number")
_KINDS = _NUMBERS | {"date": "date", "string": "category", "{": "category"}
# Java's letters for the parts of a date, by their length, in strptime's spelling.
_DATE_PARTS = {
    "yy": "%y", "y": "%Y", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d",
    "D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p",
    "EEEE": "%A", "E": "%a", "Z": "%z", "X": "%z", "z": "%Z",
}  # fmt: skip

_Lines = Iterator[tuple[int, str]]


def is_arff(path: Path, encoding: str) -> bool:
    """Look inside, since KEEL files end in .dat, as do many others."""
    first = next(_lines(path, encoding), (0, ""))[1]
    return first.lower().startswith(("@relation", "@attribute"))


def open_arff(path: Path, encoding: str) -> Source:
    """Read the header, with its types and KEEL's inputs and outputs."""
    lines = _lines(path, encoding)
    source = Source([], iter(()))
    zeros: list[str] = []  # What a sparse row leaves out.
    roles: dict[str, list[str]] = {"@input": [], "@output": []}
    for number, line in lines:
        keyword, rest = [*line.split(maxsplit=1), ""][:2]
        keyword = keyword.lower()
        if keyword == "@data":
            _obey_roles(source, *roles.values())
            lines = _within_limit(lines, _lines(path, encoding), len(zeros))
            source.batches = _batches(lines, source.header, zeros)
            return source
        if keyword == "@attribute":
            zeros.append(_declare(source, rest, number))
            check_width(len(zeros))
        elif keyword.removesuffix("s") in roles:
            roles[keyword.removesuffix("s")] += filter(None, _fields(rest, number))
        elif keyword != "@relation":
            raise ValueError(f"line {number} is not an ARFF header line: {shown(line)}")
    raise ValueError("it has no @data line")


def _obey_roles(source: Source, inputs: list[str], outputs: list[str]) -> None:
    """The last output is the target, and only inputs are features."""
    header = source.header
    inputs, outputs = ([find(n, header) for n in role] for role in (inputs, outputs))
    features = set(inputs or header) - set(outputs)
    source.unused = [name for name in header if name not in features]
    source.target = next(reversed(outputs or source.unused), None)


def _lines(path: Path, encoding: str) -> _Lines:
    is_keel = path.suffix.lower() != ".arff"
    before_comment = _BEFORE_KEEL_COMMENT if is_keel else _BEFORE_COMMENT
    with path.open(encoding=encoding) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise ValueError(
                    f"line {number} is over the limit of {MAX_LINE:,} bytes"
                )
            line = line.lstrip("\ufeff")
            if "%" in line and (found := before_comment.match(line)):
                line = found[0]
            if line := line.strip():
                yield number, line


def _declare(source: Source, text: str, number: int) -> str:
    """Add an attribute, and return the value that a sparse row leaves out."""
    found = _ATTRIBUTE.fullmatch(text)
    if not found or found[2].lower() not in _KINDS:
        raise ValueError(
            f"line {number} declares {shown(text)}; an attribute needs a name and one "
            "of the types numeric, real, integer, string, date or {a, b}"
        )
    name, kind = _unquoted(found[1]), _KINDS[found[2].lower()]
    source.header.append(name)
    source.kinds[name] = kind
    if kind == "date" and (pattern := _unquoted(found[3].strip())):
        source.patterns[name] = _date_pattern(pattern, number)
    return _fields(found[3].rpartition("}")[0], number)[0] if found[2] == "{" else "0"


def _date_pattern(java: str, number: int) -> str:
    """Respell a pattern of Java's for strptime.

    >>> _date_pattern("yy-MM-dd'T'HH:mm", 1)
    '%y-%m-%dT%H:%M'
    """

    def respelt(found: re.Match[str]) -> str:
        if not found[2]:
            return (found[1] or found[0][0]).replace("%", "%%")
        if part := _DATE_PARTS.get(found[0]) or _DATE_PARTS.get(found[2]):
            return part
        raise ValueError(
            f"line {number} has {found[0]!r} in its date pattern, which is not read; "
            "write the dates as yyyy-MM-dd"
        )

    return re.sub(r"'([^']*)'|([A-Za-z])\2*|%", respelt, java)


def _within_limit(data: _Lines, all_lines: _Lines, width: int) -> _Lines:
    """A short file of sparse rows can stand for more cells than memory holds."""
    first = list(islice(data, 1))
    if first and first[0][1].startswith("{"):
        rows = sum(line.startswith("{") for _, line in all_lines)
        if rows * width > MAX_CELLS:
            raise ValueError(
                f"its {rows:,} sparse rows of {width:,} columns are over the limit of "
                f"{MAX_CELLS:,} cells; pass a sparse matrix from Python instead"
            )
    return chain(first, data)


def _batches(lines: _Lines, header: list[str], zeros: list[str]) -> Iterator[Batch]:
    while batch := list(islice(lines, BATCH_CELLS // max(len(zeros), 1))):
        rows = [_row(line, number, zeros) for number, line in batch]
        columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
        yield Batch(
            pa.table(columns, header), np.array([number for number, _ in batch])
        )


def _row(line: str, number: int, zeros: list[str]) -> list[str]:
    if line.startswith("{") and line.endswith("}"):
        row = zeros.copy()
        for index, value, junk in _SPARSE_FIELD.findall(line[1:-1].strip()):
            if junk or int(index) >= len(row):
                raise ValueError(f"line {number} is not a sparse row: {shown(line)}")
            row[int(index)] = _unquoted(value)
        return row
    row = _fields(line, number)
    if len(row) < len(zeros) or any(row[len(zeros) :]):
        raise ValueError(
            f"line {number} has {len(row)} values for {len(zeros)} attributes"
        )
    return row[: len(zeros)]


def _fields(text: str, number: int) -> list[str]:
    if "'" not in text and '"' not in text:
        return [value.strip() for value in _KEEL_MISSING.sub("?", text).split(",")]
    values, position = [], 0
    while found := _FIELD.match(text, position):
        values.append(_unquoted(found[1]))
        if found[2] != ",":
            return values
        position = found.end()
    raise ValueError(f"line {number} has a misplaced quote: {shown(text[position:])}")


def _unquoted(value: str) -> str:
    if not _WHOLLY_QUOTED.fullmatch(value):
        return _KEEL_MISSING.sub("?", value).strip()
    return _ESCAPE.sub(lambda found: _ESCAPES.get(found[1], found[1]), value[1:-1])
