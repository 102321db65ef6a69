"""An entity's past: the sums are right, and no own or later label gets into them."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score

from umccm import (
    UMCCMClassifier,
    UMCCMPrototypeClassifier,
    UMCCMSampler,
    evaluate,
    load_model,
)
from umccm.cli import main
from umccm.core.rows import read_rows
from umccm.encoding import TableEncoder, history
from umccm.encoding.history import History
from umccm.encoding.operands import Operands
from umccm.encoding.training import encode_for_training
from umccm.roles.holding_out import TRAINED, HoldOut, Scenario

N_PAST = 6000


@pytest.fixture(scope="module")
def past(payments):
    X, y = payments
    return X[:N_PAST], y[:N_PAST]


@pytest.fixture(scope="module")
def model(past):
    return UMCCMClassifier(n_estimators=4, random_state=0).fit(*past)


def encoded(X, y, weights=None, groups=None):
    rows, _ = read_rows(len(y), y, weights, groups)
    return encode_for_training(X, rows, None)


def history_of(encoding, column):
    steps = [step for step in encoding.steps if isinstance(step, History)]
    return next(step for step in steps if step.codes.column == column)


def history_columns(names):
    ends = ("recent_rate0", "fading_rate0", "lasting_rate0", "usual")
    found = [j for j, name in enumerate(names) if name.endswith(ends)]
    assert len(found) >= 5
    return found


def with_other_labels_from(row, y):
    """Shuffle the labels from a row on, and turn that row's own over."""
    other = y.copy()
    other[row:] = np.random.default_rng(0).permutation(y[row:])
    other[row] = not y[row]
    return other


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_rates_and_the_usual_are_those_of_a_loop_over_rows(payments, n_classes):
    X, y = payments
    labels = y * (1 + np.arange(len(y)) % (n_classes - 1))
    weights = np.random.default_rng(0).uniform(1, 3, N_PAST)
    encoding, _ = encoded(X[:N_PAST], labels[:N_PAST], weights)
    values = encoding.read(X)
    weights *= weights.sum() / (weights @ weights)
    of_terminals, of_cards = history_of(encoding, 2), history_of(encoding, 1)
    all_ticks = of_cards.clock(values[0])
    ticks, labels = all_ticks[:N_PAST], labels[:N_PAST]
    levels = of_cards.levels(values)[:, 0]
    rates, gaps = of_terminals.transform(values), of_cards.transform(values)[:, -1]

    for row in [*range(0, len(X), 211), *np.flatnonzero(y)[::15]]:
        is_earlier = ticks < all_ticks[row]
        own = np.flatnonzero(is_earlier & (X["card"][:N_PAST] == X["card"][row]))
        usual = weights[own] @ levels[own] / (weights[own].sum() + 1)
        assert gaps[row] == pytest.approx(levels[row] - usual, abs=1e-5)

        own = np.flatnonzero(is_earlier & (X["till"][:N_PAST] == X["till"][row]))
        ages = (all_ticks[row] - ticks[own]) / of_cards.clock.end
        wanted = []
        for halvings, prior, ignored in [(32, 0.03, 0.5), (6, 0.1, 0.5), (0, 2, 0)]:
            for k in range(1, n_classes):
                faded = weights[own] * 0.5 ** (halvings * ages)
                shares = [
                    np.average(labels == k, weights=weights * (ticks == tick))
                    for tick in ticks[own]
                ]
                found, expected = faded @ (labels[own] == k), faded @ shares
                expected -= np.clip(expected - found, 0, ignored)
                wanted.append(3 * np.log((found + prior) / (expected + prior)))
        assert_allclose(rates[row, : len(wanted)], wanted, atol=1e-4)


def test_no_own_or_later_label_reaches_a_history_on_any_path(past):
    X, y = past
    row = N_PAST - 700

    def on_each_path(labels):
        encoding, data = encoded(X, labels)
        values, scenarios = encoding.read(X), data.validation.scenarios
        assert len(scenarios) == 2
        rng = np.random.default_rng(0)
        parts = np.resize([TRAINED, TRAINED, 0, 1], len(X))
        paths = [
            encoding.encode(values),  # scoring and explaining
            *(encoding.encode(values, each) for each in scenarios),  # operating points
            data.matrix(rng, HoldOut.of(parts, scenarios, rng)),  # members
            TableEncoder().fit_transform(X, labels),
        ]
        return np.array(paths)[:, :, history_columns(encoding.names(list(X)))]

    first, second = on_each_path(y), on_each_path(with_other_labels_from(row, y))
    assert_array_equal(first[:, : row + 1], second[:, : row + 1])
    assert (first[:, row + 1 :] != second[:, row + 1 :]).any(axis=(1, 2)).all()


