"""One sample table, saved in many ways, must give the same values or a message."""

import csv
import re
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from umccm.datasets import read_table
from umccm.files.formats import open_table
from umccm.files.options import Options
from umccm.roles.assignment import learn_schema

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HEADER = ["age", "amount", "region", "joined", "outcome"]
ROWS = [
    [31, 1200.5, "North", datetime(2024, 1, 31), "ok"],
    [45, None, "South East", datetime(2024, 2, 1), "fraud"],
    [27, -7.25, "Zürich", datetime(2023, 12, 5), "ok"],
    [52, 30.0, None, datetime(2024, 3, 4), "ok"],
    [38, 45000.75, "North", None, "fraud"],
    [60, 0.5, "Zürich", datetime(2022, 7, 20), "ok"],
]


def as_csv(separator=",", number=str, day="%Y-%m-%d", missing="", header=HEADER):
    def spell(value):
        if isinstance(value, datetime):
            value = value.strftime(day)
        text = number(value) if isinstance(value, float) else str(value)
        return missing if value is None else f'"{text}"' if separator in text else text

    return "".join(separator.join(map(spell, row)) + "\n" for row in [header, *ROWS])


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def with_line(position, line):
    lines = as_csv().splitlines()
    return "\n".join([*lines[:position], line, *lines[position:]])


def assert_clean(X, y):
    read = X.astype(object).where(X.notna(), None).assign(y=y).to_numpy().tolist()
    assert read == ROWS
    assert [name.lower() for name in (*X.columns, y.name)] == HEADER


@pytest.fixture
def read(tmp_path):
    def read(content, name="cases.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


SAME = {
    "clean": as_csv(),
    "tabs": as_csv("\t"),
    "bars": as_csv("|"),
    "decimal commas": as_csv(";", european),
    "quoted decimal commas": as_csv(",", european),
    "thousands commas": as_csv(number="{:,}".format),
    "thousands spaces": as_csv(";", lambda v: european(v).replace(".", "\xa0")),
    "currency": as_csv(number="${:,.2f}".format),
    "units": as_csv(number="{} kg".format),
    "brackets": as_csv().replace("-7.25", "(7.25)"),
    "typographic minus": as_csv().replace("-7.25", "−7.25"),
    "byte-order mark": "\ufeff" + as_csv(),
    "windows": as_csv().replace("\n", "\r\n"),
    "old mac": as_csv().replace("\n", "\r"),
    "sep line": "sep=;\n" + as_csv(";"),
    "title": 'Cases, 2024\n\n"Exported\nby Ann"\n' + as_csv(),
    "padded title": "Cases,,,,\n,,,,\n" + as_csv(),
    "group names": "Person,Money,Person,Person,Result\n" + as_csv(),
    "code fence": f"```csv\n{as_csv()}```\n",
    "empty rows": with_line(3, "\n  \n,,,,\n,,"),
    "header again": with_line(4, ",".join(HEADER)),
    "totals": as_csv() + "Total,46224.5,,,\n",
    "units row": with_line(1, "years,EUR,,,"),
    "spaces": as_csv().replace(",", " , "),
    "spaces before quotes": as_csv().replace(",North,", ', "North",'),
    "separator at the end": as_csv().replace("\n", ",\n"),
    "separator ending the header": as_csv().replace("\n", ",\n", 1),
    "capital header": as_csv(header=[name.upper() for name in HEADER]),
    "label spellings": as_csv().replace("20,ok", "20, OK."),
    "loose accent": as_csv().replace("ü", "u\u0308", 1),
    "day first": as_csv(day="%d.%m.%Y"),
    "month first": as_csv(day="%m/%d/%y"),
    "month names": as_csv(day="%B %d, %Y"),
    "short month names": as_csv(day="%d-%b-%y"),
    "twelve-hour clock": as_csv(day="%m/%d/%Y 12:00 AM"),
    "offset": as_csv(day="%Y-%m-%dT00:00:00+05:30"),
    **{
        f"missing {missing}": as_csv(missing=missing)
        for missing in ("NA", "n/a", "?", "NULL", "#N/A")
    },
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_gives_the_clean_values(read, content):
    assert_clean(*read(content))


REFUSED = [
    (as_csv().encode("cp1252"), "encoding="),
    (as_csv().encode("utf-16"), "encoding="),
    (as_csv().replace("ü", "u").encode("utf-16-le"), "encoding="),
    ("", "is empty"),
    (",".join(HEADER), "no rows"),
    (as_csv().partition("\n")[2], "row 1 holds values.*header=0"),
    (with_line(3, "1,2,3"), "row 4 has 3 fields, not 5"),
    (as_csv().replace("5,ok", '5,"ok'), "row 4 opens a quote"),
    ("x,y\n01/02/2024,a\n03/04/2024,b", "row 2, column 'x'.*dates=.day-first"),
    ("x,y\n13/02/2024,a\n02/13/2024,b", "row 3, column 'x'.*not a date"),
    ("x;y\n7;a\n1.234;b", "row 3, column 'x': '1.234'.*decimal="),
    ('x,y\n7,a\n"1,234",b', "row 3, column 'x': '1,234'.*decimal="),
    ("x,y\n\n  \n" + "1,a\n2,b\n" * 40 + "about 3,b", "row 84, .*'about 3'.*text="),
    ("x,y\n" + "1,a\n2,b\n" * 40 + "inf,b", "'inf' is not a finite number"),
    ("x,y\n1,a\n2,A\n3,a", "only 'a'.*target="),
    ("x,y\n" + "".join(f"1,{i / 7}\n" for i in range(50)), "50 different.*target="),
    ("x,y,y\n1,a,a\n2,b,b", "repeated.*ignore="),
    ("x,y\n1,cat\nNA,dog\n3,NA", "'NA' is a label.*missing=.NA"),
    ("x y\n1 a\n2 b", "one column.*separator="),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[m for _, m in REFUSED])
def test_a_doubtful_file_gets_a_message_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=f"cases.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ("1.234 7", {"decimal": "point"}, [1.234, 7]),
        ("1.234 7", {"decimal": "comma"}, [1234, 7]),
        ("1,234 7,5", {}, [1.234, 7.5]),
        ("01/02/2024 ?", {"dates": "day-first"}, [datetime(2024, 2, 1)]),
        ("01/02/2024 ?", {"dates": "month-first"}, [datetime(2024, 1, 2)]),
        ("-999.0 7", {"missing": "-999"}, [7]),
        ("007 7", {"text": "x"}, ["007", "7"]),
        ("TRUE false", {}, [1, 0]),
        ("2 3 4 5more", {}, ["2", "3", "4", "5more"]),
        ("A11 A12", {}, ["A11", "A12"]),
        ("AA Aa aa", {}, ["AA", "Aa", "aa"]),
        ("EU NA US", {}, ["EU", "NA", "US"]),
        ("half none full", {}, ["half", "none", "full"]),
    ],
)
def test_values_are_read_as_their_column_or_an_option_says(
    read, values, options, expected
):
    rows = [f"{value};{'ab'[i % 2]}" for i, value in enumerate(values.split())]
    X, _ = read("\n".join(["x;y", *rows]), **options)
    assert X["x"].dropna().tolist() == expected


