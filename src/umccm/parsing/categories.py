"""Categories and labels: which texts are missing, and which mean the same."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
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
from umccm.parsing.names import key, listed, shown
from umccm.parsing.spellings.missing import MAYBE_MISSING, MISSING

UNKNOWN = -1
MOST_VARIANTS = 20_000  # of a column
_MOST_IN_DICT = 20_000  # More categories are only ever looked up in arrays.
# A frame's categories may be numbers or dates, which a file spells in its own way.
_IDLE_ZEROS = re.compile(r"^(-\d+)[.,]0+$|^(\d{4}-\d\d-\d\d)[ T]00:00:00$")
_OWN_KEY = r"^[A-Za-z1-9][A-Za-z0-9-]*( [A-Za-z0-9-]+)*$"  # but for its letter case
_PADDED_NUMBER = r"^(\+|-?0\d)[\d.]*$|^-?\d+\.(\d*0)?$"

# In a column from `Categories.as_resolved`: the name of its index of categories, and
# the category of all unknown values, which Unicode keeps out of real text.
_RESOLVED, _UNKNOWN_TEXT = "the model's categories", "\uffff"

Hashes = NDArray[np.int64]


def as_categories(
    texts: Texts, missing: Collection[str], exact: bool = False
) -> tuple[Texts, dict[str, str]]:
    """Return a training column, and the spellings that gave way to a commoner one."""
    marks = {"", "?"} if exact else MISSING
    texts = texts.without({*marks, *missing})
    # NA is missing, but not among codes such as EU and US. None is mostly an answer.
    lengths, capitals = pc.utf8_length(texts.distinct), pc.utf8_is_upper(texts.distinct)
    if not exact and not pc.all(pc.and_(pc.equal(lengths, 2), capitals)).as_py():
        texts = texts.without({"na"})
    alike, merged = spell_alike(texts, exact)
    if len(merged) > 1 and pc.count_distinct(alike.distinct).as_py() == 1:
        alike, merged = texts, {}  # Such as AA, Aa and aa.
    return alike.joined(), merged


def spell_alike(texts: Texts, exact: bool) -> tuple[Texts, dict[str, str]]:
    """Give each distinct text the commonest spelling of what it says."""
    if exact:
        return texts, {}
    filled = pc.fill_null(texts.distinct, "")
    keys = _keys(filled).dictionary_encode().indices.to_numpy()
    doubtful = (np.bincount(keys)[keys] > 1) | ~np.asarray(pc.string_is_ascii(filled))
    doubtful &= np.asarray(texts.distinct.is_valid())
    if not doubtful.any():
        return texts, {}
    counts = np.bincount(texts.codes, minlength=len(keys))[doubtful].tolist()
    written = [
        unicodedata.normalize("NFC", t) for t in filled.filter(doubtful).tolist()
    ]
    usual: dict[int, str] = {}
    own_keys = keys[doubtful].tolist()
    for i in sorted(range(len(written)), key=lambda i: (-counts[i], written[i])):
        usual.setdefault(own_keys[i], written[i])
    names = [usual[own] for own in own_keys]
    merged = {
        text: name for text, name in zip(written, names, strict=True) if text != name
    }
    distinct = pc.replace_with_mask(texts.distinct, doubtful, pa.array(names))
    return Texts(distinct, texts.codes), merged


def variants_of(written: Texts, read: Any) -> list[str]:
    """Return the texts of a column that are not spelt as they were read."""
    read = pa.array(read).cast(written.distinct.type)
    others = written.distinct.filter(pc.invert(pc.is_in(written.distinct, read)))
    return [text for text in others[:MOST_VARIANTS].to_pylist() if text]


def merged_note(name: str, merged: dict[str, str]) -> str:
    """Say which spellings of a column were taken for one."""
    pairs = [f"{shown(rare)} as {shown(usual)}" for rare, usual in merged.items()]
    return f"in {shown(name)}, read {listed(pairs, 3)}"


def categorical(texts: Texts) -> pd.Categorical:
    """Return texts as pandas' categories; an empty one is missing."""
    names = [name or None for name in texts.distinct.to_pylist()]
    return pd.Categorical(pd.array(names, dtype="object")).take(texts.codes)


