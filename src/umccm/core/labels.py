"""Check what is given for each row: its label, its weight and its group."""

from typing import Any

import numpy as np
import pandas as pd

from umccm.core.arrays import Bits, Floats, Indices

# A target with more distinct values is refused, as a likely quantity or ID.
MAX_CLASSES = 1000


def read_labels(y: Any, n_rows: int | None, name: str = "y") -> tuple[Any, Indices]:
    """Return the sorted classes, and each row's position among them."""
    is_sparse = hasattr(y, "toarray")
    if not is_sparse:
        y = _as_array(y)
    if is_sparse or y.ndim > 1:
        raise ValueError(
            f"{name} has shape {y.shape}, a multi-label or multi-output target; "
            "give one class label for each row"
        )
    codes, distinct = _factorize(name, y, n_rows)
    kind = pd.api.types.infer_dtype(distinct)
    if kind in ("mixed", "mixed-integer"):
        types = sorted({type(label).__name__ for label in distinct})
        raise ValueError(
            f"Unknown label type: {name} holds {types}; use text or integers"
        )
    if y.dtype != object:  # The classes keep the labels' type, which pandas may change.
        distinct = np.array(distinct.tolist(), y.dtype)
    elif kind != "string":  # Numbers or booleans that were held as objects get theirs.
        distinct = np.array(distinct.tolist())
    if distinct.dtype.kind == "f" and not _are_whole(distinct):
        raise ValueError(
            f"Unknown label type: {name} is continuous, as a regression target or a "
            "probability is; give class labels"
        )
    order = distinct.argsort()
    rank_of_code = order.argsort()
    return distinct[order], rank_of_code[codes]


def _are_whole(numbers: Floats) -> bool:
    return bool((np.isfinite(numbers) & (numbers == numbers.round())).all())


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Return each row's weight; 1 if none are given."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, float)
    _check_length("sample_weight", weights, n_rows)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must hold finite numbers, none below zero")
    if not weights.any():
        raise ValueError("every sample_weight is zero; some rows must count")
    return weights


def read_groups(
    groups: Any, n_rows: int, weighted_rows: Indices | slice, sort: bool = False
) -> Indices:
    """Return a group number for each of `weighted_rows`, the rows of weight above 0.

    Groups are numbered in order of appearance, or with `sort` in sorted order.
    """
    groups = _as_array(groups)
    _check_length("groups", groups, n_rows)
    codes, distinct = _factorize("groups", groups[weighted_rows], None)
    if not sort:
        return codes
    rank_of_code, _ = pd.factorize(distinct, sort=True)
    return np.asarray(rank_of_code[codes])


def rare_mask(labels: Any) -> Bits:
    """Return whether each class number is another than the commonest."""
    return np.asarray(labels != np.bincount(labels).argmax())


def rarest(counts: Any) -> int:
    """Return the position of the class with the fewest rows; among equals, the last."""
    # So of two balanced classes it is the second, which is the positive one by
    # convention.
    return len(counts) - 1 - int(np.argmin(counts[::-1]))


def _as_array(values: Any) -> Any:
    """Return the values as an array that pandas can hash. One column becomes flat."""
    array = np.asarray(values)
    # From a list that mixes text and NaN, NumPy would make the text "nan".
    is_text_list = isinstance(values, list | tuple) and array.dtype.kind == "U"
    is_string_dtype = array.dtype.kind == "T"  # NumPy 2's text of any length
    if is_text_list or is_string_dtype:
        array = np.array(values, object)
    if array.shape[1:] == (1,):
        array = array.ravel()
    native_byte_order = array.dtype.newbyteorder("=")
    return array.astype(native_byte_order, copy=False)


def _check_length(name: str, values: Any, n_rows: int | None) -> None:
    """Refuse all but a flat array of `n_rows` values; for None, of one or more."""
    expected = n_rows or max(1, values.size)
    if values.shape != (expected,):
        rows = f"each of the {n_rows} rows" if n_rows else "each row"
        raise ValueError(f"{name} has shape {values.shape}; give one value for {rows}")


def _factorize(name: str, values: Any, n_rows: int | None) -> tuple[Indices, Any]:
    """Number the values by hashing, which unlike sorting is quick on text too.

    Returns each value's code, and the distinct values. A missing value is refused.
    """
    _check_length(name, values, n_rows)
    codes, distinct = pd.factorize(values)
    if codes.min() < 0:
        raise ValueError(
            f"{name} has {(codes < 0).sum()} missing (NaN) values, the first at "
            f"position {codes.argmin()}; drop those rows or fill them in"
        )
    return codes, distinct
