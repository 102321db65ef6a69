"""Know encoded rows by their content: to shuffle them, and to find them again.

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


def row_hashes(X: Any, codes: Indices, seed: int) -> Hashes:
    """Hash each row with its class number, alike whether `X` is dense or sparse."""
    # A sampler may give its float32 rows back as float64.
    X = X if sparse.issparse(X) else np.asarray(X)
    X = X.astype(np.float32, copy=False)
    # Without a constant column, a row of zeros would have one place under every seed.
    constant = np.ones_like(codes)
    return hash_rows([X, np.column_stack([constant, codes])], seed)


def find_rows(wanted: Hashes, among: Hashes) -> Indices:
    """Return the positions of the wanted rows that are there.

    If a row is there three times and wanted twice, its first two copies are found.
    """
    return np.flatnonzero(_with_copy_numbers(among).isin(_with_copy_numbers(wanted)))


def _with_copy_numbers(hashes: Hashes) -> pd.MultiIndex:
    """Pair each hash with the number of times that it came before."""
    copy_numbers = pd.Series(hashes).groupby(hashes).cumcount()
    return pd.MultiIndex.from_arrays([hashes, copy_numbers])
