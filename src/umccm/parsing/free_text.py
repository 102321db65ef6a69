"""Read a column of free text, and split a text into its words, in any script."""

import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from umccm.parsing.cells import name_of
from umccm.parsing.spellings.missing import MAYBE_MISSING, MISSING

MAX_CHARACTERS = 100_000  # A text is truncated to this many characters.
NO_WORDS = " "  # A text that is not missing, and yet says nothing.
MISSING_WORD = ""  # The only word of a missing text, so that it has its own weight.

# pandas reads "NA" and "None" as missing. So do we, or a file would score in two ways.
_MISSING_MARKERS = MISSING | MAYBE_MISSING
# How Unicode's names begin for the letters of scripts that have no spaces. Each such
# letter counts as a word, and pairs of them then stand in for the real words.
_WITHOUT_SPACES = ("CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC")
# In these, combining marks for vowels and tones follow a letter, and must stay with it.
_WITHOUT_SPACES_WITH_COMBINING = ("THAI", "LAO", "KHMER", "MYANMAR")


def free_texts(cells: Iterable[Any], missing: Collection[str]) -> list[str]:
    """Return each cell as a text; "" for a missing-value marker, ours or the user's."""
    markers = _MISSING_MARKERS.union(marker.strip().lower() for marker in missing)
    values = cells.tolist() if isinstance(cells, pd.Series) else cells
    texts = (cell if type(cell) is str else _cell_as_text(cell) for cell in values)
    longest = max(map(len, markers))

    def is_marker(text: str) -> bool:
        return len(text) <= longest and text.lower() in markers

    return ["" if is_marker(text.strip()) else text for text in texts]


def _cell_as_text(cell: Any) -> str:
    return "" if pd.isna(cell) is True else name_of(cell)


class _Replacements(dict[int, str]):
    """For `str.translate`: what takes each character's place, found on first use."""

    def __missing__(self, code_point: int) -> str:
        self[code_point] = _replacement(chr(code_point))
        return self[code_point]


_REPLACEMENTS = _Replacements()


def _replacement(character: str) -> str:
    """Return a character case-folded, with spaces wherever a word begins or ends."""
    category = unicodedata.category(character)
    name = unicodedata.name(character, "")
    is_letter = category.startswith("L")
    if category == "So" or (is_letter and name.startswith(_WITHOUT_SPACES)):
        return f" {character} "  # Emoji are among these "other symbols".
    if is_letter and name.startswith(_WITHOUT_SPACES_WITH_COMBINING):
        return f" {character}"
    # Combining marks, such as Hindi's vowels, belong to a word; \w would split there.
    is_part_of_word = category.startswith(("L", "M", "N"))
    return character.casefold() if is_part_of_word else " "


def words_of(text: str) -> list[str]:
    """Split a text from `free_texts` into its words.

    >>> words_of("Card STOLEN, 2 days ago"), words_of("卡被盗")
    (['card', 'stolen', '2', 'days', 'ago'], ['卡', '被', '盗'])
    """
    return spaced(text).split() if text else [MISSING_WORD]


def spaced(text: str) -> str:
    """Return a text's words with nothing but spaces between them."""
    # Unicode has several ways to write an accent, and letters of two widths.
    normal = unicodedata.normalize("NFKC", text[:MAX_CHARACTERS])
    return normal.translate(_REPLACEMENTS).strip()


def is_unspaced(word: str) -> bool:
    """Whether a word from `words_of` is a letter of a script without spaces."""
    return word[:1].isalpha() and _REPLACEMENTS[ord(word[0])].startswith(" ")
