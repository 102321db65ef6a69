"""The words that speak most for and against a class, and whether to trust them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats
from umccm.core.messages import advised
from umccm.encoding.table import Encoding
from umccm.encoding.tf_idf import shares_of_texts
from umccm.encoding.words import Words
from umccm.parsing.names import shown
from umccm.parsing.schema import Schema

# Words lead if they outweigh any other column, and have this share of the importances.
# It is under a half, as columns that tell the same story share the credit for it.
LEADING_SHARE = 1 / 3
N_QUOTED = 5  # A note quotes up to this many words.
# A term is shown only above this share of its column's largest weight. Beside one
# telling word, the terms that chance favoured stay below it.
MIN_RELATIVE_WEIGHT = 0.1


def top_words(encoding: Encoding, k: int, n_classes: int, n: int) -> pd.DataFrame:
    """Return, for each column, up to `n` terms for class `k` and as many against it."""
    records = []
    for step in encoding.steps:
        if isinstance(step, Words):
            weights = _weights_for(step, k, n_classes) * _spreads(step)
            descending = np.argsort(-weights, kind="stable")
            least = MIN_RELATIVE_WEIGHT * np.abs(weights).max()
            speak_for = descending[weights[descending] > least][:n]
            speak_against = descending[weights[descending] < -least][-n:]
            title = encoding.schema.titles[step.column]
            records += [
                (title, step.vocabulary.spelt(term), float(weights[term]))
                for term in [*speak_for, *speak_against]
            ]
    table = pd.DataFrame(records, columns=["column", "word", "weight"])
    return table.astype({"weight": float})


def _weights_for(step: Words, k: int, n_classes: int) -> Floats:
    if k in step.classes:
        return np.asarray(step.weights[:, step.classes.tolist().index(k)])
    if n_classes == 2:  # What speaks for one class speaks against the other.
        return np.asarray(-step.weights[:, 0])
    return np.zeros(len(step.vocabulary))


def _spreads(step: Words) -> Floats:
    """Return the standard deviation, over the training texts, of having each term.

    Weights are standardised by it. A pair of words from a handful of texts may get a
    large weight by chance, but it moves few scores.
    """
    shares = shares_of_texts(step.idf)
    return np.asarray(np.sqrt(shares * (1 - shares)))


def leading_text(schema: Schema, importances: Floats) -> int | None:
    """Return the most important column of words, if words lead the model."""
    text_importances = importances[schema.worded]
    best_other_importance = np.delete(importances, schema.worded).max(initial=0)
    if text_importances.sum() <= max(LEADING_SHARE, best_other_importance):
        return None
    return int(schema.worded[text_importances.argmax()])


def leak_question(schema: Schema, column: int, examples: Sequence[str]) -> str:
    """Ask whether a text leaks the label. Only the user can know."""
    such_as = f", such as {', '.join(map(shown, examples))}" if examples else ""
    cause = (
        f"the skill comes mainly from the words in {shown(schema.titles[column])}"
        f"{such_as}. Does that text exist before the outcome?"
    )
    if schema.from_file:
        return advised(cause, "if not, leave it out with ignore=")
    return advised(cause, 'in column_kinds, call it "words" if so, or else "ignored"')


def leak_questions(
    encoding: Encoding,
    importances: Floats,
    k: int,
    n_classes: int,
    column_kinds: Mapping[Any, str] | None,
) -> list[str]:
    """Return `leak_question` if a text leads, and `column_kinds` does not name it."""
    schema = encoding.schema
    column = leading_text(schema, importances)
    if column is None or {column, schema.titles[column]} & set(column_kinds or ()):
        return []
    words = top_words(encoding, k, n_classes, N_QUOTED)
    is_wanted = (words["column"] == schema.titles[column]) & (words["weight"] > 0)
    return [leak_question(schema, column, words["word"][is_wanted].tolist())]
