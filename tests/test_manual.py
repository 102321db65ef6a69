"""The manual's snippets and the examples run, and show what they claim to."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPT = runpy.run_path(str(ROOT / "scripts" / "refresh_manual.py"))
PAGES = [page.relative_to(ROOT).as_posix() for page in SCRIPT["pages"]()]

# Patterns for what a page's prose says of its output. Exact figures may move.
CLAIMS = {
    "README.md": [r"0  wear \* torque / oil "],
    "docs/guides/column-kinds.md": [
        "'pupil': 'ignored', 'school': 'category'",
        r"new school .*\nsimilar ",
        "'letter_sent' alone",
    ],
    "docs/guides/comparison.md": [r"not\sshown\sto\sdiffer"],
    "docs/guides/decisions.md": [
        r"^True$",
        "still does what training promised",
        "'credit_amount' is about",
    ],
    "docs/guides/events.md": [
        "'card': 'category', 'terminal': 'category'",
        r"later .*\nsimilar ",
        "left out the last",
    ],
    "docs/guides/invented-columns.md": [
        r"0  current \* voltage / speed ",
        "tool by material",
    ],
    "docs/guides/more.md": [r"^True$"],
    "docs/guides/text.md": [r"Does\sthat\stext\sexist", r"\['words', 'number'\]"],
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", sorted({*PAGES, *CLAIMS}))
def test_a_pages_snippets_run_and_print_what_its_prose_claims(page):
    text = SCRIPT["run_page"](ROOT / page)
    printed = "".join(each["output"] or "" for each in SCRIPT["SNIPPET"].finditer(text))
    for claim in CLAIMS.get(page, []):
        assert re.search(claim, printed, re.MULTILINE)


def test_a_refresh_replaces_the_output_of_just_the_snippets_that_run():
    page = Path("page.md").resolve()
    ran = "```python\nprint(6 * 7)\n```\n\n```text\n{}\n```\n"
    skipped = "<!-- not run -->\n" + ran.format("as it was")
    page.write_text(ran.format("stale") + skipped)
    SCRIPT["refresh"](page)
    assert page.read_text() == ran.format(42) + skipped


def test_a_command_that_fails_in_a_snippet_is_an_error():
    page = Path("page.md")
    page.write_text("```sh\numccm fit absent.csv --model cases.umccm\n```\n")
    with pytest.raises(ValueError, match=r"(?s)failed.*absent\.csv"):
        SCRIPT["run_page"](page)


@pytest.fixture
def example(monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(ROOT / "examples" / name))

    return run


def test_the_fraud_example_keeps_its_budget_and_notices_the_cents(example, capfd):
    found = example("fraud.py", "60000")
    assert found["month"].flag_rate == pytest.approx(0.01, rel=0.25)
    assert found["month"].scores.loc["recall_fraud", "value"] > 0.1
    assert found["refitted"] > found["fitted_once"]
    assert found["month"].findings == []
    assert "'amount' is about 100 times" in found["in_cents"].findings[0]
    assert "Precision and calibration" in Path("december.html").read_text("utf-8")
    assert re.search(r"12\.5 ok .*\n2400\.0 fraud", capfd.readouterr().out)


def test_the_formulas_example_finds_its_law(example):
    found = example("formulas.py")
    assert found["model"].formulas_["formula"][0] == found["LAW"]


def test_the_clinic_example_is_honest_and_finds_the_two_measurements(example):
    found = example("clinic.py")
    assert 0.6 < found["model"].oob_score_ < found["careless"].oob_score_ - 0.05
    assert set(found["model"].feature_importances_[1:].argsort()[-2:]) == {0, 1}


def test_the_operator_example_gets_down_to_tables_and_figures(example):
    result = example("new_operator.py", "vehicle")["result"]
    assert result.failures.empty
    spent = result.scores.groupby("method")["n_evaluations"].mean()
    assert set(spent[["Overlap mutation", "UMCCM", "CHC", "EUS-MS"]]) == {2000}
    assert "Overlap mutation" in Path("results/tables/g_mean.tex").read_text()
    assert Path("results/figures/convergence.pdf").stat().st_size > 0
