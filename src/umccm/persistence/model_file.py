"""Save a fitted classifier and load it again.

docs/reference/model-file.md has the format. Reading runs no code from the file, and
checks every shape and index that compiled loops rely on.
"""

import json
import os
import zipfile
import zlib
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from umccm.committee.defaults import LEARNERS
from umccm.committee.monotone_stack import MonotoneStack
from umccm.committee.out_of_fold import estimates_table
from umccm.committee.predictor import Committee
from umccm.core.arrays import Floats
from umccm.core.parts import parts_by_tag, require
from umccm.decisions.costs import cost_of_each
from umccm.decisions.operating_points import read_request
from umccm.decisions.reference import Reference
from umccm.encoding.inventions import as_listed, check_listed, formulas_table
from umccm.encoding.steps import INVENTED_STEPS, STEPS, STEPS_FOR_SPARSE_INPUT
from umccm.encoding.table import Encoding
from umccm.nearest.predictor import Prototypes
from umccm.parsing.schema import Schema
from umccm.persistence import archive, migrations

FORMAT, VERSION = "umccm-model", 3
# The parameters that are plain values, and so are saved as they are.
_PLAIN_PARAMETERS = (
    *("n_estimators", "n_prototypes", "n_columns", "max_iter", "max_evaluations"),
    *("n_subpopulations", "subpopulation_size", "population_size", "max_time"),
    "max_formulas",
)
# Text, and NumPy's booleans, integers and floats.
_LABEL_TYPES = {"str", "object"} | {np.dtype(code).name for code in "?bhiqBHIQefd"}
# What zipfile, json and the parts' checks raise on bytes that are not a model.
_DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, OSError, RuntimeError),
    *(TypeError, ValueError, zipfile.BadZipFile, zlib.error),
)


