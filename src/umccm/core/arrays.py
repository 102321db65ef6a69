"""The array types that cross module borders."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bits: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]  # positions, codes or counts
Points: TypeAlias = NDArray[np.float32]  # encoded values; a matrix is (rows, columns)
Block: TypeAlias = NDArray[np.float32]  # (columns, rows): loops run along the rows
Matrix: TypeAlias = Any  # Points, or a SciPy CSR matrix of them
Table: TypeAlias = Any  # whatever the user holds: array, sparse matrix or data frame
