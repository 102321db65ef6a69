"""Which texts of a training column are missing, and which are one category."""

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
_ALWAYS_MISSING = frozenset({"", "?"})  # Even among texts that count as they are spelt.
_CODE = r"^[A-Z][A-Z0-9&/_ -]{1,6}$"  # Such as EU, APAC or US-WEST.
_MOST_VARIANTS = 20_000  # That a model keeps of one column.
_MOST_NOTED = 3  # Merged spellings that a note lists.

# A frame's categories may be numbers or dates, which a file writes with more zeros:
# -1 as -1.0, and a day with the time 00:00:00. `key` sees to numbers above zero.
_NEEDLESS_ZEROS = re.compile(r"^(-\d+)[.,]0+$|^(\d{4}-\d\d-\d\d)[ T]00:00:00$")
# ASCII words with single spaces and no leading zero: their `key` is their lower case.
_PLAIN_WORDS = r"^[A-Za-z1-9][A-Za-z0-9-]*( [A-Za-z0-9-]+)*$"

Merged = dict[str, str]  # For each spelling that gave way, the one that took its place.


def as_categories(
    texts: Texts, missing: Collection[str], exact: bool = False
) -> tuple[Texts, Merged]:
    """Return a training column with one text for each category, and "" for missing.

    `missing` has the user's own marks. With `exact`, texts count as they are spelt.
    """
    texts = without_missing(texts, missing, exact)
    if exact:
        return texts.joined(), {}
    if not _na_is_a_code(texts.distinct):
        texts = texts.without({"na"})
    alike, merged = spell_alike(texts)
    # If three or more spellings are all that there is, as with the genotypes AA, Aa
    # and aa, the spelling is what the column says.
    if len(merged) > 1 and pc.count_distinct(alike.distinct).as_py() == 1:
        return texts.joined(), {}
    return alike.joined(), merged


def without_missing(texts: Texts, missing: Collection[str], exact: bool) -> Texts:
    """Turn the usual marks for a missing value, and the user's own, into nulls."""
    usual = _ALWAYS_MISSING if exact else MISSING
    return texts.without({*usual, *missing})


def _na_is_a_code(distinct: pa.Array) -> bool:
    """Whether NA stands among codes, as North America does beside EU and APAC."""
    if distinct.index("NA").as_py() < 0:
        return False
    others = distinct.filter(pc.not_equal(pc.utf8_lower(distinct), "na"))
    if not len(others):
        return True
    is_code = np.asarray(pc.match_substring_regex(others, _CODE))
    is_answer = np.asarray(pc.is_in(pc.utf8_lower(others), pa.array(YES_AND_NO)))
    return bool(is_code.mean() > 0.5 and not is_answer.all())


def spell_alike(texts: Texts) -> tuple[Texts, Merged]:
    """Give the texts that share a `key` their commonest spelling."""
    filled = pc.fill_null(texts.distinct, "")
    key_codes = keys_of(filled).dictionary_encode().indices.to_numpy()
    shares_its_key = np.bincount(key_codes)[key_codes] > 1
    # Unicode has two ways to write an accent, and we keep to the composed one.
    may_have_accents = ~np.asarray(pc.string_is_ascii(filled))
    is_filled = np.asarray(texts.distinct.is_valid())
    may_change = (shares_its_key | may_have_accents) & is_filled
    if not may_change.any():
        return texts, {}

    written = filled.filter(may_change).tolist()
    written = [unicodedata.normalize("NFC", text) for text in written]
    n_rows = np.bincount(texts.codes, minlength=len(filled))[may_change]
    usual = _commonest(written, key_codes[may_change].tolist(), n_rows.tolist())
    merged = {old: new for old, new in zip(written, usual, strict=True) if old != new}
    distinct = pc.replace_with_mask(texts.distinct, may_change, pa.array(usual))
    return Texts(distinct, texts.codes), merged


def _commonest(texts: list[str], keys: list[int], n_rows: list[int]) -> list[str]:
    """Return, for each text, the one with the most rows among those of its key."""
    # Ties go by the alphabet, so that the order of the rows plays no part.
    by_rank = sorted(range(len(texts)), key=lambda i: (-n_rows[i], texts[i]))
    commonest: dict[int, str] = {}
    for i in by_rank:
        commonest.setdefault(keys[i], texts[i])
    return [commonest[own] for own in keys]


def keys_of(texts: pa.Array) -> pa.Array:
    """Return each text's `key`, without a Python call for the plain ones."""
    is_odd = pc.invert(pc.match_substring_regex(texts, _PLAIN_WORDS))
    odd = texts.filter(is_odd).tolist()
    keys = [key(_NEEDLESS_ZEROS.sub(r"\1\2", text)) for text in odd]
    lower = pc.ascii_lower(texts)
    return pc.replace_with_mask(lower, is_odd, pa.array(keys, texts.type))


def variants_of(written: Texts, categories: pa.Array) -> list[str]:
    """Return the texts of a column that are not among the categories made of it."""
    is_category = pc.is_in(written.distinct, categories.cast(written.distinct.type))
    others = written.distinct.filter(pc.invert(is_category))
    return [text for text in others[:_MOST_VARIANTS].to_pylist() if text]


def merged_note(name: str, merged: Merged) -> str:
    """Say which spellings of a column were taken for one."""
    pairs = [f"{shown(rare)} as {shown(usual)}" for rare, usual in merged.items()]
    return f"in {shown(name)}, read {listed(pairs, _MOST_NOTED)}"
