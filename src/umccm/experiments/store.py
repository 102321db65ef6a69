"""Saved results: a file for each finished fold, and `run.json` to tie them together."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from umccm.core.output import replacing
from umccm.experiments import migrations
from umccm.experiments.fold_result import FoldResult
from umccm.experiments.records import Run
from umccm.reporting.tables import to_csv

FORMAT = 3
FOLDS_FOLDER = "saved-folds"
# A run overwrites these, so a folder that has them but no saved comparison is refused.
REPLACED = ("run.json", "scores.csv", "report.html", "tables", "figures")


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Create and lock the folder. Refuse one that is in use, or has files at risk."""
    at_risk = [name for name in REPLACED if (folder / name).exists()]
    is_ours = (folder / FOLDS_FOLDER).is_dir()
    if at_risk and not is_ours:
        raise FileExistsError(
            f"{folder} holds {at_risk[0]}, but no saved comparison; "
            "choose another folder"
        )
    (folder / FOLDS_FOLDER).mkdir(parents=True, exist_ok=True)
    # SQLite's lock works on every system and among threads, and a crash releases it.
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
    """Write the result atomically."""
    record = {
        "format": FORMAT,
        "scores": fold.scores,
        "history": fold.history,
        "notes": fold.notes,
    }
    arrays: dict[str, Any] = {"record": json.dumps(record).encode(), **fold.arrays}
    if fold.kept is not None:
        arrays["kept"] = fold.kept
    with replacing(_fold_path(folder, key)) as path:
        np.savez(path, **arrays)


def load_fold(folder: Path, key: str) -> FoldResult | None:
    """Read a fold's result; None if it is missing or damaged."""
    path = _fold_path(folder, key)
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        record = json.loads(arrays.pop("record").item())
    except (FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError):
        return None
    _check_format(record, path)
    kept = arrays.pop("kept", None)
    notes = record.get("notes", [])  # Formats 1 and 2 had none.
    return FoldResult(
        record["scores"], arrays, record["history"], kept=kept, notes=notes
    )


def save_run(folder: Path, run: Run, scores: pd.DataFrame) -> None:
    """Write the record of the run, and its scores."""
    saved = {"format": FORMAT, **run.to_json()}
    with replacing(folder / "run.json") as path:
        path.write_text(json.dumps(saved, indent=1), "utf-8")
    with replacing(folder / "scores.csv") as path:
        path.write_bytes(to_csv(scores).encode())


def load_run(folder: Path) -> tuple[Run, dict[str, FoldResult]]:
    """Read the record of the last finished run, and its results by key."""
    path = folder / "run.json"
    saved = json.loads(path.read_text("utf-8"))
    _check_format(saved, path)
    by_key = {}
    for fit in saved["results"]:
        key, error = fit["key"], fit["error"]
        # A failure has no file, so that the next run tries it again.
        fold = FoldResult(error=error) if error else load_fold(folder, key)
        if fold is None:
            raise ValueError(f"{folder} has lost fold {key}; run the comparison again")
        by_key[key] = fold
    if saved["format"] == 1:
        saved, by_key = migrations.from_format_1(saved, by_key)
    if saved["format"] <= 2:
        saved = migrations.from_format_2(saved)
    return Run.from_json(saved), by_key


def _fold_path(folder: Path, key: str) -> Path:
    return folder / FOLDS_FOLDER / f"{key}.npz"


def _check_format(record: Any, path: Path) -> None:
    found = record.get("format") if isinstance(record, dict) else None
    if found not in range(1, FORMAT + 1):
        raise ValueError(
            f"{path} has format {found!r}, and this umccm reads up to {FORMAT}; "
            "upgrade umccm, or choose another folder"
        )
