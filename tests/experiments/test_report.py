import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.metrics import auc, average_precision_score, roc_auc_score

import umccm
from umccm.experiments import figures

DATA, METHOD = "=1+1 <b>$\\oops{$|", "_[x] & 50% <script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    data = {}
    for seed, name in enumerate([DATA, "plain"]):
        X, y = make_classification(120, 4, weights=[0.75], random_state=seed)
        data[name] = X, np.where(y, "<i>rare", "common")
    methods = {"guess": DummyClassifier(), METHOD: "umccm-sampler", "none": "none"}
    return umccm.compare(
        data, methods, learner="5nn", cv=2, out=out, verbose=False
    ), out


def test_the_page_leads_with_the_best_method_and_needs_no_other_file(written):
    result, out = written
    html = (out / "report.html").read_text("utf-8")
    means = result.scores.groupby("method")["g_mean"].mean()
    heading = "".join(Page(re.search("<h1>.*</h1>", html)[0]).texts)
    assert heading.startswith(means.idxmax()) and f"{means.max():.3f}" in heading
    links = Page(html).links
    assert len(links) == 5 and all(link.startswith("data:image/png") for link in links)


def test_names_stay_text_in_html_and_csv(written):
    _, out = written
    page = Page((out / "report.html").read_text("utf-8"))
    assert {DATA, METHOD, "<i>rare"} <= set(page.texts)
    assert not {"script", "i"} & set(page.tags)
    assert set(pd.read_csv(out / "scores.csv")["dataset"]) == {f"'{DATA}", "plain"}


@pytest.mark.parametrize(("metric", "best"), [("g_mean", np.max), ("brier", np.min)])
def test_the_best_of_each_row_is_bold(written, metric, best):
    result, out = written
    scores = result.scores.query("dataset == 'plain'").groupby("method")[metric].mean()
    for suffix, bold in [("tex", r"\\textbf\{(.*?)\}"), ("md", r"\*\*(.*?)\*\*")]:
        text = (out / "tables" / f"{metric}.{suffix}").read_text("utf-8")
        assert set(re.findall(bold, re.search("plain.*", text)[0])) == {
            f"{best(scores):.3f}"
        }


def test_every_figure_is_saved_as_pdf_and_png(written):
    for name in figures.FIGURES:
        stem = written[1] / "figures" / name
        assert stem.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("draw", "area"),
    [(figures.roc, roc_auc_score), (figures.precision_recall, average_precision_score)],
)
def test_curves_enclose_the_area_that_scikit_learn_gives(written, draw, area):
    result, _ = written
    figure, tested = draw(result), result.predictions("plain", "none")
    expected = area(tested["true"] == "<i>rare", tested["probability_<i>rare"])
    assert auc(*figure.axes[1].lines[2].get_data()) == pytest.approx(expected)
    assert [text.get_text() for text in figure.legends[0].texts] == [
        "guess",
        METHOD,
        "none",
    ]


def test_two_data_sets_are_said_to_be_too_few(written):
    result, _ = written
    assert result.significance()["losses"].tolist() == [2, 2]
    assert "needs about 7 data sets" in result.answer()[-1]


def test_one_data_set_is_tested_by_its_folds_and_old_figures_go(make_data, tmp_path):
    (tmp_path / "saved-folds").mkdir()
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "critical-difference.pdf").touch()
    methods = {"none": "none", "guess": DummyClassifier()}
    result = umccm.compare(
        {"d": make_data()}, methods, learner="5nn", out=tmp_path, verbose=False
    )
    for metric in ("g_mean", "brier"):
        found = result.significance(metric).loc["guess"]
        assert found[["wins", "test", "verdict"]].tolist() == [
            5,
            "corrected t",
            "better",
        ]
    assert found["difference"] < 0
    assert not (tmp_path / "figures" / "critical-difference.pdf").exists()


@pytest.mark.filterwarnings("ignore:rus failed")
@pytest.mark.parametrize(
    ("scale", "answer"), [(1, "rus is not tested"), (np.inf, "No method has")]
)
def test_one_method_on_one_split_gets_a_page_even_if_it_fails(
    make_data, tmp_path, scale, answer
):
    X, y = make_data()
    cv = [(range(100), range(100, 150))]
    umccm.compare({"d": (X * scale, y)}, ["rus"], learner="tree", cv=cv, out=tmp_path)
    assert answer in (tmp_path / "report.html").read_text("utf-8")


def test_a_score_of_an_earlier_run_leaves_no_table(make_data, tmp_path):
    options = {"learner": "tree", "cv": 2, "out": tmp_path, "verbose": False}
    data, own = {"d": make_data()}, {"hits": lambda t, p: (t == p).mean()}
    umccm.compare(data, ["none"], scores=own, metric="hits", seeds=2, **options)
    assert len([*tmp_path.glob("tables/hits*")]) == 6
    (tmp_path / "tables" / "notes.md").touch()
    umccm.compare(data, ["none"], **options)
    assert not [*tmp_path.glob("tables/hits*")]
    assert (tmp_path / "tables" / "notes.md").exists()
