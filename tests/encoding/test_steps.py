"""What holds for every step of the encoding."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from umccm import UMCCMClassifier
from umccm.encoding import TableEncoder
from umccm.encoding.step import SeparableStep
from umccm.encoding.steps import STEPS
from umccm.parsing.values import ColumnBlock, Values


@pytest.fixture(scope="module")
def fitted():
    """A model with most kinds of step, in which teachers do well in some courses."""
    rng, n = np.random.default_rng(0), 12_000
    teacher, course = rng.integers(150, size=n), rng.integers(3, size=n)
    at = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(10**7, size=n), "s")
    at = at.where(np.arange(n) % 8 > 0)  # With so many gaps, there is no history.
    X = pd.DataFrame(
        {
            "teacher": pd.Categorical(teacher),
            "course": course,
            "size": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "side": rng.choice(["left", "right"], n),
            "at": at,
            "due": at + pd.to_timedelta(rng.integers(30, size=n), "D"),
        }
    )
    effects = rng.normal(0, 2, (150, 3))[teacher, course]
    y = rng.random(n) < 1 / (1 + np.exp(3 - effects))
    return UMCCMClassifier(n_estimators=1, random_state=0).fit(X, y), X[:200]


def test_the_table_calls_for_most_kinds_of_step(fitted):
    found = {step.tag for step in fitted[0].encoding_.steps}
    assert {kind.tag for kind in STEPS} - found == {
        "constant",
        "history",
        "trend",
        "words",
    }


def test_a_step_reads_only_its_inputs_and_names_each_output(fitted):
    model, X = fitted
    schema, values = model.schema_, model.encoding_.read(X)
    for step in model.encoding_.steps:
        blocks = []
        for block in values.blocks:
            own = np.intersect1d(block.columns, step.inputs)
            blocks.append(ColumnBlock(own, values.select(own)))
        outputs = step.transform(Values(tuple(blocks)))
        assert_array_equal(outputs, step.transform(values))
        assert (outputs.dtype, outputs.shape) == (np.float32, (len(X), step.width))
        assert len(set(step.names(schema, list(X)))) == step.width
        assert set(step.sources.flat) <= set(step.inputs)


def test_one_output_alone_is_as_it_is_among_the_others(fitted):
    model, X = fitted
    values = model.encoding_.read(X)
    for step in model.encoding_.steps:
        if isinstance(step, SeparableStep):
            each = [
                step.only(np.array([k])).transform(values) for k in range(step.width)
            ]
            assert_array_equal(np.hstack(each), step.transform(values))


def test_both_columns_of_a_pair_get_its_credit(fitted):
    model, X = fitted
    reasons = model.explain(X)
    assert set(reasons.abs().mean().nlargest(2).index) == {"teacher", "course"}
    assert set(model.feature_importances_.argsort()[-2:]) == {0, 1}
    chances = model.predict_proba(X)
    log_odds = np.log(chances[:, 1] / chances[:, 0])
    assert_allclose(reasons.sum(axis=1) + reasons.attrs["base"], log_odds, atol=1e-4)


def test_a_table_is_encoded_alike_in_batches(mixed_frame, monkeypatch):
    X = mixed_frame[0].drop(columns=["identifier", "empty", "constant"])
    at_once = TableEncoder().fit_transform(X)
    monkeypatch.setattr("umccm.core.matrices.BATCH_CELLS", 500)
    assert_array_equal(TableEncoder().fit_transform(X), at_once)
