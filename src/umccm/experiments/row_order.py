"""Hash encoded rows by their content, to shuffle them and to find them again.

Nearest neighbours break ties by position, and some samplers return their rows class by
class. An order that follows from the rows' content and a seed favours no method: the
same rows reach the learner in the same order, whoever picked them.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from umccm.core.arrays import Indices
from umccm.core.hashing import Hashes, hash_rows


def row_hashes(X: Any, labels: Indices, seed: int) -> Hashes:
    """Hash each row with its class number, alike whether `X` is dense or sparse."""
    # A sampler may give its float32 rows back as float64.
    X = X if sparse.issparse(X) else np.asarray(X)
    X = X.astype(np.float32, copy=False)
    # Without a constant column, a row of zeros would get one hash under every seed.
    constant = np.ones_like(labels)
    return hash_rows([X, np.column_stack([constant, labels])], seed)


def find_rows(wanted: Hashes, among: Hashes) -> Indices:
    """Return the positions in `among` of the rows that also occur in `wanted`.

    Duplicates are matched one to one: of a row that is in `among` three times and in
    `wanted` twice, the first two positions are returned.
    """
    return np.flatnonzero(_with_occurrences(among).isin(_with_occurrences(wanted)))


def _with_occurrences(hashes: Hashes) -> pd.MultiIndex:
    """Pair each hash with the number of times that it came before."""
    occurrences = pd.Series(hashes).groupby(hashes).cumcount()
    return pd.MultiIndex.from_arrays([hashes, occurrences])
