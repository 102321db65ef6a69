"""The categories that a model knows for one column, and the lookup of their codes."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from umccm.core.arrays import Bits, Indices
from umccm.core.parts import Part, require, require_array
from umccm.parsing.cells import Texts, name_of
from umccm.parsing.merging import keys_of
from umccm.parsing.names import shown
from umccm.parsing.spellings.missing import MAYBE_MISSING, MISSING

UNKNOWN = -1  # The code of a value that training saw once, or never.
# With more categories than this, `code_by_value` is left empty, to save time and
# memory.
_MAX_IN_DICT = 20_000
_MAX_SHOWN = 3  # A message lists at most this many categories.
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,14}")  # Short enough for a float to hold.
# A number with a plus sign, or leading or trailing zeros, all of which a float loses.
_PADDED_NUMBER = r"^(\+|-?0\d)[\d.]*$|^-?\d+\.(\d*0)?$"
_NUMBER = re.compile(r"[-+]?\d{1,30}(\.\d*)?")
_BOOLEAN_TWINS = {"true": "1", "false": "0", "1": "true", "0": "false"}
_FRACTION = r"^-?\d+(\.\d+|(\.\d+)?e-\d+)$"
_DURATION = r"^-?\d+ days \+?\d\d:\d\d:\d\d(\.\d+)?$"  # As `name_of` writes one.
# `Categories.as_resolved` names its index of categories `_RESOLVED`, to recognise it
# later. All unknown values become `_UNKNOWN_TEXT`, a Unicode noncharacter.
_RESOLVED, _UNKNOWN_TEXT = "the model's categories", "\uffff"

Hashes = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Categories(Part, Sequence[str]):
    """The sorted values that training saw at least twice; "" is a missing value.

    A category's code is its position. They are stored as Arrow stores texts, so that a
    million of them load at once.
    """

    tag = "categories"
    text: NDArray[np.uint8]  # all of them, end to end, in UTF-8
    bounds: NDArray[np.int64]  # where each starts, and where the last ends
    # The sorted hashes of the values that training saw just once. Such a value has no
    # code, but is not reported as new.
    lone: Hashes
    missing_share: float = 0.0  # the share of training rows with a missing value

    @classmethod
    def of(cls, names: Any, seen_once: Any = ()) -> "Categories":
        """Store sorted names, and remember those that were seen only once."""
        array = pa.array(names, pa.large_string())
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(array) + 1)
        text = np.frombuffer(data, np.uint8, bounds[-1])
        hashes = np.sort(_hashes(pa.array(seen_once, pa.string())))
        return cls(text.copy(), bounds.copy(), hashes)

    @property
    def names(self) -> pa.Array:
        """The categories as an Arrow array, without a copy."""
        no_nulls = None
        buffers = [no_nulls, pa.py_buffer(self.bounds), pa.py_buffer(self.text)]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, code: Any) -> Any:
        found = self.names[code]
        return found.to_pylist() if isinstance(code, slice) else found.as_py()

    def __iter__(self) -> Iterator[str]:
        yield from self.names.to_pylist()

    @property
    def missing_code(self) -> int:
        """The code of a missing value. If "" is known, it sorts first."""
        first_is_empty = len(self) > 0 and self.bounds[1] == 0
        return 0 if first_is_empty else UNKNOWN

    @cached_property
    def code_by_value(self) -> dict[Any, int]:
        """A cache for the fast path: codes by exact text, and by whole number.

        It is incomplete, and empty above `_MAX_IN_DICT` categories. So a miss proves
        nothing: fall back on `find`, which also matches other spellings.
        """
        if len(self) > _MAX_IN_DICT:
            return {}
        codes: dict[Any, int] = {}
        for code, name in enumerate(self):
            codes[name] = code
            # Beside the category 007, the number 7 is ambiguous: see `of_numbers`.
            if _WHOLE_NUMBER.fullmatch(name) and name not in self._padded_codes:
                codes[int(name)] = code
        return codes

    def find(self, texts: pa.Array, missing: Collection[str]) -> tuple[Indices, Bits]:
        """Return each text's code, and whether it is a value that training never saw.

        `missing` has the user's own missing-value markers.
        """
        codes = self._by_name.find(texts)
        is_new = codes == UNKNOWN
        if is_new.any():
            is_new &= ~self.were_seen_once(texts)
        if not is_new.any():
            return codes, is_new
        unmatched = np.flatnonzero(is_new)
        trimmed = Texts(texts.take(unmatched), unmatched).trimmed()
        respelt_codes = self._find_respelt(trimmed.distinct)
        non_missing = trimmed.without({*MISSING, *MAYBE_MISSING, *missing}).distinct
        is_missing = (respelt_codes == UNKNOWN) & np.asarray(non_missing.is_null())
        codes[unmatched] = np.where(is_missing, self.missing_code, respelt_codes)
        is_new[unmatched] = (respelt_codes == UNKNOWN) & ~is_missing
        return codes, is_new

    def were_seen_once(self, texts: pa.Array) -> Bits:
        """Return a mask of the texts that training had in a single row."""
        return _positions_in(self.lone, _hashes(texts)) >= 0

    def _find_respelt(self, trimmed: pa.Array) -> Indices:
        """Match texts despite differences of case, spacing or type, if unambiguous.

        "North " is found by its name, "north" by its key, and 1 as an alias of true.
        """
        # First by name, as "a " is "a" even if training had "a" and "A".
        codes = self._by_name.find(trimmed)
        keys = keys_of(trimmed)
        for index in (self._by_key, self._by_alias):
            codes = np.where(codes == UNKNOWN, index.find(keys), codes)
        return codes

    @cached_property
    def _by_name(self) -> "_Index":
        return _Index(self.names, np.arange(len(self)))

    @cached_property
    def _by_key(self) -> "_Index":
        return _Index(keys_of(self.names), np.arange(len(self)))

    @cached_property
    def _by_alias(self) -> "_Index":
        """The index of names that values get under another dtype, as 1 for True."""
        pattern = f"(?i)^({'|'.join(_BOOLEAN_TWINS)})$|{_FRACTION}|{_DURATION}"
        aliases, codes = [], []
        for code, name in self._matching(pattern):
            for alias in _aliases_of(name):
                aliases.append(alias)
                codes.append(code)
        keys = keys_of(pa.array(aliases, pa.string()))
        return _Index(keys, np.array(codes, np.intp))

    def _matching(self, pattern: str) -> Iterator[tuple[int, str]]:
        """Return the code and the name of each category that a pattern matches."""
        is_match = np.asarray(pc.match_substring_regex(self.names, pattern))
        codes, names = np.flatnonzero(is_match), self.names.filter(is_match)
        return zip(codes.tolist(), names.tolist(), strict=True)

    def codes_of(self, texts: list[str], missing: Collection[str]) -> dict[str, int]:
        """Return the code of each of these texts that has one."""
        codes, _ = self.find(pa.array(texts, pa.string()), missing)
        pairs = zip(texts, codes.tolist(), strict=True)
        return {text: code for text, code in pairs if code != UNKNOWN}

    def of_numbers(self, column: str, texts: pa.Array, codes: Indices) -> Indices:
        """Correct the codes from `find` for values that came as numbers.

        A CSV reader may have turned 01234 into the number 1234, which is therefore
        given that category. If training had both 01234 and 1234, it is an error.
        """
        if not self._padded_codes:
            return codes
        by_name = self._by_name.find(texts).tolist()
        for i, text in enumerate(texts.to_pylist()):
            if text not in self._padded_codes:
                continue
            candidates = sorted({*self._padded_codes[text], by_name[i]} - {UNKNOWN})
            if len(candidates) > 1:
                either = " or ".join(shown(self[k]) for k in candidates[:_MAX_SHOWN])
                raise ValueError(
                    f"column {shown(column)} holds the number {text}, which may be "
                    f"{either} of training; read the column as text"
                )
            codes[i] = candidates[0]
        return codes

    @cached_property
    def _padded_codes(self) -> dict[str, list[int]]:
        """The codes of zero-padded categories, by their unpadded text.

        With the category "01234", `_padded_codes["1234"]` holds its code.
        """
        codes: dict[str, list[int]] = {}
        for code, name in self._matching(_PADDED_NUMBER):
            if _NUMBER.fullmatch(name):
                number = float(name) if "." in name else int(name)
                codes.setdefault(name_of(number), []).append(code)
        return codes

    def as_resolved(self, codes: Indices) -> pd.Categorical:
        """Wrap codes from `find` in a categorical that needs no second lookup."""
        shifted = codes - UNKNOWN  # pandas takes a negative code for a missing value.
        return pd.Categorical.from_codes(shifted, dtype=self._resolved_type)

    @cached_property
    def _resolved_type(self) -> pd.CategoricalDtype:
        names = pd.Index([_UNKNOWN_TEXT, *self], dtype=object, name=_RESOLVED)
        return pd.CategoricalDtype(names)

    def check(self) -> None:
        require_array(self.text, np.uint8, len(self.text))
        require_array(self.bounds, np.int64, max(1, len(self.bounds)))
        require_array(self.lone, np.int64, len(self.lone))
        names = self.names
        names.validate(full=True)
        in_order = pc.all(pc.less(names[:-1], names[1:]), min_count=0).as_py()
        require(in_order and self.bounds[0] == 0, "categories")
        require(0 <= self.missing_share <= 1, "categories")


def learn_categories(texts: Texts) -> tuple[Categories, Indices]:
    """Return the categories of a column from `Texts.joined`, and each row's code."""
    n_rows = np.bincount(texts.codes, minlength=len(texts.distinct))
    repeated = np.flatnonzero(n_rows > 1)
    in_order = repeated[pc.sort_indices(texts.distinct.take(repeated)).to_numpy()]
    codes = np.full(len(texts.distinct), UNKNOWN, np.intp)
    codes[in_order] = np.arange(len(in_order))
    names = texts.distinct.take(in_order).cast(pa.large_string())
    known = Categories.of(names, seen_once=texts.distinct.filter(n_rows == 1))
    is_missing = np.asarray(pc.equal(texts.distinct, ""))
    missing_share = float(n_rows[is_missing].sum() / len(texts.codes))
    return replace(known, missing_share=missing_share), codes[texts.codes]


