"""Name and load the DATA of ``umccm compare``: files, folders and bundled sets."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import umccm
from umccm.cli.options import load_training_table
from umccm.experiments.names import PAPER_DATA

BUILT_IN = (*PAPER_DATA, "flag")


class Data(NamedTuple):
    """One data set, as it was read."""

    X: Any
    y: Any
    groups: Any = None
    partitions: Any = None  # KEEL's ready-made folds


def load_all(args: argparse.Namespace) -> dict[str, Data]:
    """Load each DATA, by the name that it has in the results."""
    named = _by_name(args.data or PAPER_DATA)
    return {name: _load(given, args) for name, given in named.items()}


def short_name(given: str) -> str:
    """Return a folder's name, or a file's without its suffix and `:COL`."""
    file, _ = _split_target(given)
    path = Path(file)
    return path.resolve().name if path.is_dir() else path.stem


def positive_label(text: str | None, y: Any) -> Any:
    """Return the label that --positive spells, which may be a number in `y`.

    Text that matches none is returned as it is, for `compare` to refuse.
    """
    from umccm.parsing.names import matches

    if not text:
        return text
    label_of = {str(label): label for label in y.unique().tolist()}
    spelling = matches([text], list(label_of)).get(text)
    return text if spelling is None else label_of[spelling]


def _by_name(given: Iterable[str]) -> dict[str, str]:
    """Call each data set by its short name, or by its path where those clash."""
    short_names = {path: short_name(path) for path in given}
    taken = list(short_names.values())
    return {
        (name if taken.count(name) == 1 else path): path
        for path, name in short_names.items()
    }


def _split_target(given: str) -> tuple[str, str | None]:
    """Split `FILE:COL`. Either may hold a colon, so the file is the one that exists."""
    colons = [position for position, mark in enumerate(given) if mark == ":"]
    for end in (len(given), *colons):
        file, target = given[:end], given[end + 1 :]
        if Path(file).is_file():
            return file, target or None
    return given, None


def _load(given: str, args: argparse.Namespace) -> Data:
    given, target = _split_target(given)
    if target:  # It holds for this file alone, so the other files' `args` stay.
        args = argparse.Namespace(**(vars(args) | {"target": target}))
    is_built_in, is_folder = given in BUILT_IN, Path(given).is_dir()
    if args.groups and (is_built_in or is_folder):
        raise ValueError(f"--groups applies to table files, and {given} is not one")
    if is_built_in:
        return _load_built_in(given, args)
    if is_folder:
        return _load_partitions(given, args)
    if not Path(given).exists():
        raise ValueError(f"{given} is neither a file nor one of {', '.join(BUILT_IN)}")
    table = load_training_table(given, args, name_it=len(args.data) > 1)
    return Data(table.X, table.y, table.groups)


def _load_built_in(name: str, args: argparse.Namespace) -> Data:
    if args.target or args.ignore or args.keep or args.text or args.time:
        raise ValueError(
            f"{name} is built in; drop --target, --ignore, --keep, --text and --time"
        )
    X, y = getattr(umccm.datasets, f"load_{name}")()
    return Data(X, y)


def _load_partitions(folder: str, args: argparse.Namespace) -> Data:
    from umccm.experiments.partitions import read_partitions

    def read(path: Path) -> tuple[Any, Any]:
        table = load_training_table(path, args, name_it=True)
        return table.X, table.y

    X, y, partitions = read_partitions(folder, read)
    return Data(X, y, partitions=partitions)
