"""fit, predict and resample, on one table that is sorted by class."""

import io
import os
import re
import sys
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

from umccm import UMCCMClassifier, UMCCMSampler, load_model
from umccm.cli import main
from umccm.files import delimited

FEATURES = ["amount", "region", "joined"]
ADDED = ["prediction", "probability_=fraud", "probability_ok"]


@pytest.fixture(scope="module")
def cases():
    rng, rare = np.random.default_rng(0), np.arange(120) >= 96
    return pd.DataFrame(
        {
            "customer": [f"00{10**18 + i}" for i in range(120)],
            "amount": (rng.gamma(2, 500, 120) + 1200 * rare).round(2),
            "region": rng.choice(["North", "South, far", "007"], 120),
            "joined": pd.to_datetime(rng.integers(18000, 19000, 120), unit="D"),
            "outcome": np.where(rare, "=fraud", "ok"),
        }
    )


@pytest.fixture(scope="module")
def trained(cases, tmp_path_factory):
    """The folder with cases.csv and model, and what fit printed."""
    folder = tmp_path_factory.mktemp("trained")
    cases.to_csv(folder / "cases.csv", index=False, date_format="%d/%m/%Y")
    with redirect_stdout(io.StringIO()) as printed:
        code = main(
            ["fit", str(folder / "cases.csv"), "--model", str(folder / "model")]
        )
    assert code == 0
    return folder, printed.getvalue()


@pytest.fixture(scope="module")
def reference(cases):
    return UMCCMClassifier(random_state=0).fit(cases[FEATURES], cases["outcome"])


@pytest.fixture
def predict(trained, tmp_path, capsys):
    """Score a text, and return the exit code, standard output and standard error."""

    def predict(text, *options, model=trained[0] / "model"):
        (tmp_path / "new.csv").write_text(text, encoding="utf-8")
        capsys.readouterr()
        code = main(["predict", *map(str, [model, tmp_path / "new.csv", *options])])
        return code, *capsys.readouterr()

    return predict


def probabilities(out, **options):
    return pd.read_csv(io.StringIO(out), **options)[ADDED[1:]].to_numpy()


def test_fit_reports_what_it_understood_and_honest_scores(trained, cases, reference):
    printed = trained[1]
    decided = reference.decide(reference.oob_decision_function_)
    recall, precision = (
        score(cases["outcome"], decided, pos_label="=fraud")
        for score in (recall_score, precision_score)
    )
    assert "Target: outcome (120 rows)" in printed
    assert "Time: joined" in printed
    assert "Left out: customer (an identifier" in printed
    assert f"G-means: {reference.oob_score_:.3f}" in printed
    assert re.search(f"=fraud +24 +{recall:.3f} +{precision:.3f}", printed)
    assert re.search("important columns +share\namount", printed)


def test_predict_adds_to_the_unchanged_rows(trained, predict, cases, reference):
    text = (trained[0] / "cases.csv").read_text()
    code, out, err = predict(text)
    assert (code, err) == (0, "")
    assert [line.rsplit(",", 3)[0] for line in out.splitlines()] == text.splitlines()
    assert np.allclose(probabilities(out), reference.predict_proba(cases[FEATURES]))
    labels = [f"'{y}" if y != "ok" else y for y in reference.predict(cases[FEATURES])]
    assert pd.read_csv(io.StringIO(out))["prediction"].tolist() == labels


def test_predict_takes_types_from_the_model_and_answers_in_kind(predict, reference):
    _, out, err = predict(
        "Joined ;extra;REGION;amount\n01/02/2020;x;7;1.500,5\n;;Mars;-"
    )
    X = pd.DataFrame({"amount": [1500.5, None], "region": ["007", "Mars"]})
    X["joined"] = pd.to_datetime(["2020-02-01", None])
    scored = probabilities(out, sep=";", decimal=",")
    assert np.allclose(scored, reference.predict_proba(X))
    assert "read dates day-first, as in training" in err
    assert "such as 'Mars' (rows: 1)" in err


def test_batches_change_nothing_and_must_agree(trained, predict, monkeypatch):
    header, _, rows = (trained[0] / "cases.csv").read_text().partition("\n")
    text = f"{header}\n{rows * 3}"
    whole = predict(text)[1]
    monkeypatch.setattr(delimited, "MAX_LINE", 8000)
    assert np.allclose(probabilities(predict(text)[1]), probabilities(whole))
    code, _, err = predict(text + "1,1,North,12/31/2020,ok")
    assert code == 1
    assert "row 362, column 'joined': '12/31/2020' is not a date like those" in err


