"""Read a column of free text, and split a text into its words, in any script."""

import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from umccm.parsing.cells import name_of
from umccm.parsing.spellings.missing import MAYBE_MISSING, MISSING

MAX_CHARACTERS = 100_000  # The rest of a longer text is not read.
NO_WORDS = " "  # A text that is not missing, and yet says nothing.
MISSING_WORD = ""  # The only word of a missing text, so that it has its own weight.

# pandas reads "NA" and "None" as missing. So do we, or a file would score in two ways.
_MARKS = MISSING | MAYBE_MISSING
# How Unicode's names begin for the letters of scripts that have no spaces. Each such
# letter counts as a word, and pairs of them then stand in for the real words.
_WITHOUT_SPACES = ("CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC")
# In these, marks for vowels and tones follow a letter, and must stay with it.
_WITHOUT_SPACES_BUT_MARKED = ("THAI", "LAO", "KHMER", "MYANMAR")


def free_texts(cells: Iterable[Any], missing: Collection[str]) -> list[str]:
    """Return each cell as a text; "" if it is missing, by our marks or the user's."""
    marks = _MARKS.union(mark.strip().lower() for mark in missing)
    listed = cells.tolist() if isinstance(cells, pd.Series) else cells
    texts = (cell if type(cell) is str else _spelt(cell) for cell in listed)
    longest = max(map(len, marks))

    def is_mark(text: str) -> bool:
        return len(text) <= longest and text.lower() in marks

    return ["" if is_mark(text.strip()) else text for text in texts]


def _spelt(cell: Any) -> str:
    return "" if pd.isna(cell) is True else name_of(cell)


class _Replacements(dict[int, str]):
    """For `str.translate`: what takes each character's place, found on first use."""

    def __missing__(self, code: int) -> str:
        self[code] = _replacement(chr(code))
        return self[code]


_REPLACEMENTS = _Replacements()


def _replacement(character: str) -> str:
    """Spell a character so that spaces part the words, and letter case is gone."""
    category = unicodedata.category(character)
    name = unicodedata.name(character, "")
    is_letter = category.startswith("L")
    if category == "So" or (is_letter and name.startswith(_WITHOUT_SPACES)):
        return f" {character} "  # Emoji are among these "other symbols".
    if is_letter and name.startswith(_WITHOUT_SPACES_BUT_MARKED):
        return f" {character}"
    # Marks belong to a word, as the vowels of Hindi do. A regex's \w would split there.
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
