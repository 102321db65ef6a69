"""A model scores a file alike in Python and on the command line."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from umccm import UMCCMClassifier, load_model
from umccm.cli import main
from umccm.datasets import read_for_model, read_table
from umccm.parsing.categories import Categories
from umccm.roles import assignment

RNG = np.random.default_rng(0)
SIGNAL, ABSENT = RNG.normal(size=200), RNG.random(200) < 0.1
HIGH, STEPS = SIGNAL > 0.5, SIGNAL.round().clip(-1, 1)
LABELS = np.where(SIGNAL + RNG.normal(size=200) / 2 > 1, "bad", "ok")
DAYS = pd.to_timedelta(STEPS, "D")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scored_by_the_command(path):
    assert main(["predict", "m.umccm", path, "--out", "scored.csv"]) == 0
    return pd.read_csv("scored.csv")["probability_bad"]


@pytest.mark.parametrize(
    ("column", "suffix"),
    [
        (pd.array(np.where(ABSENT, None, HIGH), "boolean"), "csv"),
        (pd.Categorical(np.where(ABSENT, np.nan, STEPS)), "csv"),  # -1 is written -1.0.
        (pd.Categorical(pd.Timestamp("2024") + DAYS), "csv"),
        ((pd.Timestamp("2024", tz="Asia/Tokyo") + DAYS).where(~ABSENT), "csv"),
        (np.where(HIGH, "a ", "a"), "csv"),
        (
            pd.to_timedelta((SIGNAL * 99).round(), "s").where(~ABSENT).as_unit("ms"),
            "parquet",
        ),
    ],
    ids=["booleans", "codes", "days", "dates", "padded", "durations"],
)
def test_the_command_agrees_with_a_model_from_python(column, suffix):
    X = pd.DataFrame({"x": column, "noise": np.sin(np.arange(200))})
    model = UMCCMClassifier(n_estimators=1, random_state=0).fit(X, LABELS)
    model.save("m.umccm")
    getattr(X, f"to_{suffix}")(f"new.{suffix}", index=False)
    expected = model.predict_proba(X)[:, 0]
    np.testing.assert_allclose(scored_by_the_command(f"new.{suffix}"), expected, 1e-6)


def test_python_agrees_with_a_model_from_the_command():
    columns = {
        "zip": np.where(HIGH, "01234", "04321"),
        "side": np.where(ABSENT, "north ", np.where(STEPS > 0, "North", "None")),
        "dose": np.where(ABSENT, -999, SIGNAL),
        "y": LABELS,
    }
    pd.DataFrame(columns).to_csv("past.csv", index=False)
    pd.DataFrame(columns).iloc[:, 2::-1].to_csv("new.csv", index=False)
    options = ["--text", "zip", "--missing", "-999"]
    assert main(["fit", "past.csv", "--model", "m.umccm", *options]) == 0
    X = read_for_model("new.csv", model := load_model("m.umccm"))
    assert X["zip"].tolist() == columns["zip"].tolist()
    assert set(X["side"]) == {"North", "None"}
    assert X["dose"].isna().tolist() == ABSENT.tolist()
    expected = scored_by_the_command("new.csv")
    np.testing.assert_allclose(model.predict_proba(X)[:, 0], expected, 1e-9)


@pytest.mark.parametrize("fitted_by", ["command", "python"])
@pytest.mark.parametrize("notes", [{"owner": "me"}, {"missing": ["0"]}])
def test_notes_never_change_a_prediction(fitted_by, notes):
    doses = np.where(ABSENT, -999, (3 * SIGNAL).round())
    pd.DataFrame({"dose": doses, "y": LABELS}).to_csv("past.csv", index=False)
    if fitted_by == "command":
        assert main(["fit", "past.csv", "--model", "m.umccm", "--missing=-999"]) == 0
    else:
        X, y = read_table("past.csv", missing="-999")
        UMCCMClassifier(n_estimators=1, random_state=0).fit(X, y).save("m.umccm")
    model = load_model("m.umccm")
    assert not model.notes_
    model.save("m.umccm", notes=notes)
    clean = pd.DataFrame({"dose": np.where(ABSENT, np.nan, doses)})
    scored = scored_by_the_command("past.csv")
    np.testing.assert_allclose(scored, model.predict_proba(clean)[:, 0], 1e-9)
    decided = pd.read_csv("scored.csv")["prediction"]
    assert decided.tolist() == model.predict(clean).tolist()
    pd.testing.assert_frame_equal(
        read_for_model("past.csv", load_model("m.umccm")), clean
    )


def raw_export():
    when = pd.date_range("2024-03-20", periods=200, freq="5h", tz="Europe/Berlin")
    columns = {
        "Unnamed: 0": range(200),
        "paid": when,
        "due": (when + pd.to_timedelta(STEPS + 9, "D")).strftime("%d/%m/%Y"),
        "visit": (when.tz_localize(None) + DAYS).strftime("%Y%m%d"),
        "amount": [f"{1000 * x:,.2f}" for x in SIGNAL],
        "side": np.where(ABSENT, "north ", np.where(HIGH, "North", "?")),
        "patient": 10**17 + np.arange(200) // 4,
        "merchant_id": 500 + np.arange(200) * 7 % 23,
        "y": LABELS,
    }
    pd.DataFrame(columns).to_csv("past.csv", index=False)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_file_and_its_frame_give_one_model(capsys):
    raw_export()
    assert main(["fit", "past.csv", "--model", "m.umccm"]) == 0
    printed, expected = capsys.readouterr().out, scored_by_the_command("past.csv")
    assert "Time: paid\nHistory of: merchant_id\nGroups: patient\n" in printed
    assert "Category columns (2): side, merchant_id" in printed
    frame = pd.read_csv("past.csv")
    for X, y in ((frame.drop(columns="y"), frame["y"]), read_table("past.csv")):
        model = UMCCMClassifier(random_state=0).fit(X, y)
        for each, rows in ((model, X), (model, frame), (load_model("m.umccm"), frame)):
            np.testing.assert_allclose(each.predict_proba(rows)[:, 0], expected, 1e-6)


def test_time_keep_and_text_hold_all_the_way_into_the_fit():
    columns = {"id": range(200), "zip": STEPS, "step": np.arange(200) // 9, "y": LABELS}
    pd.DataFrame(columns).to_csv("past.csv", index=False)
    options = ["--keep", "id", "--text", "zip", "--time", "step"]
    assert main(["fit", "past.csv", "--model", "m.umccm", *options]) == 0
    assert load_model("m.umccm").column_kinds_ == ["number", "category", "time"]
    X, y = read_table("past.csv", keep="id", text="zip")
    model = UMCCMClassifier(n_estimators=1).fit(X[:150], y[:150])
    assert model.column_kinds_ == ["number", "category", "number"]


@pytest.mark.parametrize("other", ["South", ""])
def test_a_frame_from_pandas_gets_the_commands_result_or_an_error(other):
    columns = {
        "zip": np.where(HIGH, "01234", "04321"),
        "side": np.where(ABSENT, other, np.where(STEPS > 0, "North", "None")),
        "dose": np.where(ABSENT, -999, SIGNAL),
    }
    pd.DataFrame(columns).assign(y=LABELS).to_csv("past.csv", index=False)
    options = ["--text", "zip", "--missing", "-999"]
    assert main(["fit", "past.csv", "--model", "m.umccm", *options]) == 0
    model, frame = load_model("m.umccm"), pd.read_csv("past.csv")
    expected = scored_by_the_command("past.csv")
    if not other:  # Nothing tells pandas' None from an empty cell.
        with pytest.raises(ValueError, match=r"'side'.*read_for_model"):
            model.predict_proba(frame)
        frame = pd.read_csv("past.csv", keep_default_na=False)
    np.testing.assert_allclose(model.predict_proba(frame)[:, 0], expected, 1e-6)
    singly = [model.predict_proba(frame[i : i + 1])[0, 0] for i in range(20)]
    np.testing.assert_allclose(singly, expected[:20], 1e-6)


def test_only_new_categories_are_noted_and_serial_numbers_are_dates():
    days = pd.Timestamp("2024-01-31") + DAYS
    towns = np.where(np.arange(200) == 0, "Lone", np.where(HIGH, "Oslo", "Lima"))
    X = pd.DataFrame({"town": towns, "day": days})
    model = UMCCMClassifier(n_estimators=1).fit(X, LABELS)
    new = {"town": ["Lone", "oslo", "Mars"], "day": [45322, 45322.5, "2024-02-01"]}
    pd.DataFrame(new).to_csv("new.csv", index=False)
    with pytest.warns(UserWarning, match=r"such as 'Mars' \(rows: 1\)"):
        found = read_for_model("new.csv", model)
    assert found["day"].tolist() == list(
        pd.date_range("2024-01-31", periods=3, freq="12h")
    )


@pytest.mark.parametrize(
    "command",
    [
        "fit past.csv --model m.umccm",
        "fit past.csv --model m.umccm --groups patient",
        "fit past.csv --model m.umccm --groups patient --keep patient",
        "fit past.csv --model m.umccm --prototypes 2",
        "resample past.csv --out kept.csv",
    ],
)
def test_a_command_decides_the_kinds_once(command):
    raw_export()
    with patch.object(assignment, "decide", wraps=assignment.decide) as decide:
        assert main(command.split()) == 0
    assert decide.call_count == 1


def test_predict_finds_each_columns_categories_once():
    X = pd.DataFrame({"town": np.where(HIGH, "Oslo", "Lima")})
    model = UMCCMClassifier(n_estimators=1).fit(X, LABELS)
    model.save("m.umccm")
    new = pd.DataFrame({"town": ["oslo", "Lima", "Mars", "?"] * 5, "n": 1})
    new.to_csv("new.csv", index=False)
    spy = patch.object(Categories, "find", autospec=True, side_effect=Categories.find)
    with spy as find:
        scored = scored_by_the_command("new.csv")
    assert find.call_count == 1
    np.testing.assert_allclose(scored, model.predict_proba(new)[:, 0], 1e-9)


def test_an_empty_cell_is_not_the_category_na_in_a_file_of_many_batches(monkeypatch):
    regions = np.resize(["NA", "EU", "APAC"], len(SIGNAL))
    X = pd.DataFrame({"region": regions, "x": SIGNAL})
    X.assign(y=regions == "NA").to_csv("old.csv", index=False)
    model = UMCCMClassifier(n_estimators=1, random_state=0).fit(*read_table("old.csv"))
    X = pd.concat([X] * 30, ignore_index=True)
    X.loc[[0, len(X) - 1], "region"] = ["", "LATAM"]
    X.to_parquet("new.parquet")
    at_once = model.predict_proba(read_for_model("new.parquet", model))
    monkeypatch.setattr("umccm.files.limits._BATCH_CELLS", 1000)
    in_batches = model.predict_proba(read_for_model("new.parquet", model))
    np.testing.assert_array_equal(in_batches, at_once)