def test_reasons_and_scores_of_a_training_row_ignore_its_label(model, past):
    X, y = past
    row = np.flatnonzero(y)[-20]
    encoding, _ = encoded(X, with_other_labels_from(row, y))
    steps = [
        history_of(encoding, step.codes.column) if isinstance(step, History) else step
        for step in model.encoding_.steps
    ]
    other = UMCCMClassifier()
    vars(other).update(vars(model), encoding_=replace(model.encoding_, steps=steps))
    one = X.iloc[[row]]
    assert_array_equal(other.predict_proba(one), model.predict_proba(one))
    totals = [each.explain(one) for each in (model, other)]
    log_odds = [each.to_numpy().sum() + each.attrs["base"] for each in totals]
    assert log_odds[0] == pytest.approx(log_odds[1])


def test_a_new_group_has_no_past_of_its_own(past):
    X, y = past
    encoding, data = encoded(X, y, groups=X["till"])
    names = encoding.names(list(X))
    matrix = data.matrix(np.random.default_rng(0))
    assert not matrix[:, names.index("till_recent_rate0")].any()
    assert matrix[:, names.index("card_lasting_rate0")].any()


def test_a_thinned_history_keeps_its_final_sums_and_reads_no_later_ones(
    payments, past, model, monkeypatch
):
    monkeypatch.setattr(history, "MAX_STORED", 3000)
    thin = history_of(encoded(*past)[0], 2)
    full = history_of(model.encoding_, 2)
    assert thin.sums.sums[1:].size <= 3000 < full.sums.sums.size
    values = model.encoding_.read(payments[0])
    assert_array_equal(thin.transform(values)[N_PAST:], full.transform(values)[N_PAST:])
    read = values[2][:N_PAST], full.clock(values[0][:N_PAST])
    n_thin, n_full = thin.sums.before(*read)[:, 0], full.sums.before(*read)[:, 0]
    assert (n_thin <= n_full).all()
    assert n_thin.sum() > n_full.sum() / 3


def test_later_rows_are_ranked_by_the_history_and_estimated_honestly(model, payments):
    X, y = payments[0][N_PAST:], payments[1][N_PAST:]
    scores = model.predict_proba(X)[:, 1]
    strangers = model.predict_proba(X.assign(till=X["till"].to_numpy()[::-1]))[:, 1]
    without = average_precision_score(y, strangers)
    assert average_precision_score(y, scores) > without + 0.2
    assert model.estimates_.index.tolist() == ["later", "similar"]
    reached = evaluate(model, X, y).scores.loc["g_mean", "value"]
    assert model.oob_score_ == pytest.approx(reached, abs=0.08)


def test_the_age_of_a_history_is_no_drift_of_the_scores(model, past):
    X = past[0].assign(time=past[0]["time"] + pd.Timedelta(weeks=52))
    assert evaluate(model, X).drift["psi"]["(scores)"] < 0.002
    dearer = X.assign(amount=3 * X["amount"])
    assert evaluate(model, dearer).drift["alarm"]["(scores)"]


def test_reasons_credit_the_terminal_and_the_amount(model, past):
    X, y = past
    leading = model.explain(X[y][-40:]).idxmax(axis=1)
    assert set(leading.value_counts().index[:2]) == {"till", "amount"}


@pytest.fixture(scope="module")
def odd_rows(payments):
    """Rows before, within, just after and long after training; some with gaps."""
    X = payments[0][::23].reset_index(drop=True)
    X.loc[::7, "card"] = -5
    X.loc[::11, "amount"] = np.nan
    X.loc[::13, "time"] = pd.NaT
    X.loc[::17, "time"] += pd.Timedelta(days=3000)
    X.loc[::19, "time"] -= pd.Timedelta(days=3000)
    return X


def test_the_batch_does_not_matter(model, odd_rows):
    together = model.predict_proba(odd_rows)
    assert np.isfinite(together).all()
    assert_allclose(model.predict_proba(odd_rows[::-1])[::-1], together, atol=1e-6)
    alone = [model.predict_proba(odd_rows[i : i + 1])[0] for i in range(40)]
    assert_allclose(alone, together[:40], atol=1e-6)


def test_the_file_and_onnx_give_the_same_scores(model, odd_rows, tmp_path):
    X, wanted = odd_rows, model.predict_proba(odd_rows)
    model.save(tmp_path / "model")
    assert_array_equal(load_model(tmp_path / "model").predict_proba(X), wanted)

    model.to_onnx(tmp_path / "model.onnx")
    feed = {
        "time": (X["time"] - pd.Timestamp(0)).dt.total_seconds().to_numpy(),
        "card": X["card"].astype(str).to_numpy(object),
        "till": X["till"].astype(str).to_numpy(object),
        "amount": X["amount"].to_numpy(),
    }
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    _, found = session.run(None, {name: v[:, None] for name, v in feed.items()})
    assert_allclose(found, wanted, atol=1e-4)


