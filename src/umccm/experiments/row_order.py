"""Know encoded rows by their content: to shuffle them, and to find them again.

Nearest neighbours break ties by position, and some samplers return their rows class by
class. An order that follows from the rows' content and a seed favours no method: the
same rows reach the learner in the same order, whoever picked them.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from umccm.core.arrays import Indices
from umccm.core.matrices import blocks

Hashes = NDArray[np.uint64]


def row_hashes(X: Any, codes: Indices, seed: int) -> Hashes:
    """Hash each row with its class number, alike whether `X` is dense or sparse."""
    X = X.tocsr() if sparse.issparse(X) else np.asarray(X)
    rng = np.random.default_rng(seed)
    factors = rng.integers(2**64, size=X.shape[1] + 2, dtype=np.uint64) | np.uint64(1)
    sums = codes.astype(np.uint64) * factors[-1] + factors[-2]
    for run in blocks(X.shape[0]):
        part = X[run]
        if sparse.issparse(part):
            cells = _bits(part.data), part.indices, part.indptr
            sums[run] += sparse.csr_array(cells, part.shape) @ factors[:-2]
        else:
            sums[run] += _bits(part) @ factors[:-2]
    hashes: Hashes = pd.util.hash_array(sums)
    return hashes


def _bits(values: Any) -> Hashes:
    plain = np.asarray(values, np.float32) + np.float32(0)  # −0 becomes 0.
    bits = plain.view(np.uint32).astype(np.uint64)
    return bits ^ (bits >> np.uint64(23))  # Round numbers differ in high bits only.


def find_rows(wanted: Hashes, among: Hashes) -> Indices:
    """Return the positions of the wanted rows that are there, each copy once."""

    def numbered(hashes: Hashes) -> Any:
        copy = pd.Series(hashes).groupby(hashes).cumcount()
        return pd.MultiIndex.from_arrays([hashes, copy])

    return np.flatnonzero(numbered(among).isin(numbered(wanted)))
