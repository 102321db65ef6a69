"""Spellings of dates and of times of day, by every road into a model."""

from datetime import time

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from umccm import UMCCMClassifier, load_model
from umccm.cli import main
from umccm.datasets import read_for_model, read_table
from umccm.parsing import dates
from umccm.parsing.spellings.clocks import read_hours
from umccm.parsing.spellings.dates import read_dates

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N_ROWS = 60
Y = np.arange(N_ROWS) % 4 == 0
MOMENT, DAY, MONTH = "2022-01-04T22:08:38", "2022-01-04", "2022-01-01"
NONE = np.nan
# Each text, with its date by its own clock, and its hours ahead of UTC.
DATES = {
    "2022-01-04 22:08:38 EDT": (MOMENT, -4),
    "2022-01-04 22:08:38 GMT": (MOMENT, 0),
    "2022-01-04 22:08:38 IST": (MOMENT, NONE),
    "2022-01-04 22:08:38 +0530 IST": (MOMENT, 5.5),
    "2022-01-04T22:08:38-03:30": (MOMENT, -3.5),
    "04JAN2022:22:08:38": (MOMENT, NONE),
    "04/Jan/2022:22:08:38 +0100": (MOMENT, 1),
    "04-JAN-22 10.08.38.000000 PM": (MOMENT, NONE),
    "Tue, 04 Jan 2022 22:08:38 +0000": (MOMENT, 0),
    "Tue Jan  4 22:08:38 EST 2022": (MOMENT, -5),
    "Tue Jan 04 2022 22:08:38 GMT+0100 (Central European Time)": (MOMENT, 1),
    "10:08 PM January 4th, 2022": ("2022-01-04T22:08", NONE),
    "22:08 04-Jan-22": ("2022-01-04T22:08", NONE),
    "Tuesday, January 4, 2022 at 12:08\u202fa.m.": ("2022-01-04T00:08", NONE),
    "20220104T220838": (MOMENT, NONE),
    "20220104T220838Z": (MOMENT, 0),
    "2022年01月04日": (DAY, NONE),
    "2022년 1월 4일 22:08:38": (MOMENT, NONE),
    "4th of January 2022": (DAY, NONE),
    "2022-Jan-04": (DAY, NONE),
    "2022-01": (MONTH, NONE),
    "01/2022": (MONTH, NONE),
    "2022-11": ("2022-11-01", NONE),
    "Jan-2022": (MONTH, NONE),
    "January 2022": (MONTH, NONE),
    "2022年1月": (MONTH, NONE),
}


def table(values):
    return pd.DataFrame(
        {"v": (list(values) * N_ROWS)[:N_ROWS], "x": np.arange(N_ROWS) / 7}
    )


def fitted(X, **parameters):
    return UMCCMClassifier(n_estimators=1, random_state=0, **parameters).fit(X, Y)


def saved(X, path):
    labelled = X.assign(y=Y)
    writers = {".xlsx": labelled.to_excel, ".parquet": labelled.to_parquet}
    writers.get(path.suffix, labelled.to_csv)(path, index=False)
    return path


def as_scored(model, X):
    """The number that the model makes of each row's first column."""
    return model.schema_.read(model.schema_.aligned(X))[0]


def seconds(*moments):
    return np.array(moments, "datetime64[s]").astype(float)


@pytest.mark.parametrize("text", DATES)
def test_a_spelling_gives_its_date_and_offset(text, tmp_path):
    date, hours_ahead = DATES[text]
    X, _ = read_table(saved(table([text]), tmp_path / "t.csv"), keep="v")
    assert X["v"][0] == pd.Timestamp(date)
    assert_array_equal(read_dates(pa.array([text]), 2030).offsets, [3600 * hours_ahead])


def test_a_frame_of_all_spellings_is_read_alike_whole_and_row_by_row():
    X = table(DATES)
    model = fitted(X)
    expected = seconds(*(DATES[text][0] for text in X["v"]))
    assert model.column_kinds_[0] in ("date", "time")
    assert_array_equal(as_scored(model, X), expected)
    rows = X.to_dict("records")[: len(DATES)]
    assert [as_scored(model, row)[0] for row in rows] == list(expected[: len(DATES)])


