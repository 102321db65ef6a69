"""Free text, through the estimators and the commands."""

import io
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import umccm
from umccm import UMCCMClassifier, UMCCMPrototypeClassifier, UMCCMSampler, datasets
from umccm.cli import main
from umccm.encoding.words import Words

pytestmark = pytest.mark.filterwarnings("ignore:the skill comes mainly")


def fit(X, y, sample_weight=None, groups=None, **parameters):
    model = UMCCMClassifier(n_estimators=2, random_state=0).set_params(**parameters)
    return model.fit(X, y, sample_weight, groups)


@pytest.fixture(scope="module")
def cases(make_notes):
    def make(seed, n_rows=600):
        rng = np.random.default_rng(seed)
        y = np.where(rng.random(n_rows) < 0.15, "fraud", "ok")
        X = pd.DataFrame(
            {
                "amount": rng.normal(size=n_rows) + (y == "fraud") / 2,
                "note": make_notes(y, {"fraud": "stolen", "ok": "thanks"}, seed),
            }
        )
        X.loc[rng.random(n_rows) < 0.05, "note"] = None
        return X, pd.Series(y, name="outcome")

    return make


@pytest.fixture(scope="module")
def model(cases):
    with pytest.warns(
        UserWarning, match="'note', such as 'stolen'.*before the outcome"
    ):
        return fit(*cases(0))


def auc(model, X, y):
    return roc_auc_score(y == "fraud", model.predict_proba(X)[:, 0])


def test_words_are_found_learnt_and_shown(model, cases):
    assert model.column_kinds_ == ["number", "words"]
    assert auc(model, *cases(1)) > 0.95
    assert model.top_words(1)["word"].tolist() == ["stolen", "thanks"]
    assert model.top_words(1, "ok")["word"].tolist() == ["thanks", "stolen"]


def test_true_words_outrank_pairs_that_are_rare_and_lucky(make_notes):
    notes = pd.Series(make_notes(np.zeros(1500), {}))
    risk = np.where(notes.str.contains("cash|phone|letter", case=False), 0.4, 0.05)
    y = np.random.default_rng(0).random(len(notes)) < risk
    words = fit(notes.to_frame("note"), y).top_words(3)["word"]
    assert set(words[:3]) == {"cash", "phone", "letter"}


def test_beside_one_telling_word_no_chance_words_are_shown(make_notes):
    y = np.arange(600) % 5 == 0
    X = pd.DataFrame({"note": make_notes(y, {True: "stolen"}, share=1)})
    assert all("stolen" in word for word in fit(X, y).top_words()["word"])


def test_a_declared_column_is_not_asked_about(cases):
    with warnings.catch_warnings(action="error"):
        fit(*cases(0), column_kinds={"note": "words"})


def test_words_that_add_little_are_not_asked_about(cases, make_notes):
    X, y = cases(0)
    X["amount"] += 2 * (y == "fraud")
    X["note"] = make_notes(y, {"fraud": "stolen"}, share=0.3)
    with warnings.catch_warnings(action="error"):
        assert fit(X, y).top_words(1)["word"][0] == "stolen"


def test_operating_points_rest_on_scores_that_never_saw_the_row(cases, monkeypatch):
    """The model's own weights would know each training row's label."""

    def refuse(self, values):
        raise AssertionError("training rows were scored by the final weights")

    monkeypatch.setattr(Words, "transform", refuse)
    model = fit(*cases(0), operating_point={"recall": 0.9})
    monkeypatch.undo()
    X, y = cases(1, 2000)
    recall = np.mean(model.predict(X)[y == "fraud"] == "fraud")
    assert recall == pytest.approx(0.9, abs=0.07)


def test_a_row_scores_alike_in_any_batch_or_frame(model, cases):
    X, _ = cases(1, 100)
    expected = model.predict_proba(X)
    alone = [model.predict_proba(X[i : i + 1]) for i in range(len(X))]
    assert_allclose(np.vstack(alone), expected, atol=1e-6)
    arrow = pa.Table.from_pandas(X)
    polars = pl.from_arrow(arrow)
    others = [arrow, polars, X.astype({"note": "category"}), X.to_dict("records")]
    for table in others:
        assert_allclose(model.predict_proba(table), expected, atol=1e-6)
    assert_allclose(model.predict_proba(polars[:2]), expected[:2], atol=1e-6)


