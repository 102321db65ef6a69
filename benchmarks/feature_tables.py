"""The tables that `features.py` times. Each has a `day`, and an `outcome` last."""

import numpy as np
import pandas as pd

from benchmarks import event_tables
from benchmarks.data import generated
from benchmarks.words import random_texts

SMALL, USUAL, TENFOLD = SIZES = 300, 50_000, 500_000  # rows
SLOW_SIZES = {SMALL: SMALL, USUAL: 2000, TENFOLD: 20_000}  # for reasons and workbooks
NOTE_SIZES = {USUAL: 10_000, TENFOLD: 100_000}
WORDS_PER_NOTE = 20


def cases(n_rows):
    """A table as a business keeps it: amounts, counts, categories, a date and gaps."""
    X, y = generated(n_rows, 20, rare=0.05)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X[:, :10].round(3)).add_prefix("x")
    table["visits"] = rng.poisson(3, n_rows)
    table["region"] = pd.cut(X[:, 10], 8, labels=[f"region {c}" for c in "abcdefgh"])
    table["day"] = pd.Timestamp("2024") + pd.to_timedelta(
        rng.integers(700, size=n_rows), "D"
    )
    table.loc[rng.random(n_rows) < 0.05, "x0"] = np.nan
    return table.assign(outcome=np.where(y, "fraud", "ok"))


def payments(n_rows):
    """Events whose cards and terminals get a history."""
    X, y = event_tables.payments(n_rows)
    return X.rename(columns={"time": "day"}).assign(outcome=np.where(y, "fraud", "ok"))


def notes(n_rows):
    """Cases with free text, in which one word is a sign of fraud."""
    table, rng = cases(n_rows)[["x1", "day", "outcome"]], np.random.default_rng(0)
    is_suspect = rng.random(n_rows) < np.where(table["outcome"] == "fraud", 0.6, 0.05)
    texts = random_texts(n_rows, WORDS_PER_NOTE, rng)
    table.insert(0, "note", texts + np.where(is_suspect, " urgent", ""))
    return table


def visits(n_rows):
    """Cases of which each five are one patient's, and so must stay together."""
    table = cases(n_rows).sort_values("outcome", ignore_index=True)
    table.insert(0, "patient", "p" + (table.index // 5).astype(str))
    return table.sample(frac=1, random_state=0, ignore_index=True)