@pytest.mark.parametrize(
    "texts",
    [
        ["2022-01", "2022-02", "2022-03", "2022-17"],
        ["2022-01", "2022-02", "2022-A1"],
        ["01/2022", "02/2022", "17/2022"],
        ["4711-01", "4711-02"],
        ["2009-10", "2010-11", "2011-12"],
        ["Market 2022", "Junior 2021"],
        ["12:30", "13:15", "14:00", "90:00"],
        [f"{minutes}:15" for minutes in range(26)],
        ["09:00-12:00", "09:00-17:00"],
        ["10:30 LEFT", "10:30 RIGHT"],
        ["3:1", "2:1", "10:12"],
        ["1:10", "1:20", "1:40"],
    ],
    ids=lambda texts: texts[-1],
)
def test_codes_ratios_and_durations_stay_categories(texts, tmp_path):
    X, _ = read_table(saved(table(texts), tmp_path / "t.csv"), keep="v")
    assert X["v"].tolist() == table(texts)["v"].tolist()
    assert fitted(table(texts)).column_kinds_[0] == "category"


TIMES = [time(20, 24), time(8, 30, 36), time(0, 0), time(1, 15), time(12, 6), None]
HOURS = [20.4, 8.51, 0, 1.25, 12.1, np.nan]
CLOCKS = {
    "text": ["20:24", "08:30:36", "00:00", "1:15", "12:06:00.000", None],
    "halves": ["8:24 PM", "8:30:36 am", "12:00 AM", "1:15AM", "12:06 p.m.", "n/a"],
    "zones": ["20:24 EST", "08:30:36-05:00", "00:00Z", "1:15 CET", "12:06:00+01", None],
    "objects": TIMES,
}


@pytest.mark.parametrize("spelling", [*CLOCKS, "polars"])
def test_a_time_of_day_in_a_frame_is_its_hour(spelling):
    def frame(name):
        if name == "polars":
            return pl.DataFrame(table(TIMES).to_dict("list"))
        return table(CLOCKS[name])

    model = fitted(frame(spelling))
    assert model.column_kinds_[0] == "number"
    for X in [*map(frame, [*CLOCKS, "polars"]), table(HOURS)]:
        assert_allclose(as_scored(model, X), table(HOURS)["v"])
        alone = [as_scored(model, X[i : i + 1])[0] for i in range(len(HOURS))]
        assert_allclose(alone, HOURS)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_time_of_day_in_a_file_is_its_hour(suffix, tmp_path):
    path = saved(table(TIMES), tmp_path / f"t{suffix}")
    if suffix == ".xlsx":  # pandas writes them as text.
        book = openpyxl.load_workbook(path)
        for (cell,), value in zip(
            book.active[f"A2:A{N_ROWS + 1}"], table(TIMES)["v"], strict=True
        ):
            cell.value = value
        book.save(path)
    X, _ = read_table(path)
    assert_allclose(X["v"], table(HOURS)["v"])
    model = fitted(X)
    assert_allclose(read_for_model(path, model)["v"], X["v"])
    one_row = tmp_path / "one.csv"
    one_row.write_text("v,x\n1:15,0\n")
    assert read_for_model(one_row, model)["v"].tolist() == [1.25]


@pytest.mark.parametrize("text", ["90:00", "2030", "noon"])
def test_what_is_no_time_of_day_is_refused_at_scoring(text, tmp_path):
    model = fitted(table(TIMES))
    (path := tmp_path / "one.csv").write_text(f"v,x\n{text},0\n")
    with pytest.raises(ValueError, match=f"'{text}' is not a time of day"):
        read_for_model(path, model)
    with pytest.raises(ValueError, match=f"'{text}' is not a time of day"):
        model.predict({"v": text, "x": 0})


