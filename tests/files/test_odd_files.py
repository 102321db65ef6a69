"""Old workbooks, late damage, packed files, and what each format stores."""

import sys
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from umccm.datasets import read_table
from umccm.files import limits, source

OLD_WORKBOOK = Path(__file__).with_name("cases.xls")  # Written by xlwt.


def test_an_xls_workbook_keeps_its_cells_types():
    with pytest.warns(UserWarning, match="names are in row 3"):
        X, y = read_table(OLD_WORKBOOK)
    np.testing.assert_array_equal(X["amount"], [1.5, np.nan, 3])
    assert X["opened"].tolist() == pd.date_range("2024-02-01", periods=3).tolist()
    assert X["online"].tolist() == [1, 0, 1]
    assert y.tolist() == ["échec", "ok", "ok"]


def test_a_truncated_xls_workbook_is_refused(tmp_path):
    (path := tmp_path / "cut.xls").write_bytes(OLD_WORKBOOK.read_bytes()[:2000])
    with pytest.raises(ValueError, match="damaged"):
        read_table(path)


@pytest.mark.parametrize("last", [b"1,\xe9,3\n", b"1,\xe9\n"])
def test_a_late_bad_byte_gets_one_error_and_no_traceback(tmp_path, monkeypatch, last):
    monkeypatch.setattr(sys, "unraisablehook", (printed := []).append)
    path = tmp_path / "late.csv"
    path.write_bytes(b"x,y\n" + b"1.5,a\n2.5,b\n" * 400_000 + last)
    with pytest.raises(ValueError, match="encoding="):
        read_table(path)
    assert printed == []


def test_a_small_parquet_file_of_many_cells_is_past_the_limit(tmp_path, monkeypatch):
    path = tmp_path / "runs.parquet"
    pd.DataFrame({"x": 0.5, "y": np.repeat([0, 1], 50_000)}).to_parquet(path)
    assert path.stat().st_size < 10_000
    monkeypatch.setattr(source, "MAX_HELD", 1_600_000)
    assert len(read_table(path)[1]) == 100_000
    monkeypatch.setattr(source, "MAX_HELD", 1_599_999)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read_table(path)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_stored_number_is_never_parsed_again(tmp_path, suffix):
    stored = [1.234, "n/a"] if suffix == "xlsx" else [Decimal("1.234"), None]
    frame = pd.DataFrame({"a": stored, "b": ["2,5", "3,75"], "y": [*"pq"]})
    save = frame.to_excel if suffix == "xlsx" else frame.to_parquet
    save(path := tmp_path / f"t.{suffix}", index=False)
    np.testing.assert_array_equal(read_table(path)[0], [[1.234, 2.5], [np.nan, 3.75]])


def test_durations_in_a_workbook_may_have_a_mark_among_them(tmp_path):
    book = openpyxl.Workbook()
    waits = [timedelta(seconds=328), "n/a", timedelta(hours=30)]
    for row in zip(["wait", *waits], "ypqp", strict=True):
        book.active.append(row)
    book.save(path := tmp_path / "t.xlsx")
    np.testing.assert_array_equal(read_table(path)[0]["wait"], [328, np.nan, 108_000])


def test_categories_of_whole_numbers_in_parquet_are_categories(tmp_path):
    frame = pd.DataFrame({"ward": pd.Categorical([7, 8]), "y": [*"pq"]})
    frame.to_parquet(path := tmp_path / "t.parquet")
    assert read_table(path)[0]["ward"].tolist() == ["7", "8"]


def test_two_digits_of_a_year_never_put_a_birth_in_the_future(tmp_path):
    soon = pd.Timestamp.now().year + 3
    day = f"1/31/{soon % 100:02}"
    (path := tmp_path / "t.csv").write_text(f"born,expires,y\n{day},{day},p\n,,q\n")
    assert [day.year for day in read_table(path)[0].iloc[0]] == [soon - 100, soon]


def test_a_quoted_line_end_survives_the_end_of_a_block(tmp_path):
    start = b"x,y\n" + (b"a" * 1021 + b",p\n") * (limits.MAX_LINE // 1024 - 1) + b'"'
    field = b"b" * (limits.MAX_LINE - len(start) - 1) + b"\r\nc"
    (path := tmp_path / "t.csv").write_bytes(start + field + b'",q\n')
    assert read_table(path, text="x")[0]["x"].iloc[-1] == field.decode()


def test_a_merged_cell_gives_its_value_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Visits"],
        ["ward", "dose", "pulse", "y"],
        [7, 1.5, 60, "p"],
        [None, 2.5, 61, None],
        [],
        [None, 3.5, None, "q"],
        [8, 4.5, 63, "q"],
        [None, 5.5, 64, "p"],
    ]:
        book.active.append(row)
    for cells in ["A1:D1", "A3:A6", "D3:D4", "B6:C6", "H20:I30"]:
        book.active.merge_cells(cells)
    book.save(path := tmp_path / "t.xlsx")
    with pytest.warns(UserWarning, match="names are in row 2|skipped empty row 5"):
        X, y = read_table(path)
    np.testing.assert_array_equal(X["ward"], [7, 7, 7, 8, np.nan])
    np.testing.assert_array_equal(X["pulse"], [60, 61, np.nan, 63, 64])
    assert y.tolist() == [*"ppqqp"]