def test_a_damaged_history_is_refused(model):
    step = history_of(model.encoding_, 2)
    for damaged in [
        replace(step, sums=replace(step.sums, keys=step.sums.keys[::-1])),
        replace(step, sums=replace(step.sums, sums=-step.sums.sums)),
        replace(step, rates=replace(step.rates, growth=step.rates.growth[1:])),
        replace(step, typical=step.typical[1:]),
    ]:
        with pytest.raises(ValueError, match="bad "):
            damaged.check(model.schema_)


def test_the_commands_name_the_history_and_the_late_labels(payments, tmp_path, capsys):
    X, y = payments
    table, saved = tmp_path / "payments.csv", tmp_path / "model"
    X.assign(fraud=y & (X.index < N_PAST)).to_csv(table, index=False)
    assert main(["fit", str(table), "--model", str(saved)]) == 0
    out, err = capsys.readouterr()
    assert "History of: card, till" in out
    assert "labels seem not to have arrived" in err
    assert "give that column to --date" in err
    assert main(["evaluate", str(saved), str(table)]) == 0


def test_prototypes_say_that_they_keep_no_history(past):
    guide = UMCCMClassifier(n_estimators=1, sampler=UMCCMSampler(max_iter=1))
    model = UMCCMPrototypeClassifier(estimator=guide, max_iter=1, random_state=0)
    with pytest.warns(UserWarning, match="no history of 'card', 'till'"):
        model.fit(*past)


def test_no_label_of_its_own_tick_reaches_a_row_however_short_its_lag(past):
    X, y = past
    # As categories, both are entities whatever the labels are.
    X = X.astype({"card": "category", "till": "category"})
    encoding, _ = encoded(X, y)
    ticks = history_of(encoding, 1).clock(encoding.read(X)[0])
    is_changed = ticks == ticks[-700]

    def outputs(labels):
        encoding, data = encoded(X, labels)
        columns = [name.endswith("lasting_rate0") for name in encoding.names(list(X))]
        assert sum(columns) == 2
        rng, parts = np.random.default_rng(0), np.resize([TRAINED, 0, 1], len(X))
        hold_out = HoldOut.of(parts, data.validation.scenarios, rng)
        return data.matrix(rng, hold_out)[is_changed][:, columns]

    other = y.copy()
    other[is_changed] = np.roll(y[is_changed], 1) | (X.index[is_changed] % 10 == 0)
    assert_array_equal(outputs(y), outputs(other))


def test_operating_points_for_later_rows_rest_on_the_held_out_rows_history(past):
    X, y = past
    encoding, data = encoded(X, y)
    later, rng = Scenario("later", is_later=True), np.random.default_rng(0)
    held_out = data.matrix(rng, HoldOut.of(np.zeros(len(X), int), [later], rng))
    columns, values = history_columns(encoding.names(list(X))), encoding.read(X)
    assert_array_equal(encoding.encode(values, later)[:, columns], held_out[:, columns])
    assert (encoding.encode(values)[:, columns] != held_out[:, columns]).any()


def test_an_entity_is_not_crossed_since_its_cells_would_hold_later_labels(past):
    X, y = past
    encoding, data = encoded(X.assign(channel=np.resize(["web", "shop"], len(X))), y)
    operands = Operands.of(data.source, encoding.steps)
    assert [each.column for each in operands.categories] == [4]


def test_rows_with_late_labels_get_no_held_out_score_wherever_they_stand(payments):
    X, y = payments
    order = np.random.default_rng(0).permutation(len(y))
    y = y & (X.index < N_PAST + 400)
    model = UMCCMClassifier(n_estimators=4, max_formulas=0, random_state=0)
    with pytest.warns(UserWarning, match="seem not to have arrived"):
        model.fit(X.iloc[order], y[order])
    is_scored = ~np.isnan(model.oob_decision_function_[:, 0])
    assert is_scored[order < N_PAST + 300].all()
    assert not is_scored[order > N_PAST + 500].any()


def test_codes_that_stay_numbers_have_a_history_that_is_saved(payments, tmp_path):
    X, y = payments
    # Higher tills are riskier, so their numbers are more than IDs.
    y = y | (np.random.default_rng(1).random(len(y)) < X["till"] / 600)
    model = UMCCMClassifier(n_estimators=1, random_state=0).fit(X, y)
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert history_of(loaded.encoding_, 2).codes.tag == "number-codes"
    assert_array_equal(loaded.predict_proba(X[-200:]), model.predict_proba(X[-200:]))