def test_empty_missing_and_new_texts_get_a_middling_score(model):
    notes = ["", None, np.nan, "N/A", "wholly unheard", "?!", "stolen", "thanks"]
    X = pd.DataFrame({"amount": 0.0, "note": pd.Series(notes, dtype=object)})
    *sound, high, low = model.predict_proba(X)[:, 0]
    assert len(set(sound[:4])) == 1
    assert low < min(sound) <= max(sound) < 0.5 < high


def test_reasons_credit_the_column_and_add_up(model, cases):
    X, _ = cases(1, 40)
    reasons, chances = model.explain(X), model.predict_proba(X)
    log_odds = np.log(chances[:, 0] / chances[:, 1])
    assert_allclose(reasons.sum(axis=1) + reasons.attrs["base"], log_odds, atol=1e-4)
    assert (reasons["note"][X["note"].str.contains("stolen", na=False)] > 1).all()


def test_drift_in_the_words_is_named(model, cases):
    X, y = cases(1)

    def finding(notes):
        drift = umccm.evaluate(model, X.assign(note=notes), y).drift
        return drift.loc["note", "finding"]

    assert finding(X["note"]) == ""
    assert finding(None) == "has gone empty"
    assert finding(X["note"].str[::-1]).startswith("has other words")


def test_a_saved_model_is_the_same_and_holds_no_text(model, cases, tmp_path):
    X, _ = cases(0)
    model.save(tmp_path / "m")
    loaded = umccm.load_model(tmp_path / "m")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.top_words().equals(model.top_words())
    assert loaded.explain(X[:3]).equals(model.explain(X[:3]))
    assert not any(" " in word for word in loaded.encoding_.steps[-1].vocabulary.words)


def test_a_damaged_step_is_refused(model):
    step = model.encoding_.steps[-1]
    backwards = replace(step.vocabulary, pairs=step.vocabulary.pairs[::-1])
    for change in [
        {"column": 0},
        {"vocabulary": backwards},
        {"idf": step.idf[1:]},
        {"idf": 0 * step.idf},
        {"weights": 1e30 * step.weights},
    ]:
        with pytest.raises(ValueError, match="bad"):
            replace(step, **change).check(model.schema_)


def test_onnx_is_refused_with_the_way_out(model, cases, tmp_path):
    with pytest.raises(ValueError, match=r"""'note'.*"ignored" in column_kinds"""):
        model.to_onnx(tmp_path / "m.onnx")
    fit(*cases(0), column_kinds={"note": "ignored"}).to_onnx(tmp_path / "m.onnx")


def test_random_words_change_nothing(cases, make_notes):
    X, y = cases(0)
    X["note"] = make_notes(y, {}, seed=5)
    with_words, without = fit(X, y), fit(X[["amount"]], y)
    assert with_words.top_words().empty
    assert_allclose(with_words.predict_proba(X), without.predict_proba(X))


def test_several_texts_and_nothing_else(make_notes):
    y = np.where(np.arange(900) % 6 == 0, "fraud", "ok")
    clues = {"first": "stolen", "second": "urgent"}
    X = pd.DataFrame(
        {
            name: make_notes(y, {"fraud": clue}, seed, share=0.6)
            for seed, (name, clue) in enumerate(clues.items())
        }
    )
    model = fit(X[:600], y[:600])
    assert model.top_words(1).groupby("column")["word"].first().to_dict() == clues
    assert auc(model, X[600:], y[600:]) > 0.86  # Either text alone gives 0.8.


def test_a_script_without_spaces_is_read_by_pairs_of_letters():
    rng, letters = np.random.default_rng(0), [*"我的卡被盗了今天银行说账户有问题"]
    y = np.where(np.arange(900) % 6 == 0, "fraud", "ok")
    # Every text has both letters of the clue, so only their order tells.
    clues = np.where(y == "fraud", "偷窃", "窃偷")
    texts = [clue.join(map("".join, rng.choice(letters, (2, 9)))) for clue in clues]
    X = pd.DataFrame({"备注": texts})
    with warnings.catch_warnings(action="ignore"):
        model = fit(X[:600], y[:600])
    assert model.top_words(1)["word"].tolist() == ["偷窃", "窃偷"]
    assert auc(model, X[600:], y[600:]) > 0.99


