"""The classifier invents columns."""

import json
import zipfile

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score

from umccm import UMCCMClassifier, load_model
from umccm.cli import main
from umccm.committee.inventing import Inventor
from umccm.committee.members import train_member
from umccm.core.matrices import dense

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LAW = "`tool wear` * torque / speed"


def quick(**parameters):
    return UMCCMClassifier(**{"n_estimators": 2, "random_state": 0, **parameters})


def machines(n_rows=2000, seed=0):
    """Return runs that fail under `LAW`, with some noise."""
    rng = np.random.default_rng(seed)
    names = ["tool wear", "torque", "speed", *"uvwxyz"]
    X = pd.DataFrame(rng.lognormal(size=(n_rows, len(names))), columns=names)
    X["shift"] = rng.choice(["day", "night"], n_rows)
    return X, X.eval(LAW) * rng.lognormal(0, 0.2, n_rows) > 8


@pytest.fixture(scope="module")
def model():
    return quick().fit(*machines())


def test_a_law_is_found_listed_and_learnt_from(model):
    best = model.formulas_.iloc[0]
    assert (best["formula"], best["columns"]) == (LAW, ("tool wear", "torque", "speed"))
    assert model.formulas_["gain"].is_monotonic_decreasing

    plain = quick(max_formulas=0).fit(*machines())
    assert plain.formulas_.empty
    assert list(plain.formulas_) == ["formula", "columns", "gain"]
    X, y = machines(seed=1)
    with_them, without = (
        average_precision_score(y, each.predict_proba(X)[:, 1])
        for each in (model, plain)
    )
    assert with_them > without


def test_the_users_columns_get_the_credit(model):
    X = machines()[0].head(40)
    assert set(model.feature_importances_.argsort()[-3:]) == {0, 1, 2}
    reasons = model.explain(X)
    assert set(reasons.abs().mean().nlargest(3).index) == set(X.columns[:3])
    chances = model.predict_proba(X)
    log_odds = np.log(chances[:, 1] / chances[:, 0])
    assert_allclose(reasons.sum(axis=1) + reasons.attrs["base"], log_odds, atol=1e-4)


def test_zeros_gaps_and_overflow_give_finite_scores_in_any_batch(model):
    X = machines()[0].head(4).copy()
    X.iloc[:, :3] = [[1, 1, 0], [0, 0, 0], [np.nan, 1, 1], [1e308, 1e308, 1e-308]]
    with np.errstate(all="raise", under="ignore"):
        together = model.predict_proba(X)
    assert np.isfinite(together).all()
    assert_array_equal(together[1:2], model.predict_proba(X[1:2]))


def test_workers_do_not_change_the_formulas(model, monkeypatch):
    monkeypatch.setattr("umccm.committee.defaults.MIN_THREADED_CELLS", 0)
    assert quick(n_jobs=2).fit(*machines()).formulas_.equals(model.formulas_)


def test_formulas_are_saved(model, tmp_path):
    model.save(tmp_path / "model")
    loaded, (X, _) = load_model(tmp_path / "model"), machines(50)
    assert loaded.formulas_.equals(model.formulas_)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    "formula", ["torque * 2", ["**", 0, 1], ["*", 0, 9], ["*", 0, 99], ["*", 0, -1], 0]
)
def test_a_stored_formula_is_checked(model, tmp_path, formula):
    model.save(path := tmp_path / "model")
    with zipfile.ZipFile(path) as saved:
        document, arrays = (
            json.loads(saved.read("model.json")),
            saved.read("arrays.bin"),
        )
    steps = document["parts"][0]["steps"]
    next(step for step in steps if step["part"] == "formulas")["formulas"][0] = formula
    with zipfile.ZipFile(path, "w") as edited:
        edited.writestr("model.json", json.dumps(document))
        edited.writestr("arrays.bin", arrays)
    with pytest.raises(ValueError, match=r"bad (formula|position)"):
        load_model(path)


