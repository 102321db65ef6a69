"""Tables for terminals, Markdown, LaTeX and CSV, in which names stay text."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from umccm.core.output import for_spreadsheet, for_terminal

# What a page of LaTeX's `article` holds, in type no smaller than about six points.
_PAGE_CHARACTERS, _PAGE_ROWS = 125, 38
_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        # After a line break LaTeX reads [ and * as options; the others form ligatures.
        **{mark: f"{{{mark}}}" for mark in "[*`'"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "−": "$-$",
    }
)
_MARKDOWN = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "\\`*_[]|"},
        **{mark: f"&#{ord(mark)};" for mark in "<>&$~@:"},
    }
)


class Cell(NamedTuple):
    """Text, and whether it is the best of its kind."""

    text: str
    best: bool = False


@dataclass(frozen=True)
class FormattedTable:
    """Rows of cells, each led by its name. `totals` are set off below the rest."""

    caption: str
    header: list[str]
    rows: list[list[Cell]]
    totals: list[list[Cell]] = field(default_factory=list)


def format_numbers(
    values: pd.Series, decimals: int = 3, lowest_is_best: bool = False
) -> list[Cell]:
    """Format the values. Those that print the same as the best are best too."""
    best = f"{values.min() if lowest_is_best else values.max():.{decimals}f}"
    texts = ["n/a" if np.isnan(value) else f"{value:.{decimals}f}" for value in values]
    return [Cell(text, text == best) for text in texts]


def from_columns(caption: str, columns: Mapping[str, Iterable[Any]]) -> FormattedTable:
    """Make a table from `{title: cells or plain values}`; the first names the rows."""
    rows = [
        [each if isinstance(each, Cell) else Cell(str(each)) for each in row]
        for row in zip(*columns.values(), strict=True)
    ]
    return FormattedTable(caption, [*columns], rows)


def to_text(table: FormattedTable) -> str:
    """Align the table for a terminal, with a star on the best."""
    lines = _lines(table, for_terminal, "*{}")
    widths = _widths(lines)
    aligned = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in lines
    ]
    return "\n".join([for_terminal(table.caption), *aligned]).lstrip("\n")


def to_markdown(table: FormattedTable) -> str:
    """Write the table as Markdown, below its caption."""
    header, *rows = _lines(table, for_markdown, "**{}**")
    rule = ["---", *["---:"] * (len(header) - 1)]
    body = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
    return f"{for_markdown(table.caption)}\n\n{body}"


def to_latex(table: FormattedTable) -> str:
    """Write the table as LaTeX floats that need `booktabs` and `graphicx`.

    A table shrinks to the width of the line. One that would get too small to read, or
    is longer than a page, comes in parts.
    """
    parts = _parts(table)
    return "\n".join(
        _float(part, f" (part {number} of {len(parts)})" * (len(parts) > 1))
        for number, part in enumerate(parts, 1)
    )


def _parts(table: FormattedTable) -> list[FormattedTable]:
    """Cut the table into even parts, each with the rows' and the columns' names."""
    names, *others = (width + 2 for width in _widths(_lines(table, str, "{}")))
    room = max(_PAGE_CHARACTERS - names, *others, 1)
    across = np.array_split(range(1, len(table.header)), ceil(sum(others) / room) or 1)
    down = np.array_split(
        range(len(table.rows)), ceil(len(table.rows) / _PAGE_ROWS) or 1
    )
    parts = []
    for columns, rows in product(across, down):
        shown = [0, *columns]
        totals = table.totals if rows is down[-1] else []
        parts.append(
            FormattedTable(
                table.caption,
                [table.header[j] for j in shown],
                [[table.rows[i][j] for j in shown] for i in rows],
                [[row[j] for j in shown] for row in totals],
            )
        )
    return parts


def _float(table: FormattedTable, suffix: str) -> str:
    cells = _lines(table, _for_latex, r"\textbf{{{}}}")
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    if table.totals:
        rows.insert(len(table.rows), r"\midrule")
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_for_latex(table.caption)}{suffix}}}",
        r"\smallskip",
        r"\setlength{\tabcolsep}{4pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        *[r"\toprule", header, r"\midrule", *rows, r"\bottomrule"],
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def to_csv(frame: pd.DataFrame) -> str:
    """Write the frame as CSV in which no text is a formula."""
    text = frame.select_dtypes(exclude="number").map(for_spreadsheet)
    return str(frame.assign(**text).to_csv(index=False, lineterminator="\r\n"))


def for_markdown(text: str) -> str:
    """Escape what Markdown would obey."""
    return for_terminal(text).translate(_MARKDOWN)


def _for_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", for_terminal(text).translate(_LATEX))


def _widths(lines: list[list[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*lines, strict=True)]


def _lines(
    table: FormattedTable, escape: Callable[[str], str], bold: str
) -> list[list[str]]:
    rows = [[Cell(name) for name in table.header], *table.rows, *table.totals]
    return [
        [(bold if best else "{}").format(escape(text)) for text, best in row]
        for row in rows
    ]
