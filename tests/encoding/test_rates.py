from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from umccm import UMCCMClassifier, load_model
from umccm.core.rows import read_rows
from umccm.encoding import TableEncoder
from umccm.encoding.target_encoding import RatedColumn

RNG = np.random.default_rng(0)
CODES, LABELS = RNG.integers(-1, 40, 600), RNG.choice(3, 600, p=[0.2, 0.7, 0.1])
IS_HELD_OUT = np.arange(600) % 4 == 0


def cross_fitted(labels, keys):
    rows = replace(read_rows(600, LABELS)[0], labels=labels)
    column = RatedColumn(CODES, 40, rows)
    return column.cross_fitted(keys, IS_HELD_OUT, np.random.default_rng(0))


@pytest.mark.parametrize("weights", [np.ones(600), RNG.uniform(0.2, 3, 600)])
def test_a_rate_is_the_log_of_smoothed_rows_found_over_rows_expected(weights):
    table = RatedColumn(CODES, 40, read_rows(600, LABELS, weights)[0]).table()
    worth = weights * weights.sum() / (weights**2).sum()
    found = pd.crosstab(CODES, LABELS, worth, aggfunc="sum").fillna(0)
    priors = (found.sum() + 0.5) / (worth.sum() + 1)
    expected = np.outer(found.sum(axis=1), priors)
    rates = 4 * np.log((found + 2) / (expected + 2))
    assert_allclose(table[:40, :2], rates.loc[0:, [0, 2]], atol=1e-5)
    assert_allclose(table[:40, 2], np.log1p(np.bincount(CODES + 1)[1:]) / 4, atol=1e-5)
    assert not table[40].any()


def test_no_held_out_label_reaches_a_training_rows_rate():
    keys, others = np.arange(600), np.where(IS_HELD_OUT, LABELS[::-1], LABELS)
    before, after = (cross_fitted(y, keys)[~IS_HELD_OUT] for y in (LABELS, others))
    assert_array_equal(before, after)


@pytest.mark.parametrize("n_categories", [40, 300])
def test_a_held_out_row_gets_the_rates_that_a_new_one_would(n_categories):
    values, keys = RNG.integers(n_categories, size=600), np.arange(600) % 120

    def column(some):
        counts = np.bincount(values[some], minlength=n_categories)
        codes = np.where(counts > 1, np.arange(n_categories), -1)
        rows = read_rows(some.sum(), LABELS[some])[0]
        return codes[values], RatedColumn(codes[values[some]], n_categories, rows)

    found = column(keys >= 0)[1].cross_fitted(keys, IS_HELD_OUT, RNG)
    for key in (0, 4, 116):
        codes, without = column(keys != key)
        expected = without.table()[codes[keys == key]]
        assert_allclose(found[keys == key], expected, atol=1e-5)


def test_no_label_reaches_the_rates_of_its_own_group():
    keys = np.arange(600) // 10
    before, after = (
        cross_fitted(y, keys) for y in (LABELS, np.where(keys == 7, 0, LABELS))
    )
    own = (keys == 7) & ~IS_HELD_OUT
    assert_array_equal(before[own], after[own])
    assert (before != after).any()


def test_the_encoder_gives_rates_only_with_class_labels():
    X = pd.DataFrame({"town": pd.Categorical(np.where(CODES > 30, 99, CODES))})
    rated = TableEncoder().fit(X, LABELS == 2).get_feature_names_out()
    assert rated.tolist() == ["town=99", "town_rate0", "town_frequency"]
    for y in (None, RNG.normal(size=600)):
        assert TableEncoder().fit_transform(X, y).shape == (600, 33)


@pytest.mark.parametrize("form", [pd.Series, list])
def test_rows_without_a_label_get_the_rates_of_the_others(form):
    X = pd.DataFrame({"town": pd.Categorical(CODES), "x": RNG.normal(size=600)})
    y = np.where(IS_HELD_OUT, None, np.where(LABELS == 2, "bad", "good"))
    found, alone = TableEncoder().fit_transform(X, form(y)), TableEncoder()
    expected = alone.fit_transform(X[~IS_HELD_OUT], y[~IS_HELD_OUT])
    assert "town_rate0" in alone.get_feature_names_out()
    assert_array_equal(found[~IS_HELD_OUT], expected)
    assert_array_equal(found[IS_HELD_OUT], alone.transform(X[IS_HELD_OUT]))


def test_what_the_encoder_gives_to_train_on_says_nothing_of_noise():
    X = pd.DataFrame({"code": pd.Categorical(RNG.integers(1000, size=4000))})
    y, encoder = RNG.random(4000) < 0.2, TableEncoder()
    assert abs(np.corrcoef(encoder.fit_transform(X, y)[:, -2], y)[0, 1]) < 0.06
    assert np.corrcoef(encoder.transform(X)[:, -2], y)[0, 1] > 0.4


def test_categories_with_many_rare_rows_each_keep_their_indicators():
    X = pd.DataFrame({"town": pd.Categorical(np.arange(6000) % 20)})
    names = TableEncoder().fit(X, RNG.random(6000) < 0.3).get_feature_names_out()
    assert names.tolist() == sorted(f"town={k}" for k in range(20))


@pytest.mark.parametrize("interacts", [False, True])
def test_rates_are_split_by_a_column_only_if_they_depend_on_it(tmp_path, interacts):
    rng, n = np.random.default_rng(0), 24_000
    teacher, course = rng.integers(300, size=n), rng.integers(3, size=n)
    X = pd.DataFrame({"teacher": pd.Categorical(teacher), "course": course})
    X["x"] = rng.normal(size=n)
    effects = rng.normal(0, 1.5, (300, 3))[teacher, course * interacts]
    chances = 1 / (1 + np.exp(3 - effects - course / 3))
    y = rng.random(n) < chances
    model = UMCCMClassifier(random_state=0).fit(X[:20_000], y[:20_000])
    assert model.formulas_["formula"].tolist() == ["teacher by course"] * interacts
    model.save(tmp_path / "m")
    found = load_model(tmp_path / "m").predict_proba(X[20_000:])[:, 1]
    assert np.corrcoef(found, chances[20_000:])[0, 1] > 0.8


def test_weights_that_follow_the_class_leave_noise_at_chance():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": pd.Categorical(rng.integers(400, size=1200))})
    y = rng.random(1200) < 0.15
    model = UMCCMClassifier(random_state=0).fit(X, y, np.where(y, 6, 1))
    assert model.oob_score_ < 0.58


def test_one_groups_luck_is_no_evidence_for_a_cross():
    rng, group = np.random.default_rng(0), np.arange(800).repeat(15)
    teacher, course = rng.integers(200, size=800), rng.integers(4, size=800)
    X = pd.DataFrame({"teacher": pd.Categorical(teacher), "course": course}).iloc[group]
    y = (rng.random(800) < 0.2)[group]
    model = UMCCMClassifier(n_estimators=2, random_state=0)
    assert model.fit(X, y, groups=group).formulas_.empty