def _keys(texts: pa.Array) -> pa.Array:
    """Return each text's `key`, without a Python call for the plain ones."""
    odd = pc.invert(pc.match_substring_regex(texts, _OWN_KEY))
    keys = [key(_IDLE_ZEROS.sub(r"\1\2", text)) for text in texts.filter(odd).tolist()]
    return pc.replace_with_mask(pc.ascii_lower(texts), odd, pa.array(keys, texts.type))


def _hashes(texts: pa.Array) -> Hashes:
    # SipHash, with pandas' fixed key. It hashes the UTF-8 bytes.
    objects = texts.to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(objects, categorize=False)).view(np.int64)


class _Index:
    """Finds texts by their hashes. One that is there twice is not found."""

    def __init__(self, texts: pa.Array) -> None:
        found = np.unique(_hashes(texts), return_index=True, return_counts=True)
        self._hashes, self._codes = found[0], np.where(found[2] > 1, UNKNOWN, found[1])

    def find(self, texts: pa.Array) -> Indices:
        places = _places(self._hashes, _hashes(texts))
        codes = np.full(len(texts), UNKNOWN, np.intp)
        codes[places >= 0] = self._codes[places[places >= 0]]
        return codes


def _places(rising: Hashes, wanted: Hashes) -> Indices:
    if not len(rising):
        return np.full(len(wanted), UNKNOWN, np.intp)
    places = rising.searchsorted(wanted).clip(max=len(rising) - 1)
    return np.where(rising[places] == wanted, places, UNKNOWN)


