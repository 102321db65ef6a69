"""Limits, and damaged files."""

import random
import zipfile

import pandas as pd
import pytest
import xlsxwriter

from umccm.datasets import read_table
from umccm.files import workbook
from umccm.files.limits import MAX_COLUMNS, MAX_FIELD, MAX_LINE

ROWS = "x,y\n" + "1,a\n2,b\n" * 600
PAST_A_LIMIT = {
    "columns": ("t.csv", "," * MAX_COLUMNS + "y\n"),
    "attributes": ("t.arff", "@attribute a real\n" * (MAX_COLUMNS + 1)),
    "sparse": ("t.arff", "@attribute a real\n" * 5000 + "@data\n" + "{}\n" * 10_001),
    "classes": ("t.csv", "x,y\n" + "".join(f"1,c{i}\n" * 3 for i in range(1001))),
    "early field": ("t.csv", "x,y\n" + "a" * (MAX_FIELD + 1) + ",b\n"),
    "late field": ("t.csv", ROWS + "a" * (MAX_FIELD + 1) + ",b\n"),
    "row": ("t.csv", ROWS + "a" * 3 * MAX_LINE),
    "line": ("t.arff", "a" * MAX_LINE),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_table_past_a_limit_is_refused(tmp_path, case):
    name, content = PAST_A_LIMIT[case]
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match="the limit"):
        read_table(tmp_path / name)


def test_a_workbook_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1000)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 1001)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("stray", ["a value", None])
def test_a_far_cell_is_refused_unless_it_is_only_formatted(tmp_path, stray):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1, 2])
        sheet.write_column("B1", ["y", "a", "b"])
        sheet.write("CZ500000", stray, book.add_format({"bold": True}))
    if stray:
        with pytest.raises(ValueError, match="span 500,000 rows by 104 columns"):
            read_table(tmp_path / "t.xlsx")
    else:
        assert read_table(tmp_path / "t.xlsx")[1].tolist() == ["a", "b"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [".csv", ".arff", ".xlsx", ".parquet"])
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, suffix):
    path, rng = tmp_path / f"t{suffix}", random.Random(0)
    frame = pd.DataFrame({"x": [1.5, 2] * 5, "d": "2024-01-31", "y": ["a", "b c"] * 5})
    save = {".xlsx": frame.to_excel, ".parquet": frame.to_parquet}
    save.get(suffix, frame.to_csv)(path, index=False)
    whole = path.read_bytes()
    if suffix == ".arff":
        head = b"@attribute x real\n@attribute d date\n@attribute y {a,'b c'}\n@data\n"
        whole = head + whole.partition(b"\n")[2]
    refusals = []
    for _ in range(60):
        at, junk = rng.randrange(len(whole)), rng.choices(b"\"',;\n{}\0\xff1e-", k=2)
        path.write_bytes(
            whole[:at] + bytes(junk) + whole[at + rng.choice([0, 2, 999]) :]
        )
        try:
            read_table(path)
        except ValueError as error:
            refusals.append(str(error))
    assert refusals
    assert all(message.startswith(f"{path}: ") for message in refusals)