def test_a_time_of_day_is_refused_where_training_had_plain_numbers(tmp_path):
    model = fitted(table([1.5, 2.5]))
    (path := tmp_path / "one.csv").write_text("v,x\n20:24,0\n")
    with pytest.raises(ValueError, match="'v'"):
        read_for_model(path, model)
    with pytest.raises(ValueError, match="'v'"):
        model.predict({"v": "20:24", "x": 0})


PATTERNS = {
    "%y%m%d": ([930705, 50705], ["1993-07-05", "2005-07-05"]),
    "%d%m%Y%H%M%S": ([14012022220838, 4012022220838], ["2022-01-14T22:08:38", MOMENT]),
    "%Hh%M %z on day %j of %Y": (
        ["22h08 +0100 on day 004 of 2022", "09h00 -05:00 on day 032 of 2022"],
        ["2022-01-04T22:08", "2022-02-01T09:00"],
    ),
    "%d|%m|%y": (["04|01|55", "2022-01-04"], ["1955-01-04", DAY]),
}


@pytest.mark.parametrize("road", ["frame", "file", "command"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_reads_its_column_and_stays_with_the_model(pattern, road, tmp_path):
    values, moments = PATTERNS[pattern]
    X, expected = table(values), table(seconds(*moments))["v"]
    path = saved(X, tmp_path / "t.csv")
    if road == "frame":
        model = fitted(X, column_kinds={"v": pattern})
    elif road == "file":
        model = fitted(read_table(path, date_patterns={"V": pattern})[0])
    else:
        out = str(tmp_path / "m.umccm")
        assert (
            main(["fit", str(path), "--model", out, "--date-pattern", f"v={pattern}"])
            == 0
        )
        model = load_model(out)
    assert model.column_kinds_[0] in ("date", "time")
    assert_array_equal(as_scored(model, X), expected)
    assert_array_equal(as_scored(model, read_for_model(path, model)), expected)
    assert as_scored(model, {"v": values[1], "x": 0}) == expected[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"date_patterns": {"v": "%y%m%d"}},
            "row 3, column 'v': '51305' is not a date",
        ),
        ({"date_patterns": {"w": "%y%m%d"}}, "no column 'w'"),
        ({"date_patterns": {"v": "yyMMdd"}}, "no pattern for a date"),
        ({"date_patterns": {"v": "%Y%Q"}}, "no pattern for a date"),
        ({"date_patterns": "%y%m%d"}, "must be a dict"),
        ({"dates": "%y%m%d"}, "to date_patterns="),
    ],
)
def test_a_wrong_pattern_is_explained(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_table(saved(table([930705, 51305]), tmp_path / "t.csv"), **options)


def test_a_model_keeps_the_century_of_its_fit(tmp_path, monkeypatch):
    def set_year(year):
        now = pd.Timestamp(year, 6, 1)
        monkeypatch.setattr(pd.Timestamp, "now", lambda: now)
        assert dates.this_year() == year

    X = table(["1/31/40", "1/31/41"])
    set_year(2030)
    fitted(X).save(tmp_path / "m.umccm")
    set_year(2035)
    model, expected = load_model(tmp_path / "m.umccm"), ["2040-01-31", "1941-01-31"]
    from_file = read_for_model(saved(X, tmp_path / "t.csv"), model)
    for rows in (X, X[:2], from_file):
        assert_array_equal(as_scored(model, rows)[:2], seconds(*expected))


@pytest.mark.parametrize("spelling", ["%H:%M:%S", "%I:%M:%S %p"])
def test_each_hour_of_the_day_is_read_alike_in_a_batch_and_alone(spelling):
    steps = pd.date_range("2022-01-04", periods=24, freq="3661s")
    texts = pa.array(steps.strftime(spelling).tolist())
    expected = np.arange(24) * 3661 / 3600
    assert_allclose(read_hours(texts), expected)
    assert_allclose([read_hours(texts[i : i + 1])[0] for i in range(24)], expected)