def categorical(texts: Texts) -> pd.Categorical:
    """Return texts as pandas' categories; an empty one is missing."""
    names = [name or None for name in texts.distinct.to_pylist()]
    return pd.Categorical(pd.array(names, dtype="object")).take(texts.codes)


def resolved_codes(column: pd.Series) -> Indices | None:
    """Return the codes in a column from `Categories.as_resolved`; else None."""
    categories = getattr(column.dtype, "categories", None)
    if categories is None or categories.name != _RESOLVED:
        return None
    return np.asarray(column.array.codes, np.intp) + UNKNOWN


def _aliases_of(name: str) -> set[str]:
    """Return what a boolean, a fraction or a duration is called under another type."""
    if name.lower() in _BOOLEAN_TWINS:
        return {_BOOLEAN_TWINS[name.lower()]}
    with suppress(ValueError, OverflowError), np.errstate(over="ignore"):
        if "days" in name.lower():  # A file has a duration as its seconds.
            return {name_of(pd.Timedelta(name).total_seconds())}
        # The float32 that prints as 0.1 is 0.10000000149011612 as a float64.
        as_float32 = np.float32(name)
        float_names = {name_of(as_float32), name_of(float(as_float32))}
        if name in float_names:
            return float_names - {name}
    return set()


class _Index:
    """A lookup from texts to codes, by hash. A duplicated text gives `UNKNOWN`."""

    def __init__(self, texts: pa.Array, codes: Indices) -> None:
        self._hashes, first, counts = np.unique(
            _hashes(texts), return_index=True, return_counts=True
        )
        self._codes = np.where(counts == 1, codes[first], UNKNOWN)

    def find(self, texts: pa.Array) -> Indices:
        codes = np.full(len(texts), UNKNOWN, np.intp)
        if len(self._hashes):
            positions = _positions_in(self._hashes, _hashes(texts))
            is_found = positions >= 0
            codes[is_found] = self._codes[positions[is_found]]
        return codes


def _hashes(texts: pa.Array) -> Hashes:
    """Hash texts alike on every machine, as model files hold such hashes."""
    # It is SipHash of the UTF-8 bytes, with pandas' fixed key.
    objects = texts.to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(objects, categorize=False)).view(np.int64)


def _positions_in(sorted_hashes: Hashes, queries: Hashes) -> Indices:
    """Return the position of each query among the sorted hashes, or -1."""
    if not len(sorted_hashes):
        return np.full(len(queries), -1, np.intp)
    positions = sorted_hashes.searchsorted(queries).clip(max=len(sorted_hashes) - 1)
    return np.where(sorted_hashes[positions] == queries, positions, -1)
