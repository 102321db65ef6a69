"""Find a training column's missing values, and merge spellings of one category.

Two texts are spellings of one category if they have the same `names.key`: the text
without differences of letter case, spacing or padding zeros.
"""

import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umccm.parsing.cells import Texts
from umccm.parsing.names import key, listed, shown
from umccm.parsing.spellings.missing import MISSING

YES_AND_NO = frozenset({"yes", "no", "y", "n", "true", "false"})
_ALWAYS_MISSING = frozenset({"", "?"})  # These are missing even with `exact`.
_ABBREVIATION = r"^[A-Z][A-Z0-9&/_ -]{1,6}$"  # Such as EU, APAC or US-WEST.
_MAX_VARIANTS = 20_000  # A model keeps at most this many variants of one column.
_MAX_NOTED = 3  # A note lists at most this many merged spellings.

# A frame's categories may be numbers or dates, which a file writes with more zeros:
# -1 as -1.0, and a day with the time 00:00:00. `key` handles positive numbers.
_NEEDLESS_ZEROS = re.compile(r"^(-\d+)[.,]0+$|^(\d{4}-\d\d-\d\d)[ T]00:00:00$")
# ASCII words with single spaces and no leading zero: their `key` is their lower case.
_PLAIN_WORDS = r"^[A-Za-z1-9][A-Za-z0-9-]*( [A-Za-z0-9-]+)*$"

Merged = dict[str, str]  # Maps each replaced spelling to its replacement.


def as_categories(
    texts: Texts, missing: Collection[str], exact: bool = False
) -> tuple[Texts, Merged]:
    """Return a training column with one text for each category, and "" for missing.

    `missing` has the user's own markers. With `exact`, no spellings are merged. The
    second result says which were.
    """
    texts = without_missing(texts, missing, exact)
    if exact:
        return texts.joined(), {}
    if not _na_is_an_abbreviation(texts.distinct):
        texts = texts.without({"na"})
    merged_texts, merged = spell_alike(texts)
    # If three or more spellings are all that there is, as with the genotypes AA, Aa
    # and aa, the letter case carries the information.
    if len(merged) > 1 and pc.count_distinct(merged_texts.distinct).as_py() == 1:
        return texts.joined(), {}
    return merged_texts.joined(), merged


def without_missing(texts: Texts, missing: Collection[str], exact: bool) -> Texts:
    """Turn the usual missing-value markers, and the user's own, into nulls."""
    usual = _ALWAYS_MISSING if exact else MISSING
    return texts.without({*usual, *missing})


def _na_is_an_abbreviation(distinct: pa.Array) -> bool:
    """Whether NA is an abbreviation, as for North America beside EU and APAC."""
    if distinct.index("NA").as_py() < 0:
        return False
    others = distinct.filter(pc.not_equal(pc.utf8_lower(distinct), "na"))
    if not len(others):
        return True
    is_abbreviation = np.asarray(pc.match_substring_regex(others, _ABBREVIATION))
    is_answer = np.asarray(pc.is_in(pc.utf8_lower(others), pa.array(YES_AND_NO)))
    return bool(is_abbreviation.mean() > 0.5 and not is_answer.all())


def spell_alike(texts: Texts) -> tuple[Texts, Merged]:
    """Replace the texts that share a `key` by the commonest of them.

    Returns the new texts, and a dict from each replaced spelling to its replacement.
    """
    distinct_texts = pc.fill_null(texts.distinct, "")
    key_codes = keys_of(distinct_texts).dictionary_encode().indices.to_numpy()
    shares_its_key = np.bincount(key_codes)[key_codes] > 1
    # Unicode writes é as one character or as two. NFC normalises it to one.
    may_have_accents = ~np.asarray(pc.string_is_ascii(distinct_texts))
    is_present = np.asarray(texts.distinct.is_valid())
    may_change = (shares_its_key | may_have_accents) & is_present
    if not may_change.any():
        return texts, {}

    originals = distinct_texts.filter(may_change).tolist()
    originals = [unicodedata.normalize("NFC", text) for text in originals]
    n_rows = np.bincount(texts.codes, minlength=len(distinct_texts))[may_change]
    commonest = _commonest(originals, key_codes[may_change].tolist(), n_rows.tolist())
    merged = {
        old: new for old, new in zip(originals, commonest, strict=True) if old != new
    }
    distinct = pc.replace_with_mask(texts.distinct, may_change, pa.array(commonest))
    return Texts(distinct, texts.codes), merged


def _commonest(texts: list[str], keys: list[int], n_rows: list[int]) -> list[str]:
    """Return, for each text, the one with the most rows among those of its key."""
    # Ties go by the alphabet, so that the order of the rows plays no part.
    by_rank = sorted(range(len(texts)), key=lambda i: (-n_rows[i], texts[i]))
    commonest: dict[int, str] = {}
    for i in by_rank:
        commonest.setdefault(keys[i], texts[i])
    return [commonest[key_code] for key_code in keys]


def keys_of(texts: pa.Array) -> pa.Array:
    """Return each text's `key`, without a Python call for the plain ones."""
    needs_python = pc.invert(pc.match_substring_regex(texts, _PLAIN_WORDS))
    irregular_texts = texts.filter(needs_python).tolist()
    keys = [key(_NEEDLESS_ZEROS.sub(r"\1\2", text)) for text in irregular_texts]
    lower = pc.ascii_lower(texts)
    return pc.replace_with_mask(lower, needs_python, pa.array(keys, texts.type))


def variants_of(written: Texts, categories: pa.Array) -> list[str]:
    """Return the texts of a column that are not among the categories made of it."""
    is_category = pc.is_in(written.distinct, categories.cast(written.distinct.type))
    others = written.distinct.filter(pc.invert(is_category))
    return [text for text in others[:_MAX_VARIANTS].to_pylist() if text]


def merged_note(name: str, merged: Merged) -> str:
    """Say which spellings of a column were taken for one."""
    pairs = [f"{shown(rare)} as {shown(usual)}" for rare, usual in merged.items()]
    return f"in {shown(name)}, read {listed(pairs, _MAX_NOTED)}"
