"""What each column of a training table is taken for."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from umccm.parsing.frames import as_table
from umccm.roles.assignment import learn_schema

N = 400
SORTED = np.repeat([0, 1], [360, 40])
MIXED = np.random.default_rng(1).permutation(SORTED)
ROW, NOISE = np.arange(N), np.random.default_rng(2).normal(size=N)
HOURS = pd.date_range("2024-01-01", periods=N, freq="7h")
EPOCH = HOURS.as_unit("s").astype("int64").to_numpy()


def rng():
    return np.random.default_rng(0)


def shuffled(values):
    return values[rng().permutation(len(values))]


def learn(columns, y=MIXED, **column_kinds):
    table = pd.DataFrame({**columns, "noise": np.resize(NOISE, len(y))})
    return learn_schema(table, y, column_kinds or None)


def kinds(columns, y=MIXED, **column_kinds):
    return learn(columns, y, **column_kinds).schema.kinds[:-1]


def same_partition(groups, values):
    return groups.tolist() == pd.factorize(pd.Series(values))[0].tolist()


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1", "20", "300"], [1, 20, 300]),
        (["1.5", "?", "2"], [1.5, np.nan, 2]),
        (["1,234.50", "7", "2,000"], [1234.5, 7, 2000]),
        ([1.234, "n/a", "2,5"], [1.234, np.nan, 2.5]),
        (["0 days 00:05:28", "1 days 00:00:00", ""], [328, 86400, np.nan]),
    ],
)
def test_numbers_in_text_are_read(texts, numbers):
    learnt = learn_schema(pd.DataFrame({"x": texts * 4}))
    assert_array_equal(learnt.values[0][:3], numbers)


def test_the_kind_of_amounts_in_text_does_not_depend_on_their_order():
    amounts = np.sort(rng().gamma(2, 50, 5000).round(2) * (rng().random(5000) > 0.3))
    for values in (amounts, amounts[::-1]):
        learnt = learn_schema(pd.DataFrame({"x": [f"{v:.2f}" for v in values]}))
        assert_array_equal(learnt.values[0], values)


@pytest.mark.parametrize(
    "codes",
    [["01234", "1234"], ["250.1", "250.10"], pd.Categorical(["1.5", "2024-01-01"])],
)
def test_codes_stay_codes(codes):
    learnt = learn_schema(pd.DataFrame({"x": pd.Series(codes).repeat(3)}))
    assert list(learnt.schema.categories[0]) == list(codes)


def test_amounts_that_are_padded_with_zeros_are_numbers():
    learnt = learn_schema(pd.DataFrame({"amount": ["0012.50", "0300.00"] * 3}))
    assert learnt.values[0][:2].tolist() == [12.5, 300]


@pytest.mark.parametrize(
    "texts",
    [["01/02/2024", "03/04/2024"], ["1,234", "5,678"], [*"123456789", "10", "about 3"]],
)
def test_doubtful_text_stays_a_category_with_a_note_unless_it_is_declared(texts):
    table = pd.DataFrame({"x": texts * 3})
    learnt = learn_schema(table)
    assert list(learnt.schema.categories[0]) == sorted(texts)
    assert "column 'x'" in learnt.notes[0] and "column_kinds" in learnt.notes[0]
    with pytest.raises(ValueError, match="column 'x'"):
        learn_schema(table, None, {"x": "date" if "/" in texts[0] else "number"})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", HOURS),
        ("x", HOURS.astype(str)),
        ("x", HOURS.strftime("%m/%d/%y %I:%M %p")),
        ("x", HOURS.to_pydatetime().astype(object)),
        ("x", HOURS.tz_localize("Asia/Tokyo")),
        ("x", HOURS.tz_localize("Asia/Tokyo").astype(str)),
        ("x", pd.array(HOURS, pd.ArrowDtype(pa.timestamp("ns")))),
        ("x", EPOCH),
        ("x", EPOCH * 1000),
        ("created_at", EPOCH.astype(str)),
    ],
)
def test_the_time_is_found_and_goes_by_its_own_clock(name, values):
    learnt = learn({name: values})
    assert learnt.schema.kinds[0] == "time" and learnt.schema.is_date[0]
    assert_array_equal(learnt.values[0], EPOCH)


def test_eight_digits_are_a_day():
    learnt = learn({"x": shuffled(HOURS).strftime("%Y%m%d").astype(int)})
    assert_array_equal(learnt.values[0], shuffled(EPOCH) // 86400 * 86400)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", rng().integers(10**9, 2 * 10**9, N)),
        ("x", rng().normal(1.6e9, 3e7, N).round()),
        ("revenue", shuffled(EPOCH) + rng().integers(60, size=N)),
        ("x", rng().integers(20_000_000, 20_300_000, N)),
    ],
)
def test_large_amounts_are_not_dates(name, values):
    assert kinds({name: values}) == ["number"]


def test_the_time_is_the_finest_date_in_any_order_of_the_rows():
    expiry = pd.to_datetime(rng().integers(660, 720, N).astype("M8[M]"))
    born = pd.to_datetime(rng().integers(-9000, 9000, N), unit="D")
    paid, days = shuffled(HOURS), HOURS.normalize()
    assert kinds({"expiry": expiry, "paid": paid}) == ["date", "time"]
    assert kinds({"paid": paid, "booked": days}) == ["time", "date"]
    assert kinds({"born": born, "seen": shuffled(days)}) == ["date", "time"]
    assert kinds({"exported": HOURS[[0] * N]}) == ["date"]
    assert kinds({"a": HOURS, "b": expiry}, a="date") == ["date", "time"]


def test_any_number_may_be_declared_the_time():
    schema = learn({"when": HOURS, "step": ROW // 7}, step="time").schema
    assert schema.kinds == ["date", "time", "number"]
    assert schema.is_date == [True, False, False]


LONG = pd.date_range("2020-01-01", periods=N, freq="4D")


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("year", LONG.year, "ignored"),
        ("Month", LONG.month_name(), "ignored"),
        (
            "day_of_month",
            (LONG - pd.to_timedelta(1 * (ROW % 6 == 0), "D")).day,
            "ignored",
        ),
        ("date_num", 2020 + ROW / 91.3, "ignored"),
        ("day", LONG.day_name(), "category"),
        ("model_year", rng().integers(2000, 2020, N), "number"),
        ("x", ROW * 4 * 86_400 + (1000 * NOISE).round(), "ignored"),
        ("x", LONG.month, "ignored"),
        ("usual_rain", np.sqrt(LONG.month), "number"),
        ("price", ROW + 30 * NOISE, "number"),
        ("tenure", 2000 - 4 * ROW, "number"),
        ("is_reformed", ROW > 150, "number"),
    ],
)
def test_what_restates_the_time_is_left_out(name, values, kind):
    learnt = learn({name: values, "at": LONG})
    assert learnt.schema.kinds[:2] == [kind, "time"]
    assert any("restates 'at'" in note for note in learnt.notes) == (kind == "ignored")


def test_of_two_numbers_that_add_up_to_the_time_the_duration_is_kept():
    tenure = rng().integers(3000, size=N)
    learnt = learn({"a": 4 * ROW - tenure, "b": tenure / 30, "at": LONG})
    assert learnt.schema.kinds[:3] == ["ignored", "number", "time"]
    assert "together with 'b' it restates 'at'" in learnt.notes[0]
    learnt = learn({"b": tenure / 30, "c": 2 * tenure + NOISE, "at": LONG})
    assert learnt.schema.kinds[:3] == ["number", "number", "time"]


def test_a_part_of_the_time_stays_if_it_is_declared_or_of_a_birth():
    assert kinds({"year": LONG.year, "at": LONG}, year="number") == ["number", "time"]
    assert kinds({"year": LONG.year, "geboren": LONG}) == ["number", "date"]


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        (HOURS, ["number", "time", "ignored"]),
        (HOURS - pd.Timedelta(days=60), ["number", "ignored", "ignored"]),
        (LONG, ["time", "number", "ignored"]),
        (shuffled(LONG), ["number", "number", "ignored"]),
    ],
)
def test_a_date_in_three_columns_yields_only_what_recurs(at, expected):
    assert kinds({"year": at.year, "month": at.month, "day": at.day}) == expected


def test_a_lone_month_is_the_time_if_the_rows_go_through_the_months():
    assert kinds({"month": ROW // 50}) == ["time"]
    assert kinds({"month": ROW % 8}) == kinds({"month": ROW // 80 * 3}) == ["number"]


def test_a_count_of_days_is_the_time_unless_it_measures_something():
    days = ROW // 3
    learnt = learn({"study_day": days})
    assert learnt.schema.kinds[0] == "time" and "column_kinds" in learnt.notes[0]
    assert kinds({"time": days}, 1 * (days / 50 < NOISE)) == ["number"]
    assert kinds({"day": shuffled(days), "calls_per_day": days}) == ["number"] * 2


@pytest.mark.parametrize("values", [ROW, HOURS, HOURS[::-1], EPOCH, HOURS[SORTED]])
def test_what_follows_rows_sorted_by_class_is_left_out_with_a_note(values):
    learnt = learn({"x": values}, SORTED)
    assert learnt.schema.kinds[0] == "ignored" and learnt.groups is None
    assert "'x'" in learnt.notes[0] and "column_kinds" in learnt.notes[0]


def test_a_series_whose_last_rows_have_no_rare_label_keeps_its_time():
    assert kinds({"x": HOURS}, MIXED * (ROW < 350)) == ["time"]
    by_class = np.argsort(MIXED, kind="stable")
    assert kinds({"x": HOURS[by_class]}, SORTED) == ["time"]


@pytest.mark.parametrize(
    ("name", "values", "y"),
    [
        ("rank", ROW + 1, SORTED),
        ("cycle", ROW + 1, SORTED),
        ("odometer", rng().integers(1, 300, N).cumsum(), SORTED),
        ("line", rng().integers(30, size=N), MIXED),
        ("zip code", rng().integers(10_000, 10_060, N), MIXED),
        ("loan", rng().integers(10, 900, N) * 100, MIXED),
        ("Platz", np.argsort(np.argsort(NOISE + 2 * MIXED)), MIXED),
    ],
)
def test_measurements_that_look_like_numbering_stay(name, values, y):
    learnt = learn({name: values}, y)
    assert (learnt.schema.kinds[0], learnt.groups) == ("number", None)
    # Where only the name or the order has settled it, a note says so.
    is_a_tie = name in ("rank", "cycle", "odometer", "Platz")
    assert any("may only number the rows" in n for n in learnt.notes) == is_a_tie


@pytest.mark.parametrize(
    "numbers", [np.arange(283), 518_000 + np.arange(283) ** 2 * 59]
)
def test_a_number_with_a_few_repeats_is_left_out_and_keeps_them_together(numbers):
    numbers = shuffled(np.resize(numbers, 299))
    learnt = learn({"hospital_no": numbers}, MIXED[:299])
    assert learnt.schema.kinds[0] == "group"
    assert learnt.groups is None and same_partition(*learnt.links, numbers)


def test_numbers_that_start_again_in_each_class_give_no_groups():
    learnt = learn({"x": np.r_[0:360, 0:40]}, SORTED)
    assert (learnt.schema.kinds[0], learnt.groups) == ("ignored", None)


def test_without_labels_only_a_plain_row_number_is_left_out():
    table = pd.DataFrame({"a": ROW, "b": shuffled(ROW)})
    assert learn_schema(table).schema.kinds == ["ignored", "number"]


def test_whether_values_come_back_tells_a_merchant_from_a_patient():
    merchant, patient = rng().integers(1000, 1040, N), ROW // 4
    learnt = learn({"merchant_id": merchant, "when": HOURS})
    assert (learnt.schema.kinds[0], learnt.groups) == ("category", None)
    learnt = learn({"merchant_id": merchant, "patient": patient, "when": HOURS})
    assert learnt.schema.kinds[:2] == ["category", "group"]
    assert same_partition(learnt.groups, patient)


def test_values_that_come_back_still_give_groups_if_each_has_one_class():
    patient = rng().integers(60, size=N)
    learnt = learn({"patient": patient, "when": HOURS}, 1 * (patient % 6 == 0))
    assert same_partition(learnt.groups, patient)


@pytest.mark.parametrize("name", ["shop_id", "patient"])
def test_where_nothing_tells_an_identifier_is_a_category_and_gives_groups(name):
    codes = [f"s{i}" for i in shuffled(np.arange(160) % 40)]
    learnt = learn({name: codes}, MIXED[:160])
    assert len(learnt.schema.categories[0]) == 40
    assert same_partition(learnt.groups, codes) and "new values" in learnt.notes[0]


def test_a_declared_category_is_a_feature_and_gives_groups_only_for_people():
    people = pd.Categorical([f"P{i}" for i in ROW // 4])
    assert learn({"s": people}).groups is None
    for learnt in (learn({"student": people}), learn({"s": people}, SORTED)):
        assert learnt.schema.kinds[0] == "category"
        assert same_partition(learnt.groups, people)
    assert kinds({"id": pd.Categorical(ROW)}) == ["category"]


def test_a_few_common_values_among_many_lone_ones_are_kept():
    shops = [f"shop {i if i >= 30 else 0}" for i in ROW]
    assert list(learn({"x": shops}).schema.categories[0]) == ["shop 0"]


def test_column_kinds_overrules_by_name_or_position():
    table = pd.DataFrame({"id": ROW, "zip": ROW % 3, "ward": ROW % 9, "x": NOISE})
    declared = {"id": "number", 1: "category", "ward": "group", "x": "ignored"}
    learnt = learn_schema(table, SORTED, declared)
    assert learnt.schema.kinds == list(declared.values()) and not learnt.notes
    assert same_partition(learnt.groups, ROW % 9)
    by_position = learn_schema(table.to_numpy(), SORTED, {1: "category"}).schema
    assert by_position.kinds == ["number", "category", "number", "number"]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"agee": "number"}, "did you mean 'age'"),
        ({"age": "numeric"}, "must be one of"),
        ({5: "number"}, "position 5"),
        ({"age": "time", "x": "time"}, "more than one"),
        ({"age": "date"}, "1 is not one"),
        ({"age": "ignored", "x": "group"}, "no column"),
        (["age"], "must be a dict"),
    ],
)
def test_a_slip_in_column_kinds_is_named(declared, message):
    with pytest.raises(ValueError, match=message):
        learn_schema(pd.DataFrame({"age": [1, 2], "x": [3, 4]}), None, declared)


def test_arrays_keep_every_column_and_floats_are_not_copied():
    X = np.c_[ROW, EPOCH, NOISE]
    assert learn_schema(X, SORTED).values.blocks[0].cells is X
    matrix = sparse.csr_matrix(X)
    assert learn_schema(matrix, SORTED).schema.kinds == ["number"] * 3
    with pytest.raises(ValueError, match="sparse"):
        learn_schema(matrix, SORTED, {0: "ignored"})
    frame = pd.DataFrame(rng().random((N, 3)))
    assert np.shares_memory(
        learn_schema(frame).values.blocks[0].cells, frame.to_numpy()
    )


def test_polars_longest_integers_are_numbers():
    frame = pl.DataFrame({"x": pl.Series([1, None, -3], dtype=pl.Int128)})
    assert_array_equal(
        learn_schema(as_table(frame)).values.blocks[0].cells.T, [[1, np.nan, -3]]
    )


@pytest.mark.parametrize("name", ["response_time_ns", "bytes_per_day", "x"])
def test_a_measurement_of_a_dates_size_is_a_number_under_any_name(name):
    values = rng().lognormal(21, 0.4, N).clip(4e8, 4e9).round()
    assert kinds({name: values}, 1 * (values * np.exp(NOISE / 10) > 2e9)) == ["number"]


@pytest.mark.parametrize("name", ["case_id", "codigo_ocorrencia"])
def test_a_case_number_is_left_out_in_any_language(name):
    numbers = 39_000 + rng().integers(1, 9, N).cumsum()
    y = 1 * (rng().random(N) < 0.1 + ROW / N / 10)
    order = shuffled(ROW)
    assert kinds({name: numbers[order]}, y[order]) == ["ignored"]


def test_numbers_that_may_be_dates_get_a_note():
    days = (LONG - pd.Timestamp("1899-12-30")).days
    (note,) = learn({"x": days[rng().integers(N // 2, size=N)]}).notes
    assert "'x' is learnt as a number, but it may hold" in note


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", LONG.strftime("%y%m%d").astype(int), "time"),
        ("SaleDate", (LONG - pd.Timestamp("1960-01-01")).days, "time"),
        ("birth_date", (LONG - pd.Timestamp("1960-01-01")).days, "number"),
        ("spent_to_date", (LONG - pd.Timestamp("1960-01-01")).days, "number"),
        ("laying_date", LONG.day_of_year, "number"),
    ],
)
def test_numbered_days_are_the_time_in_any_order_of_the_rows(name, values, kind):
    assert kinds({name: values[rng().integers(N // 2, size=N)]}) == [kind]