@pytest.mark.parametrize("n_classes", [3, 12])
def test_each_of_several_classes_has_its_words(make_notes, n_classes):
    y = np.random.default_rng(0).integers(n_classes, size=700)
    clues = {k: f"clue{k}" for k in range(n_classes)}
    model = fit(pd.DataFrame({"note": make_notes(y, clues)}), y)
    assert {k: model.top_words(1, k)["word"][0] for k in clues} == clues
    assert model.oob_score_ > 0.65


def test_weights_decide_which_rows_teach_the_words(make_notes):
    y, is_heavy = np.arange(800) % 5 == 0, np.arange(800) < 400
    notes = [make_notes(y, {True: clue}) for clue in ("stolen", "urgent")]
    X = pd.DataFrame({"note": np.where(is_heavy, *notes)})
    for clue, weights in [("stolen", is_heavy + 0.01), ("urgent", ~is_heavy + 0.01)]:
        assert fit(X, y, weights).top_words(1)["word"][0] == clue


def test_a_groups_own_words_are_no_skill(make_notes):
    groups = np.arange(600) // 10
    y = groups % 4 == 0
    X = pd.DataFrame({"note": make_notes(groups, {g: f"name{g}" for g in groups})})
    assert fit(X, y).oob_score_ > 0.8
    assert fit(X, y, groups=groups).oob_score_ < 0.6


def test_workers_do_not_change_the_result(model, cases, monkeypatch):
    monkeypatch.setattr("umccm.committee.defaults.MIN_THREADED_CELLS", 0)
    X, y = cases(0)
    assert_array_equal(fit(X, y, n_jobs=2).predict_proba(X), model.predict_proba(X))


def test_the_sampler_and_compare_take_words(cases):
    X, y = cases(0, 300)
    kept, labels = UMCCMSampler(random_state=0, max_iter=1).fit_resample(X[["note"]], y)
    assert kept.equals(X.loc[kept.index, ["note"]])
    assert labels.value_counts().nunique() == 1
    results = umccm.compare({"notes": (X[["note"]], y)}, ["rus"], cv=2)
    assert results.scores["roc_auc"].min() > 0.8


def test_prototypes_leave_words_out_and_say_so(cases):
    X, y = cases(0, 300)
    few = UMCCMPrototypeClassifier(4, max_iter=2, random_state=0)
    with pytest.warns(UserWarning, match="left out 'note': prototypes do not read"):
        few.fit(X, y)
    assert few.predict(X[["amount"]]).shape == y.shape
    with pytest.raises(ValueError, match="only free text"):
        few.fit(X[["note"]], y)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_commands(cases, suffix, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in [("past", 0), ("new", 1)]:
        X, y = cases(seed, 400)
        getattr(X.join(y), f"to_{suffix}")(f"{name}.{suffix}", index=False)

    assert main(f"fit past.{suffix} --model m".split()) == 0
    out, err = capsys.readouterr()
    assert "Words columns (1): note" in out
    assert "Words in note for fraud: stolen" in out
    assert "Words in note against fraud: thanks" in out
    assert "before the outcome? If not, leave it out with --ignore" in out
    assert "note:" not in err

    assert main(f"predict m new.{suffix} --reasons 1".split()) == 0
    scored = pd.read_csv(io.StringIO(capsys.readouterr().out))
    expected = umccm.load_model("m").predict_proba(X)[:, 0]
    assert_allclose(scored.filter(regex="fraud").iloc[:, 0], expected, atol=1e-4)
    assert main(f"evaluate m new.{suffix}".split()) == 0


def test_short_texts_are_words_when_the_user_says_so(tmp_path, capsys):
    jobs = [f"{rank} {job}" for rank in "abcdefgh" for job in ("cook", "clerk", "vet")]
    table = pd.DataFrame({"job": jobs * 10})
    table.assign(y=table["job"].str.endswith("vet")).to_csv(
        path := tmp_path / "jobs.csv", index=False
    )
    line = ["fit", str(path), "--model", str(tmp_path / "m"), "--words", "job"]
    assert main(line) == 0
    assert "for True: vet" in capsys.readouterr().out
    X, y = datasets.read_table(path, words="job")
    with warnings.catch_warnings(action="ignore"):
        assert fit(X, y).column_kinds_ == ["words"]
    assert main([*line, "--text", "job"]) != 0
    assert "rule each other out" in capsys.readouterr().err
