"""The manual's snippets and the examples run, and show what they claim to."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.S | re.M)
PAGES = {
    page.relative_to(ROOT).as_posix(): snippets
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if (snippets := SNIPPET.findall(page.read_text(encoding="utf-8")))
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_snippets_run_in_order(page):
    names = {"__name__": "__main__"}
    for snippet in PAGES[page]:
        exec(compile(snippet, page, "exec"), names)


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
    result = example("new_operator.py", "german", "vehicle")["result"]
    assert result.failures.empty
    spent = result.scores.groupby("method")["n_evaluations"].mean()
    assert set(spent[["Overlap mutation", "UMCCM", "CHC", "EUS-MS"]]) == {2000}
    assert "Overlap mutation" in Path("results/tables/g_mean.tex").read_text()
    assert Path("results/figures/critical-difference.pdf").stat().st_size > 0