def test_costs_move_the_decision_only(trained, predict):
    text = (trained[0] / "cases.csv").read_text()
    out = predict(text, "--costs", "=Fraud=50")[1]
    fraud, ok = probabilities(out).T
    flagged = pd.read_csv(io.StringIO(out))["prediction"] != "ok"
    assert flagged.tolist() == (50 * fraud > ok).tolist()
    assert np.array_equal(fraud, probabilities(predict(text)[1])[:, 0])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("amount,joined\n1,", [], "lacks the model's column 'region'"),
        ("amount,region,joined\nlots,x,", [], "row 2, column 'amount': 'lots'"),
        ("amount,region,joined\n5%,x,", [], "unit '%' here and 'none' in training"),
        ("amount,region,joined\n1,x,45", [], "'45' is not a date"),
        ("amount,amount,region,joined\n1,2,x,", [], "two columns are headed 'amount'"),
        ("amount,region,joined,prediction\n1,x,,", [], "--prefix"),
        ("", ["--costs", "theft=2"], "no class 'theft'"),
        ("", ["--costs", "ok=-1"], "positive costs"),
    ],
)
def test_predict_names_what_is_wrong(predict, text, options, message):
    code, out, err = predict(text, *options)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert message in err


@pytest.mark.parametrize(
    "notes", [None, {"units": [1], "missing": 5, "conventions": {}}]
)
def test_a_model_saved_from_python_is_served(
    predict, reference, cases, tmp_path, notes
):
    reference.save(tmp_path / "own", notes=notes)
    out = predict(cases.to_csv(index=False), model=tmp_path / "own")[1]
    assert np.allclose(probabilities(out), reference.predict_proba(cases[FEATURES]))


def test_a_model_without_names_takes_columns_in_order(predict, cases, tmp_path):
    X = np.c_[cases["amount"], cases["region"] == "North"]
    UMCCMClassifier(random_state=0).fit(X, cases["outcome"]).save(tmp_path / "own")
    out = predict("a,b\n900.5,TRUE", model=tmp_path / "own")[1]
    expected = load_model(tmp_path / "own").predict_proba([[900.5, 1]])
    assert np.allclose(probabilities(out), expected)
    assert "just its 2 columns" in predict("a,b,c\n1,2,3", model=tmp_path / "own")[2]


def test_a_terminal_is_sent_no_control_codes(predict, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = predict("amount,region,joined,remark\n1,North,,\x1b[2J")[1]
    assert r"1,North,,\x1b[2J," in out


def test_a_closed_pipe_ends_quietly(predict, trained, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert predict((trained[0] / "cases.csv").read_text()) == (141, "", "")


@pytest.mark.parametrize("command", ["fit", "predict", "resample"])
def test_an_output_never_replaces_an_input(trained, tmp_path, capsys, command):
    data, link = trained[0] / "cases.csv", tmp_path / "link.csv"
    link.symlink_to(data)
    before = data.read_bytes()
    model = [trained[0] / "model"] if command == "predict" else []
    option = "--model" if command == "fit" else "--out"
    assert main([command, *map(str, [*model, data, option, link])]) == 1
    assert "is an input" in capsys.readouterr().err
    assert data.read_bytes() == before


def test_resample_writes_the_kept_lines_as_given(trained, cases, tmp_path, capsys):
    header, *lines = (trained[0] / "cases.csv").read_text().splitlines()
    (tmp_path / "in.csv").write_text("\n".join([header, "1,2,North,,", *lines]))
    arguments = [tmp_path / "in.csv", "--out", tmp_path / "out.csv", "--seed", 3]
    assert main(["resample", *map(str, arguments)]) == 0
    sampler = UMCCMSampler(random_state=3)
    sampler.fit_resample(cases[FEATURES], cases["outcome"])
    kept = [lines[i] for i in sampler.sample_indices_]
    assert (tmp_path / "out.csv").read_text().splitlines() == [header, *kept]
    err = capsys.readouterr().err
    assert "1 of 121 rows for having no label" in err
    assert "ok: kept 24 of 96 rows" in err


def test_patient_numbers_do_not_make_noise_look_good(tmp_path, capsys):
    rng, patient = np.random.default_rng(0), np.arange(240) // 4
    table = pd.DataFrame(rng.normal(size=(60, 4))[patient], columns=list("abcd"))
    table.assign(n=patient, sick=patient >= 45).to_csv(tmp_path / "clinic.csv")
    assert (
        main(["fit", str(tmp_path / "clinic.csv"), "--model", str(tmp_path / "m")]) == 0
    )
    out, err = capsys.readouterr()
    assert float(re.search("G-means: (.*)", out)[1]) < 0.75
    assert "left out 'n' as an identifier" in err
