from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from umccm import UMCCMClassifier, load_model
from umccm.decisions.shapley import estimated_values, paired_orders

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fit(X, y, sample_weight=None, **parameters):
    model = UMCCMClassifier(n_estimators=2, random_state=0, **parameters)
    return model.fit(X, y, sample_weight)


def enumerated(score, row, background):
    """Shapley's formula, as it is printed."""
    n = len(row)

    def worth(coalition):
        return score(np.where(np.isin(range(n), coalition), row, background)).mean()

    return [
        sum(
            factorial(size)
            * factorial(n - size - 1)
            / factorial(n)
            * (worth((*others, j)) - worth(others))
            for size in range(n)
            for others in combinations(set(range(n)) - {j}, size)
        )
        for j in range(n)
    ]


@pytest.mark.parametrize(("n_columns", "error"), [(6, 1e-5), (8, 0.07)])
def test_values_are_those_of_enumeration(make_data, n_columns, error):
    X, y = make_data(n_columns=n_columns)
    model = UMCCMClassifier(random_state=0).fit(X, y)
    rows, background = X[y == 1][:3], model.reference_.background.numbers

    def score(rows):
        return logit(model.predict_proba(rows)[:, 1])

    exact = [enumerated(score, row, background) for row in rows]
    gaps = model.explain(rows).to_numpy() - exact
    assert np.linalg.norm(gaps) < error * np.linalg.norm(exact)


@pytest.mark.parametrize(("n_columns", "error"), [(4, 1e-5), (7, 0.15)])
def test_a_formula_is_worked_out_anew_for_each_hybrid(n_columns, error):
    X = np.random.default_rng(0).lognormal(size=(1500, n_columns))
    y = X[:, 0] * X[:, 1] / X[:, 2] > 8
    model = fit(X, y)
    assert len(model.formulas_)
    rows, background = X[y][:2], model.reference_.background.numbers

    def score(rows):
        return logit(model.predict_proba(rows)[:, 1])

    exact = [enumerated(score, row, background) for row in rows]
    gaps = model.explain(rows).to_numpy() - exact
    assert np.linalg.norm(gaps) < error * np.linalg.norm(exact)


def test_sampled_orders_are_exact_for_pairs_of_columns():
    rng = np.random.default_rng(0)
    pairs, rows = rng.normal(size=(7, 7)), rng.normal(size=(13, 7))

    def score(rows):
        return np.einsum("ij,jk,ik->i", np.sin(rows), pairs, rows)

    rows, background = rows[:2], rows[1:]  # One row is just as a background row.
    background[3:6, :4] = rows[0, :4]

    def score_walks(walks):
        hybrids = [
            np.where(steps <= step, rows[row], background[partner])
            for row, partner, steps, length in zip(*walks, strict=True)
            for step in range(1, length + 1)
        ]
        return score(np.array(hybrids))

    values = estimated_values(
        score_walks,
        paired_orders(12, 7, rng),
        rows[:, None] != background,
        score(rows),
        score(background),
    )
    assert_allclose(values, [enumerated(score, row, background) for row in rows])


@pytest.mark.parametrize("n_columns", [3, 8])
def test_a_row_that_is_just_as_the_background_has_no_reasons(n_columns):
    y = np.arange(600) < 20
    X = np.random.default_rng(0).normal(size=(600, n_columns)) * y[:, None]
    model = fit(X, y, np.where(y, 1e-3, 1))
    assert not model.reference_.background.numbers.any()
    assert_allclose(model.explain(np.zeros((1, n_columns))), 0, atol=1e-12)


def test_reasons_follow_the_users_table_and_add_up(mixed_frame, tmp_path):
    X, y = mixed_frame
    model = fit(X, y, column_kinds={"identifier": "ignored"})
    model.save(tmp_path / "m")
    new = X.iloc[:12, ::-1].assign(note="x", town="Never seen")
    reasons = load_model(tmp_path / "m").explain(new)
    assert reasons.index.equals(new.index)
    assert reasons.columns.equals(new.columns)
    assert not reasons[["note", "identifier"]].to_numpy().any()
    total = reasons.sum(axis=1) + reasons.attrs["base"]
    assert_allclose(total, logit(model.predict_proba(new)[:, 0]), atol=1e-9)
    assert_array_equal(model.explain(new), reasons)
    alone = model.explain(X.iloc[[7]].drop(columns="identifier").assign(town="Other"))
    assert_allclose(alone, reasons.iloc[[7]][alone.columns], atol=1e-5)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, pd.DataFrame])
def test_any_class_of_any_learner_is_explained(make_data, form):
    X, y = make_data((150, 20, 60), 7)
    weights = np.arange(len(y)) % 3
    model = fit(form(X), y, weights, estimator=LogisticRegression())
    for label, k in [(None, 1), (2, 2)]:
        reasons = model.explain(form(X[:5]), label)
        expected = logit(model.predict_proba(X[:5])[:, k])
        assert_allclose(
            reasons.sum(axis=1) + reasons.attrs["base"], expected, atol=1e-5
        )
    with pytest.raises(ValueError, match="label must be one of"):
        model.explain(X, "other")


def test_no_flagged_row_gives_an_empty_frame(mixed_frame):
    X, y = mixed_frame
    model = fit(X, y)
    some, none = model.explain(X[:1]), model.explain(X[:0])
    pd.testing.assert_frame_equal(none, some[:0])
    assert none.attrs == some.attrs


def test_the_column_that_decides_is_the_reason():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 8))).add_prefix("x")
    X.insert(2, "town", rng.choice(list("abcdefghijklmnop"), len(X)))
    is_there, is_high = X["town"] == "c", X["x5"] > 1.6
    leading = fit(X, is_there | is_high).explain(X[is_there ^ is_high]).idxmax(axis=1)
    assert (leading == np.where(is_there[leading.index], "town", "x5")).mean() > 0.95


def test_the_background_is_no_training_row_and_leaves_out_ignored_columns(make_data):
    X, y = make_data(n_columns=7)
    stored = fit(X, y, column_kinds={0: "ignored"}).reference_.background.numbers
    assert stored.shape[1] == 6
    assert not (stored[:, None] == X[:, 1:]).all(axis=2).any()
    assert_allclose(stored.mean(axis=0), X[:, 1:].mean(axis=0), atol=0.1)


def test_the_background_keeps_correlations_and_follows_the_weights():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    X, y = np.c_[x, -x, rng.random(600)], rng.random(600) < 0.2
    weights = np.where(X[:, 2] > 0.5, 100, 1)
    stored = fit(X, y, weights).reference_.background.numbers
    assert np.corrcoef(stored.T)[0, 1] < -0.9
    assert stored[:, 2].mean() == pytest.approx(0.75, abs=0.03)


def test_infinity_and_very_wide_tables_are_refused(mixed_frame):
    X, y = mixed_frame
    with pytest.raises(ValueError, match="'amount' holds infinity"):
        fit(X, y).explain(X.assign(amount=np.inf))
    wide = sparse.random(len(y), 1500, 0.01, "csr", random_state=0)
    model = fit(wide, y)
    assert len(model.operating_points()) > 5
    with pytest.raises(ValueError, match="at most 1,000 columns"):
        model.explain(wide)