def test_held_out_labels_do_not_reach_a_members_search(monkeypatch):
    """The law holds only in the rows that the first member leaves out."""
    X, y = machines(4000)
    noise = np.random.default_rng(1).permutation(y)
    is_in_law = np.arange(len(y)) < 2000
    dealt = [np.where(is_in_law, 0, -1), np.where(is_in_law, -1, 0)]
    finds = []

    def spy(*arguments):
        fit = train_member(*arguments)
        finds.append(fit.finds)
        return fit

    monkeypatch.setattr("umccm.committee.training.deal", lambda *_: dealt)
    monkeypatch.setattr("umccm.committee.training.train_member", spy)
    model = quick().fit(X, np.where(is_in_law, y, noise))
    assert [bool(each) for each in finds] == [False, True]
    first, second = model.committee_.members
    assert first.columns.max() < second.columns.max() == model.encoding_.width - 1


def test_a_search_that_finds_nothing_changes_nothing():
    X, y = machines(600)
    y = np.random.default_rng(0).permutation(y)
    searched, plain = quick().fit(X, y), quick(max_formulas=0).fit(X, y)
    assert searched.formulas_.empty
    assert_array_equal(searched.predict_proba(X), plain.predict_proba(X))


def test_evidence_counts_patients_and_not_their_rows():
    rng, patient = np.random.default_rng(0), np.arange(120).repeat(15)
    X = rng.normal(size=(120, 8))[patient] + rng.normal(0, 0.02, (len(patient), 8))
    y = (rng.random(120) < 0.25)[patient]
    assert quick().fit(X, y, groups=patient).formulas_.empty
    assert not quick().fit(X, y).formulas_.empty


def test_a_counter_is_no_operand(monkeypatch):
    X, y = machines(600)
    X = np.column_stack([X.iloc[:, :3], np.random.default_rng(0).permutation(600)])
    operands = []
    monkeypatch.setattr(
        Inventor, "find", lambda self, *_: operands.append(self.operands) or []
    )
    quick().fit(X, y)
    assert operands[0].numbers == [0, 1, 2]


def test_an_array_of_several_classes_with_weights():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 5))
    y = np.select([X[:, 0] * X[:, 1] > 0.8, X[:, 2] * X[:, 3] > 0.8], [1, 2])
    formulas = quick().fit(X, y, rng.uniform(0.5, 2, 1500)).formulas_
    assert {"x0 * x1", "x2 * x3"} <= set(formulas["formula"])
    assert (0, 1) in set(formulas["columns"])
    assert len(quick(max_formulas=1).fit(X, y).formulas_) == 1
    assert quick().fit(sparse.csr_matrix(X), y).formulas_.empty


def test_the_gap_of_two_like_columns_is_found_in_a_wide_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 40))
    gap = rng.normal(0, 0.05, 800)
    X[:, 7] = X[:, 31] + gap
    frame = pd.DataFrame(X).add_prefix("x")
    best = quick().fit(X, gap > 0.06).formulas_["formula"][0]
    assert abs(spearmanr(frame.eval(best), gap).statistic) > 0.99


@pytest.mark.parametrize("value", [-1, 1.5, "auto"])
def test_max_formulas_is_checked(value):
    with pytest.raises(ValueError, match="max_formulas"):
        quick(max_formulas=value).fit(*machines(100))


