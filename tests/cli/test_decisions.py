"""Operating points, reasons and evaluations, from the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from umccm import datasets, load_model
from umccm.cli import main
from umccm.files import delimited

TEXTS = ["region", "reason_1_value", "reason_2_value"]


def cases(n_rows, seed):
    rng = np.random.default_rng(seed)
    amount, region = rng.gamma(2, 50, n_rows).round(), rng.choice(["=N", "007"], n_rows)
    risk = amount / 50 + 2 * (region == "=N") + rng.normal(size=n_rows)
    outcome = np.where(risk > 5.5, "fraud", "ok")
    return pd.DataFrame({"amount": amount, "region": region, "outcome": outcome})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decisions")
    cases(3000, 0).to_csv(folder / "past.csv", index=False)
    cases(2000, 1).to_csv(folder / "new.csv", index=False)
    fit = ["fit", folder / "past.csv", "--model", folder / "m", "--flag-rate", "5%"]
    assert main(list(map(str, fit))) == 0
    return folder


@pytest.fixture
def run(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def run(line):
        capsys.readouterr()
        return main(line.split()), *capsys.readouterr()

    return run


def scored(run, line):
    code, out, err = run(line)
    assert code == 0, err
    return pd.read_csv(io.StringIO(out), dtype=dict.fromkeys(TEXTS, str))


def test_the_saved_point_holds_until_a_flag_replaces_it(run):
    def flags(options):
        rows = scored(run, f"predict m new.csv {options}")
        return rows["prediction"] == "fraud", rows

    assert flags("")[0].mean() == pytest.approx(0.05, rel=0.3)
    flagged, rows = flags("--recall 0.8")
    assert flagged[rows["outcome"] == "fraud"].mean() == pytest.approx(0.8, rel=0.1)
    assert_array_equal(flags("--costs equal")[0], rows["probability_fraud"] > 0.5)
    assert_array_equal(flags("--cut 0.9 --label OK")[0], rows["probability_ok"] < 0.9)


@pytest.mark.parametrize("top", [1, 150, 5000])
def test_top_flags_the_highest_rows_across_batches_and_ties_by_order(
    run, monkeypatch, top
):
    monkeypatch.setattr(delimited, "MAX_LINE", 2000)
    rows = scored(run, f"predict m new.csv --top {top}")
    assert rows["probability_fraud"].duplicated().mean() > 0.5
    ranks = rows["probability_fraud"].rank(method="first", ascending=False)
    assert_array_equal(rows["prediction"] == "fraud", ranks <= top)


def test_reasons_are_those_of_explain_with_the_values_as_written(run, folder):
    rows, model = scored(run, "predict m new.csv --reasons 9"), load_model("m")
    assert rows.columns[-1] == "reason_2_effect"
    effects = model.explain(datasets.read_for_model("new.csv", model))
    effects[rows["prediction"] == "ok"] *= -1
    speaks = effects.max(axis=1) > 1e-4
    assert rows.loc[~speaks, "reason_1"].isna().all()
    rows, effects = rows[speaks], effects[speaks]
    assert_array_equal(rows["reason_1"], effects.idxmax(axis=1))
    assert_allclose(rows["reason_1_effect"], effects.max(axis=1), atol=1e-4)
    by_region = rows["reason_1"] == "region"
    assert set(rows.loc[by_region, "reason_1_value"]) <= {"'=N", "007"}
    assert {"'=N", "007"} <= set(rows["reason_2_value"])
    amounts = rows.loc[~by_region, ["reason_1_value", "amount"]].astype(float)
    assert_array_equal(*amounts.T.to_numpy())


@pytest.mark.parametrize("flags", ["--top 20", "--flag-rate 2%"])
def test_only_flagged_rows_are_explained_unless_all_are_asked_for(run, flags):
    cases(300, 1).to_csv("few.csv", index=False)
    some = scored(run, f"predict m few.csv {flags} --reasons 1")
    every = scored(run, f"predict m few.csv {flags} --reasons 1 --explain-all")
    is_flagged = some["prediction"] == "fraud"
    assert_array_equal(some["reason_1"].notna(), is_flagged)
    assert some[is_flagged].equals(every[is_flagged])
    assert every.loc[~is_flagged, "reason_1"].notna().mean() > 0.5


def test_several_classes_need_a_label(run):
    rows = cases(600, 2)
    rows.loc[rows["amount"] < 40, "outcome"] = "small"
    rows.to_csv("three.csv", index=False)
    assert run("fit three.csv --model three")[0] == 0
    code, _, err = run("predict three three.csv --top 5")
    assert code == 1 and "--label" in err
    line = "predict three three.csv --top 5 --label small --reasons 1 --out o.parquet"
    assert run(line)[0] == 0
    counts = pd.read_parquet("o.parquet")["prediction"].value_counts()
    assert counts["small"] == 5 and len(counts) == 3


def test_evaluate_finds_the_labels_and_writes_a_page(run, folder):
    rows = scored(run, "predict m new.csv")
    auc = roc_auc_score(rows["outcome"] == "fraud", rows["probability_fraud"])
    code, out, _ = run("evaluate m new.csv --out report.html")
    verdict = out.splitlines()[0]
    assert code == 0 and "(promised: " in verdict and "worse" not in verdict
    assert f"{auc:.3f} (" in out
    assert f"{auc:.3f} (" in (folder / "report.html").read_text("utf-8")

    rows["amount"] *= 100
    rows.rename(columns={"outcome": "truth"}).to_csv("cents.csv", index=False)
    code, out, err = run("evaluate m cents.csv")
    assert code == 0 and "'amount' is about 100 times" in out
    assert "ROC AUC" not in out and "--target" in err
    assert "ROC AUC" in run("evaluate m cents.csv --target truth --groups amount")[1]


def test_check_gives_an_alarm_its_own_exit_code(run, folder):
    rows = cases(600, 1)
    rows.to_csv("sound.csv", index=False)
    rows.assign(outcome=rows["outcome"].to_numpy()[::-1]).to_csv("bad.csv", index=False)
    assert run("evaluate m sound.csv --check")[0] == run("evaluate m bad.csv")[0] == 0
    assert run("evaluate m bad.csv --check --out report.json")[0] == 3
    assert json.loads((folder / "report.json").read_text())["verdict"] == "worse"


def test_by_takes_a_column_that_the_model_lacks(run, folder):
    cases(600, 1).assign(desk=["10", "9", ""] * 200).to_csv("desks.csv", index=False)
    out = run("evaluate m desks.csv --by Desk")[1]
    last_lines = [line.split() for line in out.splitlines()[-3:]]
    assert [words[0] for words in last_lines] == ["9", "10", "(missing)"]
    assert [words[-2] for words in last_lines] == ["200"] * 3


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("predict m new.csv --recall 80", 2, "such as 0.05 or 5%"),
        ("predict m new.csv --recall 0.8 --top 3", 2, "not allowed with"),
        ("predict m new.csv --top 0", 2, "above zero"),
        ("predict m new.csv --flag-rate 1e-9", 1, "ask for one from"),
        ("predict m new.csv --label ok", 1, "--label needs"),
        ("predict m new.csv --explain-all", 1, "needs --reasons"),
        ("evaluate m new.csv --by regoin", 1, "did you mean 'region'"),
        ("evaluate m new.csv --target region", 1, "the model has no class"),
        ("evaluate m new.csv --out past.csv", 1, "name an .html or a .json file"),
    ],
)
def test_a_slip_gets_one_line(run, line, code, words):
    found, out, err = run(line)
    assert (found, out, err.count("\n")) == (code, "", 1)
    assert words in err


@pytest.mark.parametrize("kind", ["", "--prototypes 4"])
def test_evaluate_keeps_together_the_groups_that_fit_was_given(run, kind):
    visits = cases(200, 2).assign(ward=np.arange(200) // 2).loc[np.arange(1000) % 200]
    visits.to_csv("visits.csv", index=False)
    out = run(f"fit visits.csv --model wards --target outcome --groups Ward {kind}")[1]
    assert "Left out: ward (groups)" in out
    grouped = run("evaluate wards visits.csv --groups ward")[1]
    assert run("evaluate wards visits.csv")[1] == grouped
    visits.drop(columns="ward").to_csv("unlinked.csv", index=False)
    code, out, _ = run("evaluate wards unlinked.csv")
    assert code == 0 and out != grouped


def test_among_equal_rows_the_first_are_on_top(run):
    cases(1, 0).loc[[0] * 9].to_csv("equal.csv", index=False)
    scored = pd.read_csv(io.StringIO(run("predict m equal.csv --top 2")[1]))
    assert scored["prediction"].tolist() == ["fraud"] * 2 + ["ok"] * 7


def test_unknown_categories_are_counted_over_all_batches(run, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_LINE", 1000)
    cases(500, 1).assign(region="Mars").to_csv("mars.csv", index=False)
    assert "'Mars' (rows: 500)" in run("predict m mars.csv")[2]


def test_a_mark_for_missing_is_no_label_unless_it_is_a_class(run):
    table = cases(400, 2).replace({"outcome": {"ok": "None"}})
    table.to_csv("none.csv", index=False)
    assert run("fit none.csv --model none --missing open")[0] == 0
    gaps = table.copy()
    table.loc[:9, "outcome"], table.loc[10:19, "outcome"] = "open", "later"
    gaps.loc[:19, "outcome"] = ""
    gaps.to_csv("gaps.csv", index=False)
    table.to_csv("marks.csv", index=False)
    code, out, _ = run("evaluate none marks.csv --missing later")
    assert code == 0 and out == run("evaluate none gaps.csv")[1]
    n_rows = (table["outcome"] == "None").sum()
    assert ["None", str(n_rows)] in [line.split()[:2] for line in out.splitlines()]
