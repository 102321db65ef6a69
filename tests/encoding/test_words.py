"""The scores of free text, against scikit-learn; and that no label leaks into them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from umccm.core.rows import read_rows
from umccm.encoding import TableEncoder, vocabulary, word_regression
from umccm.encoding.tf_idf import inverse_frequencies, tf_idf
from umccm.encoding.training import encode_for_training
from umccm.encoding.vocabulary import Vocabulary
from umccm.encoding.word_regression import WordRegression
from umccm.parsing.free_text import words_of
from umccm.roles.holding_out import TRAINED, HoldOut

N = 600
Y = np.random.default_rng(0).random(N) < 0.2


@pytest.fixture(scope="module")
def notes(make_notes):
    return make_notes(Y, {True: "stolen"}, share=0.5)


@pytest.fixture(scope="module")
def regression(notes):
    _, counts = Vocabulary.learn(notes)
    X = tf_idf(counts, inverse_frequencies(counts))
    return WordRegression(X, read_rows(N, Y)[0], keys=np.arange(N) // 2)


def test_tf_idf_is_scikit_learns(notes, monkeypatch):
    monkeypatch.setattr(vocabulary, "BATCH_CHARACTERS", 3000)
    theirs = TfidfVectorizer(
        token_pattern=r"\w+", ngram_range=(1, 2), min_df=2, sublinear_tf=True
    ).fit(notes)
    known, counts = Vocabulary.learn(notes)
    terms = [known.spelt(term) for term in range(len(known))]
    assert sorted(terms) == theirs.get_feature_names_out().tolist()
    order, idf = np.argsort(terms), inverse_frequencies(counts)
    new = ["card unheard bank, card bank card", "unheard", *notes[:3]]
    (of_new,) = known.counts_in_batches(new)
    for texts, own in [(notes, counts), (new, of_new)]:
        expected = theirs.transform(texts).toarray()
        assert_allclose(tf_idf(own, idf).toarray()[:, order], expected, atol=1e-6)


def test_batches_are_split_as_single_texts_are():
    texts = ["", "?!", " Card\u2003\x1c lost. ", "卡被盗 😡", "\ud800", "a", "..."]
    known, counts = Vocabulary.learn(texts * 2)
    for text, row in zip(texts, counts.toarray(), strict=False):
        found = [word for word, n in zip(known.words, row, strict=False) if n]
        assert found == sorted(words_of(text))


def test_the_vocabulary_keeps_to_its_limits_whatever_the_order(notes, monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_WORDS", 10)
    monkeypatch.setattr(vocabulary, "MAX_PAIRS", 20)
    texts = [f"always {note}" for note in notes]
    known, backwards = Vocabulary.learn(texts)[0], Vocabulary.learn(texts[::-1])[0]
    assert (len(known.words), len(known.pairs)) == (10, 20)
    assert "always" in known.words
    assert known.words == backwards.words
    assert_array_equal(known.pairs, backwards.pairs)


@pytest.mark.parametrize("most_terms", [10**6, 2000])
def test_scores_rank_new_texts_as_well_as_a_plain_regression(
    regression, most_terms, monkeypatch
):
    monkeypatch.setattr(word_regression, "MAX_FITTED_TERMS", most_terms)
    monkeypatch.setattr(word_regression, "MIN_FITTED_ROWS", 150)
    X, is_new = regression.X, np.arange(N) >= 400
    ours = regression.cross_fitted(is_new, np.random.default_rng(0)).scores[is_new, 0]
    plain = LogisticRegression(C=10).fit(X[~is_new], Y[~is_new])
    theirs = roc_auc_score(Y[is_new], plain.decision_function(X[is_new]))
    assert roc_auc_score(Y[is_new], ours) > theirs - 0.03 > 0.6


def test_no_label_reaches_its_own_score_or_its_groups(regression):
    def scores(y):
        changed = replace(regression, rows=read_rows(N, y)[0])
        return changed.cross_fitted(np.zeros(N, bool), np.random.default_rng(0)).scores

    before, after = scores(Y), scores(Y ^ (np.arange(N) == 6))
    assert_array_equal(before[6:8], after[6:8])
    assert (before != after).mean() > 0.5


def test_no_held_out_label_reaches_any_score(notes):
    is_held_out = np.arange(N) % 4 == 0

    def matrix(y):
        X, rng = pd.DataFrame({"note": notes}), np.random.default_rng(0)
        _, data = encode_for_training(X, read_rows(N, y)[0], None)
        dealt = np.where(is_held_out, 0, TRAINED)
        return data.matrix(rng, HoldOut.of(dealt, data.validation.scenarios, rng))

    assert_array_equal(matrix(Y), matrix(Y & ~is_held_out))
    assert np.ptp(matrix(Y)) > 1


def test_a_long_text_that_was_entered_twice_is_no_evidence(notes):
    y = np.random.default_rng(1).permutation(Y)
    texts = [" and then ".join(pair) for pair in pairwise([*notes, notes[0]])]
    X = pd.DataFrame({"note": texts * 2, "size": np.sqrt(np.arange(2 * N))})
    encoder = TableEncoder().fit(X, np.tile(y, 2))
    assert encoder.get_feature_names_out().tolist() == ["size"]


def test_the_transformer_cross_fits(notes):
    X, encoder = pd.DataFrame({"note": notes}), TableEncoder()
    out_of_fold = roc_auc_score(Y, encoder.fit_transform(X, Y)[:, 0])
    assert 0.65 < out_of_fold < 0.82  # Half of the rare rows have a clue: 0.75.
    assert roc_auc_score(Y, encoder.transform(X)[:, 0]) > 0.9
    assert encoder.get_feature_names_out().tolist() == ["note_words0"]


def test_without_labels_the_transformer_gives_svd_components(notes, regression):
    outputs = TableEncoder().fit_transform(pd.DataFrame({"note": notes}))
    X = regression.X.toarray()
    first = X @ np.linalg.svd(X, full_matrices=False)[2][0]
    assert outputs.shape == (N, 16)
    assert abs(np.corrcoef(first, outputs[:, 0])[0, 1]) > 0.99