def test_the_command_prints_the_formulas(tmp_path, capsys):
    X, y = machines(1200)
    X.assign(failed=y).to_csv(data := str(tmp_path / "runs.csv"), index=False)
    command = ["fit", data, "--model", str(tmp_path / "model")]
    assert main([*command, "--formulas", "1"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith(LAW)
    assert main([*command, "--formulas", "0"]) == 0
    assert "invented" not in capsys.readouterr().out
    assert load_model(tmp_path / "model").max_formulas == 0


def lectures(n_rows=4000):
    """Return a table whose classes follow a cross of categories, and a product."""
    rng = np.random.default_rng(0)
    teacher, course = rng.integers(25, size=(2, n_rows))
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    X["teacher"], X["course"] = pd.Categorical(teacher), pd.Categorical(course)
    is_bad = (rng.random((25, 25)) < 0.2)[teacher, course] & (rng.random(n_rows) < 0.7)
    return X, np.select([is_bad, X["a"] * X["b"] > 1], [1, 2])


@pytest.fixture(scope="module")
def crossed():
    """Return a model, and the last invented step and the matrix of each member."""
    seen = []
    extended = Inventor.extended

    def spy(inventor, X, invented, hold_out, rng):
        matrix = extended(inventor, X, invented, hold_out, rng)
        seen.append((invented[-1].step, matrix))
        return matrix

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Inventor, "extended", spy)
        return quick().fit(*lectures()), seen


def test_each_member_keeps_its_own_inventions_among_those_of_all(crossed):
    model, _ = crossed
    names = np.array(model.encoding_.names(list(lectures()[0])))
    invented = [
        {name.split("_")[0] for name in names[member.columns] if " " in name}
        for member in model.committee_.members
    ]
    assert sorted(invented, key=min) == [{"a * b"}, {"teacher by course"}]


def test_a_member_learns_from_a_cross_without_each_rows_own_label(crossed):
    X, y = lectures()
    cells = pd.Series(y == 1).groupby([X["teacher"], X["course"]], observed=True)
    is_only_one = (y == 1) & (cells.transform("sum") == 1)
    _, seen = crossed
    (matrix,) = [each for step, each in seen if step.tag == "crosses"]
    # The last three columns are the cross's: a rate for two classes, and a frequency.
    rates = dense(matrix, np.flatnonzero(is_only_one), np.array([matrix.shape[1] - 3]))
    assert len(rates) > 2
    assert rates.max() <= 0


def test_onnx_agrees_on_a_cross_with_unknown_values(crossed, tmp_path):
    model, _ = crossed
    X = lectures()[0].head(200).astype({"teacher": str, "course": str})
    X.loc[::2, "course"] = X.loc[::3, "teacher"] = "unknown"
    model.to_onnx(path := tmp_path / "model.onnx")
    inputs = {name: X[[name]].to_numpy() for name in X}
    _, probabilities = onnxruntime.InferenceSession(path).run(None, inputs)
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-4)


def test_a_law_that_holds_only_in_rows_of_next_to_no_weight_is_not_found():
    X, y = machines(3000)
    is_in_law = np.arange(len(y)) < 1500
    y = np.where(is_in_law, y, np.random.default_rng(1).permutation(y))
    assert not quick().fit(X, y).formulas_.empty
    assert quick().fit(X, y, np.where(is_in_law, 1e-3, 1)).formulas_.empty


def test_a_law_is_found_beside_sparse_indicators(monkeypatch):
    monkeypatch.setattr("umccm.encoding.indicators.MAX_DENSE_COLUMNS", 0)
    model, (X, y) = quick().fit(*machines()), machines(seed=1)
    assert any(getattr(step, "is_sparse", False) for step in model.encoding_.steps)
    assert model.formulas_["formula"][0] == LAW
    assert average_precision_score(y, model.predict_proba(X)[:, 1]) > 0.9


def test_a_calendar_year_is_not_crossed_as_its_rates_would_not_hold_next_year():
    rng = np.random.default_rng(0)
    shop, step = rng.integers([12, 4], size=(3000, 2)).T
    y = rng.random(3000) < np.where((shop + step) % 4 == 0, 0.5, 0.02)
    for first, n_crosses in (1, 1), (2020, 0):
        X = pd.DataFrame({"a": pd.Categorical(shop), "b": first + step})
        assert len(quick().fit(X, y).formulas_) == n_crosses