def save(model: Any, notes: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write the file atomically."""
    labels, costs = model.classes_, model.costs
    dtype = "str" if labels.dtype.kind == "U" else labels.dtype.name
    if dtype not in _LABEL_TYPES or not isinstance(labels.tolist()[0], str | Real):
        raise ValueError(
            f"labels such as {labels[0]!r} cannot be saved; fit on text or integers"
        )
    seed, names = model.random_state, getattr(model, "feature_names_in_", None)
    facts = {
        "classes": labels.tolist(),
        "class_dtype": dtype,
        "costs": costs if isinstance(costs, str) else model.costs_.tolist(),
        "operating_point": _operating_point(model),
        "random_state": int(seed) if isinstance(seed, Integral) else None,
        "feature_names": None if names is None else names.tolist(),
        "parameters": _plain_parameters(model),
        "column_kinds": _column_kinds(model),
        "notes": notes,
    }
    json.dumps(facts)  # These are JSON as they stand, and hold no parts or arrays.
    if hasattr(model, "committee_"):
        facts |= _committee_facts(model)
        parts = [model.encoding_, model.committee_, model.reference_]
    else:
        parts = [model.predictor_, model.reference_]
    document = {"format": FORMAT, "version": VERSION, "facts": facts, "parts": parts}
    archive.write(document, path)


def _plain_parameters(model: Any) -> dict[str, Any]:
    given = model.get_params(deep=False)
    # `item` turns NumPy's numbers into Python's, and leaves texts and None as they are.
    return {n: np.array(given[n]).item() for n in _PLAIN_PARAMETERS if n in given}


def _column_kinds(model: Any) -> list[list[Any]] | None:
    """Return the kinds that the user declared."""
    declared = model.column_kinds
    if declared is None:  # Prototypes take them from the classifier that guides them.
        declared = getattr(model.estimator, "column_kinds", None)
    return None if declared is None else _as_pairs(declared, str)


def _as_pairs(by_column: Any, plain: type) -> list[list[Any]]:
    """Return a parameter's items in plain values: JSON's keys are only text."""
    return [
        [int(column) if isinstance(column, Integral) else str(column), plain(value)]
        for column, value in by_column.items()
    ]


def _committee_facts(model: Any) -> dict[str, Any]:
    return {
        "feature_importances": model.feature_importances_.tolist(),
        "formulas": as_listed(model.formulas_, model.schema_),
        "monotone": _as_pairs(model.monotone or {}, int),
        "estimates": {  # JSON has no NaN.
            name: [None if np.isnan(score) else score for score in scores]
            for name, *scores in model.estimates_.itertuples()
        },
    }


def _operating_point(model: Any) -> dict[str, Any] | None:
    """Return the parameter in plain values."""
    request = read_request(model.operating_point, model.costs, model.classes_)
    if request is None:
        return None
    _ = model.cut_  # One that is out of reach is refused now, not when scoring.
    labels = model.classes_.tolist()
    point: dict[str, Any] = {request.measure: request.value}
    if request.label is not None:  # The user's own may be of a NumPy type.
        point["label"] = labels[labels.index(request.label)]
    return point


def load(path: str | os.PathLike[str], of_committee: Any, of_prototypes: Any) -> Any:
    """Read a file into a new estimator of one of these two classes."""
    with Path(path).open("rb") as file:
        try:
            facts, parts = _read(file)
            if isinstance(parts[0], Prototypes):
                return _restore_prototypes(of_prototypes(), facts, *parts)
            return _restore_committee(of_committee(), facts, *parts)
        except archive.UnreadableError as error:
            raise ValueError(f"cannot load {path}: {error}") from None
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is not a umccm model, or is truncated or damaged ({error}); "
                "restore it from a copy, or fit and save it again"
            ) from error


def _read(file: Any) -> tuple[dict[str, Any], list[Any]]:
    with zipfile.ZipFile(file) as zipped:
        document = json.loads(archive.unpacked(zipped, "model.json"))
        require(document["format"] == FORMAT and document["version"] >= 1, "format")
        if document["version"] > VERSION:
            raise archive.UnreadableError(
                f"it has format version {document['version']}, and this release reads "
                f"up to {VERSION}; upgrade umccm"
            )
        data = archive.unpacked(zipped, "arrays.bin")
    outermost = [Encoding, Committee, MonotoneStack, Prototypes, Reference]
    steps = [*STEPS, *STEPS_FOR_SPARSE_INPUT, *INVENTED_STEPS]
    by_tag = parts_by_tag([*outermost, *steps, *LEARNERS])
    return migrations.todays_parts(document, data, by_tag)


def _restore_committee(
    model: Any,
    facts: Any,
    encoding: Encoding,
    committee: Committee,
    reference: Reference | None,
) -> Any:
    Encoding.check(encoding)
    Committee.check(committee, encoding.width)
    _restore_shared(model, facts, encoding.schema, committee.balanced_costs, reference)
    model.encoding_, model.committee_ = encoding, committee
    shares = np.array(facts["feature_importances"], float)
    require(shares.shape == (model.n_features_in_,), "importances")
    require(shares.min() >= 0, "importances")
    model.feature_importances_ = shares
    check_listed(facts["formulas"], encoding.schema)
    model.formulas_ = formulas_table(facts["formulas"], encoding.schema)
    model.monotone = dict(facts["monotone"]) or None  # `fit` checks it.
    model.estimates_ = estimates_table(facts["estimates"])
    model.oob_score_ = float(model.estimates_["g_mean"].min())
    return model


def _restore_prototypes(
    model: Any, facts: Any, prototypes: Prototypes, reference: Reference
) -> Any:
    prototypes.check()
    require(reference is not None, "reference")
    _restore_shared(
        model, facts, prototypes.schema, prototypes.balanced_costs, reference
    )
    model.predictor_ = prototypes
    return model


def _restore_shared(
    model: Any,
    facts: Any,
    schema: Schema,
    balanced_costs: Floats,
    reference: Reference | None,
) -> None:
    if reference is not None:
        Reference.check(reference, schema, len(balanced_costs))
    require(facts["class_dtype"] in _LABEL_TYPES, "labels")
    classes, costs = np.array(facts["classes"], facts["class_dtype"]), facts["costs"]
    require(classes.shape == balanced_costs.shape, "labels")
    require(sorted(set(facts["classes"])) == classes.tolist(), "labels")
    if not isinstance(costs, str):
        costs = dict(zip(classes.tolist(), costs, strict=True))
    # These two raise an error if the saved costs or operating point make no sense.
    cost_of_each(costs, classes, balanced_costs)
    read_request(facts["operating_point"], costs, classes)
    model.operating_point, model.reference_ = facts["operating_point"], reference
    model.set_params(costs=costs, random_state=facts["random_state"])
    _restore_parameters(model, facts)
    model.classes_, model.notes_ = classes, dict(facts["notes"])
    model.n_features_in_ = len(schema.kinds)
    if (names := facts["feature_names"]) is not None:
        require(names == schema.names and names, "column names")
        model.feature_names_in_ = np.array(names, object)


def _restore_parameters(model: Any, facts: Any) -> None:
    """Set the parameters that only a refit needs. `fit` checks their values."""
    parameters = facts["parameters"]
    require(set(parameters) <= set(_PLAIN_PARAMETERS), "parameters")
    for value in parameters.values():
        require(value in ("auto", None) or value >= 0, "parameters")
    declared = facts["column_kinds"]
    column_kinds = None if declared is None else dict(declared)
    model.set_params(**parameters, column_kinds=column_kinds)
