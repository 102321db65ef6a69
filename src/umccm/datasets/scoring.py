"""Read a table, batch by batch, into the columns that a trained model expects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from umccm.datasets.categories import KnownCategories
from umccm.datasets.names import listed, matches, shown
from umccm.datasets.reading import blaming
from umccm.datasets.source import Options, Source
from umccm.datasets.values import Interpreter


class Expected(NamedTuple):
    """A model's columns."""

    names: Sequence[str] | None  # None for a model that was fitted on an array.
    kinds: Sequence[str]
    categories: Sequence[Sequence[str]]
    habits: Any  # Those of the training file, as found in the model's.


def read_for_scoring(
    path: Path, source: Source, expected: Expected, options: Options
) -> Iterator[tuple[pa.Table, pd.DataFrame]]:
    """Yield each batch of rows as it was written, and as the model takes it."""
    with blaming(path):
        found = _locate(source, expected)
        habits = _trusted(expected.habits, found)
        options = replace(options, missing=[*options.missing, *habits["missing"]])
        interpreter = Interpreter(source, options, habits)
        kinds = dict(zip(found.values(), expected.kinds, strict=True))
        known = {
            name: KnownCategories(categories, options.missing)
            for name, categories in zip(kinds, expected.categories, strict=True)
            if kinds[name] == "category"
        }
        for rows in source.batches:
            columns = interpreter.read(rows, kinds)
            columns |= {name: known[name].read(columns[name]) for name in known}
            X = {wanted: columns[name] for wanted, name in found.items()}
            yield rows.cells, pd.DataFrame(X, copy=False)
    for name, categories in known.items():
        if categories.unknown_rows:
            source.notes.append(
                f"{shown(name)} has categories that the model does not know, such as "
                f"{shown(categories.example)} (rows: {categories.unknown_rows:,})"
            )


def _locate(source: Source, expected: Expected) -> dict[Any, str]:
    """Return the file's column for each of the model's, in the model's order."""
    if expected.names is None:
        if len(source.names) != len(expected.kinds):
            raise ValueError(
                "the model was fitted without column names, so the file must have just "
                f"its {len(expected.kinds)} columns, in order, not {len(source.names)}"
            )
        source.notes.append("the model has no column names, so went by their order")
        return dict(enumerate(source.names))
    wanted = list(expected.names)
    found = matches(wanted, source.names)
    if absent := [shown(name) for name in wanted if name not in found]:
        raise ValueError(
            f"it lacks the model's column {listed(absent)}; "
            f"it has {listed(source.names)}"
        )
    used = set(found.values())
    for name, heading in source.repeated.items():
        if heading in used and name not in used:
            raise ValueError(f"two columns are headed {shown(heading)}; rename one")
    return {name: found[name] for name in wanted}


def _trusted(habits: Any, found: dict[Any, str]) -> dict[str, Any]:
    """Keep what has the right shape, since anyone may have written a model's notes."""

    def part(name: str, kind: type) -> Any:
        value = habits.get(name) if isinstance(habits, dict) else None
        return value if isinstance(value, kind) else kind()

    units = part("units", dict)
    return {
        "conventions": [str(item) for item in part("conventions", list)],
        "missing": [str(item) for item in part("missing", list)],
        "units": {found[name]: str(units[name]) for name in found if name in units},
    }
