import csv
from datetime import datetime

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from umccm.datasets import read_table
from umccm.files.formats import open_table, writer_for
from umccm.files.layout import Layout
from umccm.files.options import Options

TEXTS = st.text(st.sampled_from("ab01 .,;'\"\t\n=é霍"), max_size=6)
NUMBERS = st.floats(-1e9, 1e9).map(lambda number: round(number, 4))
seeded = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def write(path, table, separator=None):
    writer_for(path)([table], Layout(table.column_names, separator=separator))


def cells_of(path, **options):
    batches = open_table(path, Options(**options)).batches
    return pa.concat_tables(rows.cells for rows in batches)


def copy(old, new):
    source = open_table(old, Options())
    writer_for(new)((rows.cells for rows in source.batches), source.layout())


@seeded
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1), st.sampled_from(",;\t"))
def test_text_comes_back_as_written(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "round.txt"
    table = pa.Table.from_pylist([{"n": "1", "a": a, "b": b} for a, b in rows])
    write(path, table, separator)
    with path.open(newline="", encoding="utf-8") as file:
        assert list(csv.DictReader(file, delimiter=separator)) == table.to_pylist()
    assert cells_of(path, separator=separator, header=1).equals(table)


@seeded
@given(
    st.lists(st.tuples(NUMBERS, TEXTS.map("<{}>".format), st.booleans()), min_size=1),
    st.sampled_from([".xlsx", ".parquet"]),
)
def test_typed_cells_come_back_as_written(tmp_path_factory, rows, suffix):
    path = tmp_path_factory.getbasetemp() / f"round{suffix}"
    table = pa.Table.from_pylist([dict(zip("abc", row, strict=True)) for row in rows])
    write(path, table)
    assert cells_of(path).to_pylist() == table.to_pylist()


def test_a_workbook_keeps_each_cells_type_and_gains_no_formula(tmp_path):
    rows = [
        ("code", "mixed", "day"),
        ("007", 1.5, datetime(2024, 1, 31)),
        ("12", "n/a", datetime(2024, 2, 1, 9, 30)),
        ("=1+1", None, None),
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.active["A4"].data_type = "s"
    book.save(tmp_path / "in.xlsx")
    copy(tmp_path / "in.xlsx", tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert (list(sheet.values), sheet["A4"].data_type) == (rows, "s")
    copy(tmp_path / "in.xlsx", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == [
        "007,1.5,2024-01-31 00:00:00",
        "12,n/a,2024-02-01 09:30:00",
        "'=1+1,,",
    ]


def test_only_plain_numbers_of_a_csv_become_numbers_in_a_workbook(tmp_path):
    (tmp_path / "in.csv").write_text("a,b,c\n007,12345678901234567890,-1.5\n")
    copy(tmp_path / "in.csv", tmp_path / "out.xlsx")
    _, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert row == ("007", "12345678901234567890", -1.5)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_failure_leaves_the_old_file_and_no_other(tmp_path, suffix):
    def batches():
        yield pa.table({"a": [1]})
        raise OSError("No space left on device")

    path = tmp_path / f"out{suffix}"
    path.write_text("old")
    with pytest.raises(OSError, match="No space"):
        writer_for(path)(batches(), Layout(["a"]))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_text_too_long_for_a_cell_is_refused_not_cut(tmp_path):
    with pytest.raises(ValueError, match="row 2 does not fit a sheet"):
        write(tmp_path / "out.xlsx", pa.table({"a": ["x" * 40_000]}))


def test_codes_that_would_merge_stay_text_in_a_workbook_whatever_the_batches(tmp_path):
    batches = [pa.table({"code": [c], "fee": ["1.50"]}) for c in ("250.10", "250.1")]
    layout = Layout(["code", "fee"], separator=",")
    writer_for(tmp_path / "out.xlsx")(batches, layout)
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert rows == [("250.10", 1.5), ("250.1", 1.5)]


@pytest.mark.parametrize("unit", ["us", "ns"])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_durations_read_back_the_same(tmp_path, suffix, unit):
    waits = pa.array([328_000, 90_000_500], pa.duration("ms")).cast(pa.duration(unit))
    write(path := tmp_path / f"out{suffix}", pa.table({"wait": waits, "y": [*"ab"]}))
    assert read_table(path)[0]["wait"].tolist() == pytest.approx([328, 90_000.5])


def test_text_that_looks_like_a_workbooks_xml_stays_text(tmp_path):
    text = "<r><t>a</t></r>"
    write(tmp_path / "out.xlsx", pa.table({"a": [text]}))
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"].value == text
