"""Type aliases for the arrays that modules pass to each other."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bits: TypeAlias = NDArray[np.bool_]  # a boolean mask
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]  # positions, codes or counts
# Any array of float32. A matrix of encoded values is (rows, columns).
Points: TypeAlias = NDArray[np.float32]
# A transposed matrix, (columns, rows), so that loops over rows read contiguous memory.
Block: TypeAlias = NDArray[np.float32]
Matrix: TypeAlias = Any  # Points, a SciPy CSR matrix of them, or `matrices.Widened`
Table: TypeAlias = Any  # whatever the user holds: array, sparse matrix or data frame