def test_one_column_settles_the_conventions_of_another(read):
    X, _ = read("a;b;c;d;y\n1.234;2,5;1/2/2024;1/31/2024;p\n7;3;3/4/2024;;q")
    assert X["a"].tolist() == [1234, 7]
    assert X["c"].tolist() == [datetime(2024, 1, 2), datetime(2024, 3, 4)]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("NA EU US", ["NA", "EU", "US"]),
        ("None Mild Severe", ["None", "Mild", "Severe"]),
        ("+ -", ["+", "-"]),
        ("0 1.0 NA -1", [0, 1, -1]),
        ("yes NA no ?", ["yes", "no"]),
        ("01 02", ["01", "02"]),
    ],
)
def test_labels_that_look_missing_are_classes_where_they_can_be(read, labels, expected):
    _, y = read("x,y\n" + "".join(f"0.5,{label}\n" for label in labels.split()))
    assert y.tolist() == expected


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (with_line(2, "1,2,x,,"), "left out 1 of 7 rows for having no label.*row 3"),
        (SAME["title"], "names are in row 4; skipped row 1, 3"),
        (SAME["header again"], "skipped repeated header row 5"),
        (SAME["totals"], "skipped totals row 8"),
        (SAME["code fence"], "skipped the remark in row 9"),
        (SAME["label spellings"], "read 'OK.' as 'ok'"),
        ("a,a,y\n1.5,2,p\n3,4.5,q", re.escape("a (2)")),
    ],
)
def test_nothing_is_dropped_or_changed_silently(read, content, note):
    with pytest.warns(UserWarning, match=note):
        read(content)


def test_a_last_row_that_only_says_total_is_data(read):
    X, _ = read("loss,amount,y\npart,1,a\nnone,2,b\ntotal,90,a")
    assert X["amount"].tolist() == [1, 2, 90]


def test_the_user_can_name_the_encoding_header_separator_and_columns(read):
    content = as_csv("~").partition("\n")[2].encode("utf-16")
    options = {"encoding": "utf-16", "header": 0, "separator": "~"}
    X, y = read(content, target="Column 3", ignore=["column 2"], **options)
    assert X.columns.tolist() == ["column 1", "column 4", "column 5"]
    assert y.tolist() == [row[2] for row in ROWS if row[2]]