@dataclass(frozen=True, eq=False)
class Categories(Part, Sequence[str]):
    """The sorted values that training saw at least twice; "" is a missing value."""

    tag = "categories"
    text: NDArray[np.uint8]  # all of them, end to end, in UTF-8
    bounds: NDArray[np.int64]  # where each starts, and where the last ends
    lone: Hashes  # of the values seen once, rising

    @classmethod
    def of(cls, names: Any, lone: Any = ()) -> "Categories":
        """Store sorted names, and remember those that were seen only once."""
        array = pa.array(names, pa.large_string())
        bounds = np.frombuffer(array.buffers()[1], np.int64, len(array) + 1)
        text = np.frombuffer(array.buffers()[2], np.uint8, bounds[-1])
        hashes = np.sort(_hashes(pa.array(lone, pa.string())))
        return cls(text.copy(), bounds.copy(), hashes)

    @property
    def names(self) -> pa.Array:
        """All of them, without a copy."""
        buffers = [None, pa.py_buffer(self.bounds), pa.py_buffer(self.text)]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, place: Any) -> Any:
        found = self.names[place]
        return found.to_pylist() if isinstance(place, slice) else found.as_py()

    def __iter__(self) -> Iterator[str]:
        yield from self.names.to_pylist()

    @cached_property
    def code_by_value(self) -> dict[Any, int]:
        """Codes by text and by whole number, for a few rows; `find` knows more."""
        names = list(self) if len(self) <= _MOST_IN_DICT else []
        codes: dict[Any, int] = {name: code for code, name in enumerate(names)}
        whole = [n for n in names if re.fullmatch(r"0|[1-9][0-9]{0,14}", n)]
        return codes | {int(n): codes[n] for n in whole if n not in self._padded}

    @cached_property
    def _exact(self) -> _Index:
        return _Index(self.names)

    @cached_property
    def _loose(self) -> _Index:
        return _Index(_keys(self.names))

    @cached_property
    def _padded(self) -> dict[str, list[int]]:
        """The codes of texts such as 01234 and 250.10, by the number in each."""
        is_padded = np.asarray(pc.match_substring_regex(self.names, _PADDED_NUMBER))
        texts, codes = self.names.filter(is_padded).tolist(), is_padded.nonzero()[0]
        found: dict[str, list[int]] = {}
        for text, code in zip(texts, codes.tolist(), strict=True):
            if re.fullmatch(r"[-+]?\d{1,30}(\.\d*)?", text):
                number = float(text) if "." in text else int(text)
                found.setdefault(name_of(number), []).append(code)
        return found

    def find(self, texts: pa.Array, missing: Collection[str]) -> tuple[Indices, Bits]:
        """Return each text's code, by any certain spelling, and whether it is new."""
        codes = self._exact.find(texts)
        is_new = (codes < 0) & (_places(self.lone, _hashes(texts)) < 0)
        if not is_new.any():
            return codes, is_new
        rest = Texts(texts.filter(is_new), codes).trimmed()
        found = self._exact.find(rest.distinct)  # A frame may have had "a" and "a ".
        found = np.where(found < 0, self._loose.find(_keys(rest.distinct)), found)
        marks = {*MISSING, *MAYBE_MISSING, *missing}
        is_missing = (found < 0) & np.asarray(rest.without(marks).distinct.is_null())
        found[is_missing] = self.missing_code
        codes[is_new] = found
        is_new[is_new] = (found < 0) & ~is_missing
        return codes, is_new

    def as_resolved(self, codes: Indices) -> pd.Categorical:
        """Return codes from `find` as a column in which they need no finding again."""
        shifted = codes - UNKNOWN  # pandas takes a negative code for a missing value.
        return pd.Categorical.from_codes(shifted, dtype=self._resolved_type)

    @cached_property
    def _resolved_type(self) -> pd.CategoricalDtype:
        names = pd.Index([_UNKNOWN_TEXT, *self], dtype=object, name=_RESOLVED)
        return pd.CategoricalDtype(names)

    def codes_of(self, texts: list[str], missing: Collection[str]) -> dict[str, int]:
        """Return the code of each of these texts that has one."""
        codes = self.find(pa.array(texts, pa.string()), missing)[0].tolist()
        return {text: k for text, k in zip(texts, codes, strict=True) if k != UNKNOWN}

    @property
    def missing_code(self) -> int:
        """The code of a missing value."""
        return 0 if len(self) and not self.bounds[1] else UNKNOWN

    def of_numbers(self, column: str, texts: pa.Array, codes: Indices) -> Indices:
        """Mend the codes of values that came as numbers, and so lost idle zeros."""
        if not self._padded:
            return codes
        exact = self._exact.find(texts).tolist()
        for i, text in enumerate(texts.to_pylist()):
            if padded := self._padded.get(text):
                if len(meant := sorted({*padded, exact[i]} - {UNKNOWN})) > 1:
                    either = " or ".join(shown(self[k]) for k in meant[:3])
                    raise ValueError(
                        f"column {shown(column)} holds the number {text}, which may be "
                        f"{either} of training; read the column as text"
                    )
                codes[i] = padded[0]
        return codes

    def check(self) -> None:
        require_array(self.text, np.uint8, len(self.text))
        require_array(self.bounds, np.int64, max(1, len(self.bounds)))
        require_array(self.lone, np.int64, len(self.lone))
        (names := self.names).validate(full=True)
        in_order = pc.all(pc.less(names[:-1], names[1:]), min_count=0).as_py()
        require(in_order and self.bounds[0] == 0, "categories")


def resolved_codes(column: pd.Series) -> Indices | None:
    """Return the codes in a column from `Categories.as_resolved`; else None."""
    categories = getattr(column.dtype, "categories", None)
    if categories is None or categories.name != _RESOLVED:
        return None
    return np.asarray(column.array.codes, np.intp) + UNKNOWN


def learn_categories(texts: Texts) -> tuple[Categories, Indices]:
    """Return the categories of a `joined` column, and each row's code."""
    counts = np.bincount(texts.codes, minlength=len(texts.distinct))
    common = texts.distinct.filter(counts > 1)
    order = pc.sort_indices(common).to_numpy()
    codes = np.full(len(counts), UNKNOWN, np.intp)
    codes[np.flatnonzero(counts > 1)[order]] = np.arange(len(order))
    names, lone = common.take(order), texts.distinct.filter(counts == 1)
    return Categories.of(names.cast(pa.large_string()), lone), codes[texts.codes]
