"""Match the names of columns, sheets, classes and categories as a person would."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Sequence

# Spreadsheets drop the zeros of 007, and programs write 7 as 7.0.
_PADDED_NUMBER = re.compile(r"0*(\d+?)(?:[.,]0+)?")
# Longer texts are not matched to that pattern, which is slow on many zeros.
_LONGEST_NUMBER = 39
_LONGEST_SHOWN = 60  # A message quotes at most this many characters of the user's text.
_LONGEST_LISTED = 3 * _LONGEST_SHOWN  # An item of a list may quote two such texts.


def key(text: str) -> str:
    """Normalise a text for matching: ignore case, spacing and padding zeros.

    >>> key(" South  East.") == key("south_east"), key("007") == key("7.0")
    (True, True)
    """
    plain = unicodedata.normalize("NFKC", text).casefold().replace("_", " ")
    plain = " ".join(plain.split()).removesuffix(".")
    if len(plain) <= _LONGEST_NUMBER and (number := _PADDED_NUMBER.fullmatch(plain)):
        return number[1]
    return plain or text  # "." and "_" would otherwise be the same as no text.


def words(name: str) -> list[str]:
    """Split a column's name into words.

    >>> words("CustomerID"), words("row #")
    (['customer', 'id'], ['row', '#'])
    """
    composed = unicodedata.normalize("NFC", name)  # An accent stays in its word.
    split_at_capitals = re.sub("(?<=[a-z])(?=[A-Z])", " ", composed)
    return re.findall(r"[^\W_]+|#", split_at_capitals.casefold())


def matches(wanted: Collection[str], names: Sequence[str]) -> dict[str, str]:
    """Pair each wanted name with the one name that means it, where there is one.

    Equal names pair first, and then ever looser matches among those that are left.
    """
    pairs = {name: name for name in set(wanted) & set(names)}
    for normalise in (key, _key_without_gaps):
        if pairs.keys() >= set(wanted):
            break
        unpaired: dict[str, list[str]] = {}
        for name in set(names) - set(pairs.values()):
            unpaired.setdefault(normalise(name), []).append(name)
        for name in wanted:
            if name not in pairs and len(unpaired.get(normalise(name), ())) == 1:
                (pairs[name],) = unpaired.pop(normalise(name))
    return pairs


def _key_without_gaps(name: str) -> str:
    return re.sub(r"[\s-]", "", key(name))


def find(wanted: str, names: Sequence[str], what: str = "column") -> str:
    """Return the name that the user means, or say what there is to choose from."""
    if found := matches([wanted], names):
        return found[wanted]
    close = difflib.get_close_matches(wanted, names, n=1)
    hint = f"did you mean {shown(close[0])}?" if close else f"found {listed(names)}"
    raise ValueError(f"there is no {what} {shown(wanted)}; {hint}")


def spaced(name: str) -> str:
    """Return a name's words joined by spaces, as patterns for names match them."""
    return " ".join(words(name))


def several(names: str | Sequence[str]) -> list[str]:
    """Wrap a single string in a list; return any other sequence as a list of text."""
    return [names] if isinstance(names, str) else list(map(str, names))


def shown(text: str) -> str:
    """Quote a text from a file for a message, cut short if it is long."""
    if len(text) > _LONGEST_SHOWN:
        text = text[: _LONGEST_SHOWN - len("...")] + "..."
    return repr(text)


def listed(items: Sequence[object], most: int = 10) -> str:
    """Join the first few items for a message.

    >>> listed(range(5), most=2)
    '0, 1 and 3 more'
    """
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(str(item)[:_LONGEST_LISTED] for item in items[:most]) + rest
