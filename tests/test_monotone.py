"""Under `monotone`, the rare class's probability never moves the wrong way."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from umccm import UMCCMClassifier, UMCCMPrototypeClassifier, load_model
from umccm.cli import main
from umccm.encoding import operands
from umccm.encoding.history import History

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
EXTREMES = [-1e308, -1e30, -1e-300, 0, 1e-300, 1e30, 1e308]


def quick(**parameters):
    return UMCCMClassifier(**{"n_estimators": 2, "random_state": 0, **parameters})


def sweep(X, column, n_rows=12):
    """Repeat some rows, with a column rising through known, new and extreme values."""
    rng = np.random.default_rng(0)
    known = X[column].dropna().to_numpy(float)
    some = np.r_[rng.choice(known, 20), known.min(), np.median(known), known.max()]
    new = rng.normal(known.mean(), 2 * known.std(), 20)
    # Rounding shows in the smallest steps.
    near = [np.nextafter(some, -np.inf), *(some * (1 + k * 1e-7) for k in (1, 2, 3))]
    values = np.unique(np.concatenate([some, new, *near, EXTREMES]))
    rows = X.iloc[rng.choice(len(X), n_rows).repeat(len(values))].copy()
    rows[column] = np.tile(values, n_rows)
    return rows, len(values)


def worst_breach(score, X, monotone):
    """Return the largest move of a score against a constraint; 0 if there is none."""
    worst = 0
    for column, sign in monotone.items():
        rows, n_values = sweep(X, column)
        moves = sign * np.diff(score(rows).reshape(-1, n_values))
        worst = max(worst, -moves.min())
    return worst


def risk_by(model, k=1):
    return lambda rows: model.predict_proba(rows)[:, k]


def risk_in_onnx(model, path):
    model.to_onnx(path)
    session = onnxruntime.InferenceSession(path)

    def as_input(column, is_text):
        if column.dtype.kind == "M":
            column = (column - pd.Timestamp(0)).dt.total_seconds()
        return column.astype(str if is_text else float).to_numpy()[:, None]

    def risk(rows):
        inputs = session.get_inputs()
        feed = {i.name: as_input(rows[i.name], "string" in i.type) for i in inputs}
        return session.run(["probabilities"], feed)[0][:, 1]

    return risk


def strange(X):
    """Add rows with gaps, unknown categories, far numbers and later times."""
    changed = X.copy()
    for name, column in X.items():
        if column.dtype.kind == "M":
            changed[name] = column + pd.Timedelta(days=150)
        elif column.dtype.kind in "if":
            changed[name] = (column * 30.0).mask(np.arange(len(X)) % 3 == 0)
        else:
            changed[name] = column.mask(np.arange(len(X)) % 2 == 0, "unknown")
    return pd.concat([X, changed], ignore_index=True)


# The risk is highest at middling arrears, and `load` acts only in a ratio with `width`.
LOANS = {"arrears": 1, "income": -1, "load": 1}


@pytest.fixture(scope="module")
def loans():
    n, rng = 900, np.random.default_rng(0)
    X = pd.DataFrame(
        rng.lognormal(size=(n, 4)), columns=["income", "load", "width", "age"]
    )
    X["arrears"] = rng.integers(12, size=n)
    X["town"] = rng.choice(["Oslo", "Lima", "Pune"], n)
    log_odds = 2 * np.log(X["load"] / X["width"] / X["income"] ** 0.5)
    log_odds += np.minimum(X["arrears"], 14 - X["arrears"]) / 2
    X.loc[::9, "income"] = np.nan
    return X, log_odds + rng.logistic(size=n) > 5.5


@pytest.fixture(scope="module")
def model(loans):
    return quick(monotone=LOANS).fit(*loans)


def test_no_step_moves_the_risk_the_wrong_way(model, loans):
    X, y = loans
    free = quick().fit(X, y)
    assert worst_breach(risk_by(free), X, LOANS) > 0.01
    assert worst_breach(risk_by(model), strange(X), LOANS) == 0

    # It is no flat line: each column still counts, and the rows are ranked as well.
    for column, sign in LOANS.items():
        assert worst_breach(risk_by(model), X, {column: -sign}) > 0.001
    held_out = model.oob_decision_function_[:, 1]
    is_scored = ~np.isnan(held_out)
    assert roc_auc_score(y[is_scored], held_out[is_scored]) > 0.9


def test_they_hold_once_loaded_refitted_and_exported(model, loans, tmp_path):
    X, y = loans
    model.save(tmp_path / "model.umccm")
    loaded = load_model(tmp_path / "model.umccm")
    assert loaded.monotone == LOANS
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    in_onnx = risk_in_onnx(loaded, tmp_path / "model.onnx")
    assert_allclose(in_onnx(X), risk_by(model)(X), atol=1e-5)
    assert worst_breach(in_onnx, strange(X), LOANS) == 0
    assert worst_breach(risk_by(loaded.fit(X[:400], y[:400])), X, LOANS) == 0


def test_they_are_about_the_rare_class_wherever_it_stands(loans):
    X, y = loans
    first_is_rare = quick(monotone=LOANS).fit(X, np.where(y, "bad", "good"))
    # Weights make the other class the rare one.
    opposite = {column: -sign for column, sign in LOANS.items()}
    weighted = quick(monotone=opposite).fit(X, y, np.where(y, 20, 1))
    assert (first_is_rare.label_, weighted.label_) == ("bad", False)
    for fitted, monotone in ((first_is_rare, LOANS), (weighted, opposite)):
        assert worst_breach(risk_by(fitted, 0), X, monotone) == 0
        assert worst_breach(risk_by(fitted, 1), X, monotone) > 0.001


def test_a_column_that_goes_against_its_constraint_is_not_important(loans):
    X, y = loans
    wrong = quick(monotone={"load": -1}).fit(X, y)
    assert worst_breach(risk_by(wrong), X, {"load": -1}) == 0
    assert wrong.feature_importances_[X.columns.get_loc("load")] < 0.03


@pytest.mark.parametrize("as_given", [np.asarray, sparse.csr_matrix])
def test_every_column_of_a_matrix_may_be_constrained(as_given, make_data):
    X, y = make_data()
    monotone = {0: 1, 1: -1, 2: 1, 3: -1, np.int64(4): 1}
    fitted = quick(monotone=monotone).fit(as_given(X), y)

    def risk(rows):
        return fitted.predict_proba(as_given(rows.to_numpy()))[:, 1]

    assert worst_breach(risk, pd.DataFrame(X), monotone) == 0


PAYMENTS = {"amount": 1, "wait": -1}


@pytest.fixture(scope="module")
def rich(payments, make_notes):
    """Payments that call for a history, a formula, a cross and words."""
    X, y = payments
    n, rng = len(X), np.random.default_rng(0)
    is_large = rng.random(n) < 0.1
    X = X.assign(
        amount=X["amount"] * np.where(is_large, 5, 1),
        wait=rng.lognormal(size=n),
        price=rng.lognormal(size=n),
        value=rng.lognormal(size=n),
        shop=rng.choice([*"abcdefgh"], n),
        goods=rng.choice([*"abcdefgh"], n),
    )
    is_odd = (X["price"] / X["value"] > 12) | (X["shop"] == X["goods"])
    is_hasty = X["wait"] * X["price"] < 0.06
    y = y | is_large | is_hasty | (is_odd & (rng.random(n) < 0.7))
    return X.assign(note=make_notes(y, {True: "stolen"}, share=0.2)), y


def test_they_hold_beside_a_history_formulas_crosses_and_words(rich, tmp_path):
    X, y = rich
    fitted = quick(monotone=PAYMENTS).fit(X, y)
    steps = fitted.encoding_.steps
    assert {"history", "formulas", "crosses", "words"} <= {step.tag for step in steps}
    amount = X.columns.get_loc("amount")
    assert any(amount in step.numbers for step in steps if isinstance(step, History))
    assert not set(PAYMENTS) & set(fitted.formulas_["columns"].explode())
    assert worst_breach(risk_by(fitted), strange(X), PAYMENTS) == 0

    X = X.drop(columns="note")  # ONNX has no words.
    in_onnx = risk_in_onnx(clone(fitted).fit(X, y), tmp_path / "model.onnx")
    assert worst_breach(in_onnx, strange(X), PAYMENTS) == 0


def test_no_learner_sees_what_a_step_cannot_vouch_for(loans, monkeypatch):
    monkeypatch.setattr(operands, "_excluded_columns", lambda table, sample: set())
    X, _ = loans
    fitted = quick(monotone=LOANS).fit(X, (X["load"] / X["width"]).between(1, 2))
    assert "load" in set(fitted.formulas_["columns"].explode())
    assert worst_breach(risk_by(fitted), loans[0], LOANS) == 0


def test_a_constrained_column_is_a_plain_number_whatever_it_looks_like():
    n, rng = 1500, np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "id": np.arange(n),
            "code": rng.integers(40, size=n),
            "stamp": 1_700_000_000 + rng.integers(10**7, size=n),
            "text": rng.normal(size=n).round(2).astype(str),
        }
    )
    y = rng.random(n) < rng.choice([0.02, 0.5], 40)[X["code"]]
    free = quick().fit(X, y)
    assert free.column_kinds_[0] == "ignored"
    assert free.column_kinds_[2] != "number"
    assert "history" in [step.tag for step in free.encoding_.steps]  # of the code

    monotone = dict.fromkeys(X, 1)
    fitted = quick(monotone=monotone).fit(X, y)
    assert fitted.column_kinds_ == ["number"] * 4
    assert [step.tag for step in fitted.encoding_.steps] == ["numbers"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotone": [1, 0]}, "must be a dict"),
        ({"monotone": {"amount": 2}}, r"monotone\['amount'\] must be 1"),
        ({"monotone": {"amount": "up"}}, "must be 1"),
        ({"monotone": {"amonut": 1}}, "for monotone named 'amonut'; did you mean"),
        ({"monotone": {99: 1}}, "monotone has position 99"),
        ({"monotone": {0: 1, "amount": -1}}, "both 1 and -1"),
        ({"monotone": {"town": 1}}, "needs a number, but column 'town' holds categ"),
        ({"monotone": {"grade": 1}}, "'grade' holds categories"),
        ({"monotone": {"when": 1}}, "'when' holds dates"),
        ({"monotone": {0: 1}, "column_kinds": {0: "time"}}, 'is declared "time"'),
        ({"monotone": {0: 1}, "column_kinds": {0: "group"}}, 'is declared "group"'),
        ({"monotone": {0: 1}, "estimator": LogisticRegression()}, "your own learners"),
    ],
)
def test_what_cannot_be_kept_is_refused(parameters, message, mixed_frame):
    with pytest.raises(ValueError, match=message):
        quick(**parameters).fit(*mixed_frame)


def test_several_classes_and_prototypes_are_refused(make_data):
    constrained = quick(monotone={0: 1})
    with pytest.raises(ValueError, match="need two classes, and the labels have 3"):
        constrained.fit(*make_data((30, 30, 30)))
    with pytest.raises(ValueError, match="prototypes cannot keep"):
        UMCCMPrototypeClassifier(estimator=constrained).fit(*make_data())


@pytest.fixture
def command(loans, tmp_path):
    X, y = loans
    table = X.assign(id=np.arange(len(X)), outcome=np.where(y, "bad", "good"))
    table[:300].to_csv(tmp_path / "loans.csv", index=False)
    return ["fit", str(tmp_path / "loans.csv"), "--model", str(tmp_path / "m.umccm")]


def test_the_command_constrains_and_says_so(command, loans, capsys):
    flags = "--rising Arrears --rising id --falling income"
    assert main([*command, *flags.split()]) == 0
    printed = capsys.readouterr().out
    assert "Risk of bad never falls with: arrears, id\n" in printed
    assert "Risk of bad never rises with: income\n" in printed
    loaded = load_model(command[-1])
    assert loaded.monotone == {"arrears": 1, "id": 1, "income": -1}
    X = loans[0].assign(id=np.arange(len(loans[0])))
    assert worst_breach(risk_by(loaded, 0), X, loaded.monotone) == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rising town", "'town' holds categories"),
        ("--rising load --falling Load", "both --rising and --falling"),
        ("--rising load --ignore load", "rule each other out"),
        ("--falling outcome", "rule each other out"),
        ("--rising laod", "did you mean 'load'"),
        ("--rising load --prototypes 5", "prototypes cannot keep"),
    ],
)
def test_the_command_refuses_what_cannot_be_kept(flags, message, command, capsys):
    assert main([*command, *flags.split()]) != 0
    assert message in capsys.readouterr().err