def test_numbers_can_be_column_names(read):
    X, y = read(",0,1,2,y\n0,1,0,2,a\n1,0,1,2,b")
    assert (X["1"].tolist(), y.tolist()) == ([0, 1], ["a", "b"])


def test_a_mistyped_column_gets_a_suggestion(read):
    with pytest.raises(ValueError, match="no column 'outcom'; did you mean 'outcome'"):
        read(as_csv(), target="outcom")


@pytest.mark.parametrize("name", ["cases.parquet", "cases.XLSX"])
def test_typed_formats_give_the_clean_values(tmp_path, name):
    frame, path = pd.DataFrame(ROWS, columns=HEADER), tmp_path / name
    if name.endswith("parquet"):
        frame.to_parquet(path)
    else:
        with path.open("wb") as file:
            frame.to_excel(file, index=False, startrow=2, startcol=1, engine="openpyxl")
    assert_clean(*read_table(path))


def test_a_workbook_with_two_tables_needs_a_sheet_name(tmp_path):
    path, frame = tmp_path / "book.xlsx", pd.DataFrame(ROWS, columns=HEADER)
    frame["amount"] = frame["amount"].astype(object).where(frame["amount"].notna(), "-")

    def save(**sheets):
        with pd.ExcelWriter(path) as book:
            for name, sheet in sheets.items():
                sheet.to_excel(book, sheet_name=name, index=False)

    save(Notes=pd.DataFrame({"About": ["Made by Ann"]}), Cases=frame)
    assert_clean(*read_table(path))
    save(Old=frame[:3], Cases=frame)
    with pytest.raises(ValueError, match=r"Old, Cases.*sheet="):
        read_table(path)
    assert_clean(*read_table(path, sheet="cases"))


@pytest.mark.parametrize(("last", "n_rows"), [(1_200_000, 600_000), (7, 600_001)])
def test_the_totals_of_several_batches_are_skipped(tmp_path, last, n_rows):
    rows = "part,2,a" + " " * 40 + "\n"
    (tmp_path / "a.csv").write_text(f"loss,amount,y\n{rows * 600_000}total,{last},b\n")
    batches = list(open_table(tmp_path / "a.csv", Options()).batches)
    assert len(batches) > 2
    assert sum(len(batch.numbers) for batch in batches) == n_rows


def test_a_file_of_several_batches_is_read_whole(tmp_path):
    path, numbers = tmp_path / "long.csv", np.random.default_rng(0).random(9000)
    with path.open("w", newline="") as file:
        rows = ([x, "a\nb" * 200, i % 2] for i, x in enumerate(numbers))
        csv.writer(file).writerows([["x", "remark", "y"], *rows])
    X, y = read_table(path)
    assert np.array_equal(X["x"], numbers)
    assert y.tolist() == [0, 1] * 4500


@pytest.mark.parametrize(
    ("others", "is_category"),
    [
        ("EU APAC", True),
        ("EMEA APAC LATAM Other", True),
        ("US-WEST EU", True),
        ("YES NO", False),
        ("M F", False),
        ("red green", False),
    ],
)
def test_na_is_a_category_among_codes_and_apart_from_blanks(read, others, is_category):
    values = ["NA", "", *others.split()]
    X, _ = read("x,y\n" + "".join(f"{v},{y}\n" for y in "ab" for v in values))
    assert X["x"].isna()[:2].tolist() == [not is_category, True]
    learnt = learn_schema(pd.DataFrame({"x": values * 2}))
    assert ("NA" in learnt.schema.categories[0]) == is_category


def test_long_negative_ids_keep_their_digits(read):
    X, _ = read(f"x,y\n{-(10**17) - 1},a\n{-(10**17) - 2},b\n,b")
    assert X["x"].dropna().tolist() == [-(10**17) - 1, -(10**17) - 2]


@pytest.mark.parametrize(
    "combine", [pd.DataFrame.join, lambda X, more: pd.concat([X, more], axis=1)]
)
def test_attrs_that_are_put_back_carry_the_options_past_a_join(read, combine):
    rows = "".join(f"{i},{-999 if i % 5 else i / 7},{i % 2}\n" for i in range(50))
    X, y = read("id,dose,y\n" + rows, keep="id", missing="-999")
    joined = combine(X, pd.DataFrame({"more": np.sin(np.arange(50))}))
    joined.attrs = X.attrs
    schema = learn_schema(joined, y.to_numpy()).schema
    assert schema.kinds == ["number"] * 3
    assert np.isnan(schema.read(joined.assign(dose=-999))[1]).all()
