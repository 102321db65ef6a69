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
_PAGE_CHARACTERS = 125
_PAGE_ROWS = 38
# It shrinks a table that would leave no room on its page for the caption.
_FIT_HEIGHT = (
    r"\resizebox*{!}{\ifdim\totalheight>.9\textheight.9\textheight"
    r"\else\totalheight\fi}{%"
)
_GAP = "  "  # between columns

_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # After a line break LaTeX reads [ and * as options; the others form ligatures.
        **{sign: f"{{{sign}}}" for sign in "[*`'"},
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
        **{sign: f"\\{sign}" for sign in "\\`*_[]|"},
        # These start HTML, mathematics, struck text or links in some dialects, not all
        # of which obey a backslash before them.
        **{sign: f"&#{ord(sign)};" for sign in "<>&$~@:"},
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
    best_value = values.min() if lowest_is_best else values.max()
    best = f"{best_value:.{decimals}f}"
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
    aligned = []
    for name, *cells in lines:  # Names stand to the left, and all else to the right.
        padded = [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
        aligned.append(_GAP.join(padded))
    caption = [for_terminal(table.caption)] if table.caption else []
    return "\n".join([*caption, *aligned])


def to_markdown(table: FormattedTable) -> str:
    """Write the table as Markdown, below its caption."""
    header, *rows = _lines(table, for_markdown, "**{}**")
    rule = ["---", *["---:"] * (len(header) - 1)]
    body = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
    return f"{for_markdown(table.caption)}\n\n{body}"


def to_latex(table: FormattedTable, label: str = "", split: bool = True) -> str:
    """Write the table as LaTeX floats that need `booktabs` and `graphicx`.

    A table shrinks to fit the page. If it may be `split`, one that would get too small
    to read comes in parts; the first has the `label`, and the others add their number.
    """
    label = re.sub(r"[^A-Za-z0-9_:.-]", "-", label)  # It cannot be escaped.
    parts = _parts(table) if split else [table]
    floats = []
    for number, part in enumerate(parts, 1):
        suffix = f" (part {number} of {len(parts)})" if len(parts) > 1 else ""
        own_label = f"{label}-{number}" if label and number > 1 else label
        floats.append(_latex_float(part, caption_suffix=suffix, label=own_label))
    return "\n".join(floats)


def _parts(table: FormattedTable) -> list[FormattedTable]:
    """Split the table into even parts, each with the rows' and the columns' names."""
    plain_lines = _lines(table, escape=str, best_format="{}")
    name_width, *widths = (width + len(_GAP) for width in _widths(plain_lines))
    # A part has room for at least one column, however long the names are.
    room = max(_PAGE_CHARACTERS - name_width, *widths, 1)
    n_across = max(1, ceil(sum(widths) / room))
    n_down = max(1, ceil(len(table.rows) / _PAGE_ROWS))
    across = np.array_split(range(1, len(table.header)), n_across)
    down = np.array_split(range(len(table.rows)), n_down)

    parts = []
    for columns, rows in product(across, down):
        shown = [0, *columns]
        totals = table.totals if rows is down[-1] else []  # only below the last rows
        parts.append(
            FormattedTable(
                table.caption,
                [table.header[j] for j in shown],
                [[table.rows[i][j] for j in shown] for i in rows],
                [[row[j] for j in shown] for row in totals],
            )
        )
    return parts


def _latex_float(table: FormattedTable, caption_suffix: str, label: str) -> str:
    """Write a table as one `table` environment."""
    cells = _lines(table, _for_latex, r"\textbf{{{}}}")
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    if table.totals:
        rows.insert(len(table.rows), r"\midrule")
    is_long = len(table.rows) > _PAGE_ROWS
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_for_latex(table.caption)}{caption_suffix}}}",
        *([rf"\label{{{label}}}"] if label else []),
        r"\smallskip",
        r"\setlength{\tabcolsep}{4pt}",
        *([_FIT_HEIGHT] if is_long else []),
        # It shrinks a table that is wider than the line, and leaves any other alone.
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}" + ("}" if is_long else ""),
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
    """Escape what LaTeX would obey."""
    escaped = for_terminal(text).translate(_LATEX)
    return re.sub("-(?=-)", "-{}", escaped)  # Two hyphens would join into a dash.


def _widths(lines: list[list[str]]) -> list[int]:
    """Return the length of the longest text in each column."""
    return [max(map(len, column)) for column in zip(*lines, strict=True)]


def _lines(
    table: FormattedTable, escape: Callable[[str], str], best_format: str
) -> list[list[str]]:
    """Return the escaped texts of the header, the rows and the totals."""
    rows = [[Cell(name) for name in table.header], *table.rows, *table.totals]
    return [
        [(best_format if best else "{}").format(escape(text)) for text, best in row]
        for row in rows
    ]
