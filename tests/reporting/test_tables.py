import re

import numpy as np
import pandas as pd
import pytest

from umccm.reporting import tables
from umccm.reporting.tables import Cell, FormattedTable


def test_names_stay_text_in_latex_markdown_and_terminals():
    table = FormattedTable(
        "5% #1", ["a|b", "x--y"], [[Cell("[1] \\x_$\x1b"), Cell("<1>", True)]]
    )
    latex, markdown = tables.to_latex(table), tables.to_markdown(table)
    assert r"\caption{5\% \#1}" in latex and r"a\textbar{}b & x-{}-y \\" in latex
    assert r"{[}1] \textbackslash{}x\_\$\textbackslash{}x1b & " in latex
    assert r"\textbf{\textless{}1\textgreater{}}" in latex
    assert r"| a\|b | x--y |" in markdown
    assert r"| \[1\] \\x\_&#36;\\x1b | **&#60;1&#62;** |" in markdown
    assert "\x1b" not in tables.to_text(table)


@pytest.mark.parametrize(
    ("lowest_is_best", "best"), [(False, ["0.70", "0.70"]), (True, ["0.10"])]
)
def test_values_that_print_like_the_best_are_best_too(lowest_is_best, best):
    values = pd.Series([0.701, np.nan, 0.1, 0.699])
    cells = tables.format_numbers(values, 2, lowest_is_best)
    assert [cell.text for cell in cells] == ["0.70", "n/a", "0.10", "0.70"]
    assert [cell.text for cell in cells if cell.best] == best


def test_columns_may_hold_cells_or_plain_values():
    columns = {"Class": ["a", "bb"], "Rows": [Cell("7", best=True), 12]}
    text = tables.to_text(tables.from_columns("Sizes", columns))
    assert text.splitlines() == ["Sizes", "Class  Rows", "a        *7", "bb       12"]


@pytest.mark.parametrize(("n_rows", "n_columns"), [(0, 2), (5, 3), (5, 15), (100, 15)])
def test_latex_comes_in_parts_that_fit_a_page_and_hold_each_cell_once(
    n_rows, n_columns
):
    methods = [f"method {j}" for j in range(n_columns)]
    rows = [
        [Cell(name), *(Cell(f"{name}/{j} 0.000") for j in range(n_columns))]
        for name in [*map(str, range(n_rows)), "all"]
    ]
    table = FormattedTable("Scores", ["Set", *methods], rows[:-1], rows[-1:])
    parts, found = tables.to_latex(table).split(r"\begin{table}")[1:], []
    assert (len(parts) == 1) == (n_columns < 15)
    for part in parts:
        lines = [line[:-3] for line in part.splitlines() if line.endswith(r"\\")]
        assert len(lines) <= 40 and max(map(len, lines)) <= 140
        header, *body = (line.split(" & ") for line in lines)
        found += [(r[0], header[j], r[j]) for r in body for j in range(1, len(r))]
    expected = [
        (r[0].text, m, r[j].text) for r in rows for j, m in enumerate(methods, 1)
    ]
    assert sorted(found) == sorted(expected)


def test_each_part_has_a_label_and_a_table_may_stay_whole():
    rows = [[tables.Cell(f"set {i}"), tables.Cell("0.5")] for i in range(44)]
    table = tables.FormattedTable("Scores", ["Data set", "rus"], rows)
    labels = re.findall(r"\\label\{(.*)\}", tables.to_latex(table, "tab:a_b}%"))
    assert labels == ["tab:a_b--", "tab:a_b---2"]
    whole = tables.to_latex(table, "tab:all", split=False)
    assert whole.count(r"\begin{table}") == 1 and "set 43" in whole
    assert r"\textheight" in whole and whole.count("{") == whole.count("}")
