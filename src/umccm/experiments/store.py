"""Saved results: a file for each finished fold, and `run.json` to tie them together."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from umccm.core.output import replacing
from umccm.experiments import migrations
from umccm.experiments.scoring import FoldResult
from umccm.reporting.tables import to_csv

FORMAT = 2
_WRITTEN = ("run.json", "scores.csv", "report.html", "tables", "figures")


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Make the folder ready and hold it, unless it has other files or is in use."""
    taken = [name for name in _WRITTEN if (folder / name).exists()]
    if taken and not (folder / "saved-folds").is_dir():
        raise FileExistsError(
            f"{folder} holds {taken[0]}, but no saved comparison; choose another folder"
        )
    (folder / "saved-folds").mkdir(parents=True, exist_ok=True)
    # SQLite's lock holds on every system, among threads too, and ends with a crash.
    with closing(sqlite3.connect(folder / ".lock", timeout=0)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise FileExistsError(
                f"another comparison is writing to {folder} ({error}); wait for it, or "
                "choose another folder"
            ) from None
        yield


def save_fold(folder: Path, key: str, fold: FoldResult) -> None:
    """Write the result, whole or not at all."""
    record = {"format": FORMAT, "scores": fold.scores, "history": fold.history}
    arrays: dict[str, Any] = {"record": json.dumps(record).encode(), **fold.arrays}
    if fold.kept is not None:
        arrays["kept"] = fold.kept
    with replacing(folder / "saved-folds" / f"{key}.npz") as path:
        np.savez(path, **arrays)


def load_fold(folder: Path, key: str) -> FoldResult | None:
    """Read a fold's result; None if it is missing or damaged."""
    path = folder / "saved-folds" / f"{key}.npz"
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        record = json.loads(arrays.pop("record").item())
    except (FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError):
        return None
    _check_format(record, path)
    kept = arrays.pop("kept", None)
    return FoldResult(record["scores"], arrays, record["history"], kept=kept)


def save_run(folder: Path, run: dict[str, Any], scores: Any) -> None:
    """Write the description of the run, and its scores."""
    with replacing(folder / "run.json") as path:
        path.write_text(json.dumps({"format": FORMAT, **run}, indent=1), "utf-8")
    with replacing(folder / "scores.csv") as path:
        path.write_bytes(to_csv(scores).encode())


def load_run(folder: Path) -> tuple[dict[str, Any], dict[str, FoldResult]]:
    """Read the description of the last finished run, and its results by key."""
    path = folder / "run.json"
    run = json.loads(path.read_text("utf-8"))
    _check_format(run, path)
    by_key = {}
    for result in run["results"]:
        key, error = result["key"], result["error"]
        fold = FoldResult(error=error) if error else load_fold(folder, key)
        if fold is None:
            raise ValueError(f"{folder} has lost fold {key}; run the comparison again")
        by_key[key] = fold
    if run.pop("format") == 1:
        return migrations.from_format_1(run, by_key)
    return run, by_key


def _check_format(record: Any, path: Path) -> None:
    found = record.get("format") if isinstance(record, dict) else None
    if found not in range(1, FORMAT + 1):
        raise ValueError(
            f"{path} has format {found!r}, and this umccm reads up to {FORMAT}; "
            "upgrade umccm, or choose another folder"
        )
