"""What the parts of a model have in common, so that they can be saved and loaded."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar, get_args

import numpy as np


class Part:
    """A dataclass of arrays, plain values and other parts.

    The tag and the fields' names are written to the model file, so changing either
    takes a migration. Any constant that gives a stored number its meaning is a field.
    A part's `check` refuses whatever would lead compiled loops out of bounds.
    """

    tag: ClassVar[str]


def parts_by_tag(types: Iterable[Any]) -> dict[str, Any]:
    """Map tags to the `Part` classes among `types` or nested in their fields."""
    found: dict[str, Any] = {}
    for each in types:
        if is_dataclass(each) and hasattr(each, "tag"):
            found |= parts_by_tag(field.type for field in fields(each))
            found[each.tag] = each
        else:  # Such as `list[Member]`, or `Background | None`.
            found |= parts_by_tag(get_args(each))
    return found


def require(condition: Any, what: str) -> None:
    """Refuse a model file unless `condition` holds; `what` names the invalid data."""
    if not condition:
        raise ValueError(f"bad {what}")


def require_array(array: Any, dtype: Any, *shape: int) -> None:
    """Refuse an array of another type or shape."""
    require((array.dtype, array.shape) == (dtype, shape), "type or shape of an array")


def require_positions(positions: Any, size: int) -> int:
    """Refuse anything but positions in a sequence of this size; return their number."""
    require_array(positions, np.intp, len(positions))
    require(((positions >= 0) & (positions < size)).all(), "position")
    return len(positions)
