"""Format 1, of release 0.1: rewrite its document as one of format 2."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from umccm.parsing.categories import Categories
from umccm.parsing.schema import Schema
from umccm.parsing.settings import ReadSettings

# Format 1: each part's tag today, and its arrays' types in the order of their bytes.
_NEARBY = {"columns": "<i8", "scale": "<f4", "vectors": "<f4"}
_NODES = {"features": "<u4", "thresholds": "<f4", "children": "<u4", "values": "<f4"}
_GAUSSIANS = {"whiteners": "<f4", "shifts": "<f4", "biases": "<f4"}
_STACK = dict.fromkeys(["weights", "intercepts", "slopes", "frequencies"], "<f8")
_PARTS: dict[str, tuple[str, dict[str, str]]] = {
    "Encoding": ("encoding", {"knots": "<f8", "levels": "<f8", "has_gaps": "|b1"}),
    "Scaling": ("scaling", {"peaks": "<f8"}),
    "Committee": ("committee", {"balanced_costs": "<f8"}),
    "Member": ("member", {"columns": "<i8"}),
    "Stack": ("stack", _STACK),
    "Trees": ("trees", {"roots": "<u4", "outputs": "<u4", **_NODES}),
    "Forest": ("forest", {"mixtures": "<f4"}),
    "Linear": ("linear", {"weights": "<f4", "biases": "<f4"}),
    "Neighbours": ("neighbours", _NEARBY),
    "Machine": ("gaussian-kernel", _NEARBY),
    "Discriminant": ("discriminant", {"columns": "<i8", **_GAUSSIANS}),
}
# The values that were constants in format 1, and are stored fields since.
_CONSTANTS = {
    "encoding": {"indicator": math.sqrt(2)},
    "scaling": {"height": 2.0},
    "stack": {"bend": 2.0},
    "forest": {"floor": 1e-9},
    "neighbours": {"offset": 0.02},
}
_READING_RULES = {"conventions": list, "missing": list, "units": dict}


def as_format_2(document: dict[str, Any]) -> dict[str, Any]:
    """Tag the parts, place the arrays, and take the reading rules out of the notes."""
    offset = 0  # in the arrays' bytes

    def migrated(record: Any) -> Any:
        """Rewrite a part and those within it. An array was only its shape."""
        nonlocal offset
        if isinstance(record, list) and record and isinstance(record[0], dict):
            return [migrated(each) for each in record]
        if not isinstance(record, dict):
            return record
        tag, arrays = _PARTS[record["part"]]
        new_record: dict[str, Any] = {"part": tag, **_CONSTANTS.get(tag, {})}
        for name, dtype in arrays.items():
            new_record[name] = {"dtype": dtype, "shape": record[name], "offset": offset}
            offset += math.prod(map(int, record[name])) * np.dtype(dtype).itemsize
        for name, value in record.items():
            if name not in new_record:
                new_record[name] = migrated(value)
        return new_record

    # In this order, as each array's offset follows from those before it.
    encoding = migrated(document["encoding"])
    committee = migrated(document["committee"])
    facts = document["facts"] | {"operating_point": None}
    for member in committee["members"]:
        member["learners"] = [
            _learner(each, len(facts["classes"])) for each in member["learners"]
        ]
    encoding["schema"] = _schema(encoding, facts)
    if encoding["part"] == "encoding":  # The other kind, for sparse input, is complete.
        _complete_encoding(encoding)
    reference = None
    return {"facts": facts, "parts": [encoding, committee, reference]}


def _learner(learner: dict[str, Any], n_classes: int) -> dict[str, Any]:
    if learner["part"] == "trees":  # Bare trees were boosting.
        return {"part": "boosting", "trees": learner}
    if learner["part"] == "discriminant":  # It had one Gaussian a class.
        return learner | {"owners": list(range(n_classes))}
    return learner


def _complete_encoding(encoding: dict[str, Any]) -> None:
    """Give it format 2's names, and say that it has neither dates' parts nor rates."""
    for name in [name for name in encoding if "gaps" in name]:
        encoding[name.replace("gaps", "missing")] = encoding.pop(name)
    # Every category had an indicator, and a column without any had one that was always
    # 0.
    sizes = [max(1, len(known)) for known in encoding["schema"].known]
    encoding["indicated"] = [list(range(size)) for size in sizes]
    encoding["dates"] = SimpleNamespace(replaced=[], columns=[], parts=[])
    encoding["rates"] = []


def _schema(encoding: dict[str, Any], facts: dict[str, Any]) -> Schema:
    """Move an encoding's columns into a schema. Its dates were instants, in UTC."""
    kinds = encoding.pop("kinds", ["number"] * len(facts["feature_importances"]))
    kinds = ["number" if kind == "numeral" else kind for kind in kinds]
    known = encoding.pop("categories", [[]] * len(kinds))
    names = facts["feature_names"] or []
    columns = list(zip(names or map(str, range(len(kinds))), kinds, known, strict=True))
    settings = ReadSettings(
        **_reading_rules(facts["notes"]),
        zones={name: "UTC" for name, kind, _ in columns if kind == "date"},
        # Nothing tells which numbers came as durations.
        durations=[name for name, kind, _ in columns if kind == "number"],
    )
    categories = [
        Categories.of(names_of_column)
        for _, kind, names_of_column in columns
        if kind == "category"
    ]
    return Schema(kinds, names, categories, settings=settings)


def _reading_rules(notes: dict[str, Any]) -> dict[str, Any]:
    """Pop the three rules that `umccm fit` wrote; fewer would be a user's notes."""
    if not all(isinstance(notes.get(k), kind) for k, kind in _READING_RULES.items()):
        return {}
    return {name: notes.pop(name) for name in _READING_RULES}
