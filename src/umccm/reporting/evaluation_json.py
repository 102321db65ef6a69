"""An evaluation as JSON, for a pipeline. docs/reference/cli.md lists its keys."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from umccm.core.output import replacing
from umccm.reporting.results import Evaluation

_FACTS = (
    *("alarm", "verdict", "headline", "advice", "worse", "findings", "notes"),
    *("label", "cut", "n_rows", "flag_rate"),
)


def write_json(result: Evaluation, path: Path) -> None:
    """Write the evaluation. What is unknown is null."""
    document = {name: getattr(result, name) for name in _FACTS}
    for name in ("scores", "expected", "drift"):
        table = getattr(result, name)
        document[name] = None if table is None else _by_name(table)
    document["by_group"] = _records(result.by_group, "value")
    document["over_time"] = _records(result.over_time, "time")
    document["cuts"] = _records(result.cuts)
    importances = result.importances
    document["importances"] = None if importances is None else importances.to_dict()
    text = json.dumps(_plain(document), indent=2, allow_nan=False)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", "utf-8")


def _by_name(table: pd.DataFrame) -> dict[str, Any]:
    return dict(zip(table.index, table.to_dict("records"), strict=True))


def _records(table: pd.DataFrame | None, index: str = "") -> list[Any] | None:
    """Return a table's rows, with the index under this key if one is given."""
    if table is None:
        return None
    if index:
        table = table.reset_index(names=index)
    return list(table.to_dict("records"))


def _plain(value: Any) -> Any:
    """Convert a value to JSON's types, which lack NaN, infinity and dates."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, np.generic):
        value = value.item()
    if pd.isna(value) is True:
        return None
    if isinstance(value, str | int) or (type(value) is float and np.isfinite(value)):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
