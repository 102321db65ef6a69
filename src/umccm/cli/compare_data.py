"""Name and load the DATA of ``umccm compare``: files, partitions and bundled sets."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import umccm
from umccm.cli.options import load_training_table, tell
from umccm.experiments.names import PAPER_DATA
from umccm.experiments.partition_files import (
    PartitionFiles,
    group_files,
    is_collection,
    sets_in,
)

BUILT_IN = (*PAPER_DATA, "flag")
# These options name the columns of a file.
_COLUMN_OPTIONS = (
    "target",
    "ignore",
    "keep",
    "text",
    "words",
    "time",
    "date",
    "returning",
)


class Data(NamedTuple):
    """One data set, as it was read."""

    X: Any
    y: Any
    groups: Any = None
    partitions: Any = None  # KEEL's ready-made folds


def load_all(args: argparse.Namespace) -> dict[str, Data]:
    """Load each data set, by its short name, or by its path where those clash."""
    loaded_sets = list(_each_set(list(dict.fromkeys(args.data or PAPER_DATA)), args))
    names = [name for name, _, _ in loaded_sets]
    return {
        (name if names.count(name) == 1 else path): data
        for name, path, data in loaded_sets
    }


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


def _each_set(
    given: list[str], args: argparse.Namespace
) -> Iterator[tuple[str, str, Data]]:
    """Yield the short name, the path and the data of each set, in the order given."""
    # A shell turns `yeast4/*.dat` into many names, which are still one data set.
    files = (Path(each) for each in given if Path(each).is_file())
    partitioned = [each for each in group_files(files) if len(each.files) > 1]
    for text in given:
        path = Path(text)
        own = next((each for each in partitioned if _belongs(path, each)), None)
        if text not in BUILT_IN and is_collection(path):
            with sets_in(path) as sets:
                for name, each in sets.items():
                    full_name = text if len(sets) == 1 else f"{text}/{name}"
                    yield name, full_name, _load_partitions(each, text, args)
        elif own is None:
            yield short_name(text), text, _load(text, args)
        elif path == own.files[0]:
            name = own.set_name or own.folder.resolve().name
            tell(f"note: {len(own.files)} files are the partitions of one set, {name}")
            yield name, str(own.folder), _load_partitions(own, text, args)


def _belongs(path: Path, partitions: PartitionFiles) -> bool:
    """Tell whether a file is one of the partitions, or the whole set beside them."""
    whole = partitions.folder / f"{partitions.set_name}.dat"
    return path in (*partitions.files, whole)


def _split_target(given: str) -> tuple[str, str | None]:
    """Split `FILE:COL`. Either may hold a colon, so the file is the one that exists."""
    colons = [position for position, character in enumerate(given) if character == ":"]
    for end in (len(given), *colons):
        file, target = given[:end], given[end + 1 :]
        if Path(file).is_file():
            return file, target or None
    return given, None


def _load(given: str, args: argparse.Namespace) -> Data:
    given, target = _split_target(given)
    if target:  # It holds for this file alone, so the other files' `args` stay.
        args = argparse.Namespace(**(vars(args) | {"target": target}))
    if given in BUILT_IN:
        _refuse_groups(given, args)
        return _load_built_in(given, args)
    if not Path(given).exists():
        raise ValueError(f"{given} is neither a file nor one of {', '.join(BUILT_IN)}")
    table = load_training_table(given, args, name_it=len(args.data) > 1)
    return Data(table.X, table.y, table.groups)


def _load_built_in(name: str, args: argparse.Namespace) -> Data:
    if given := [f"--{option}" for option in _COLUMN_OPTIONS if getattr(args, option)]:
        raise ValueError(f"{name} is built in; drop {', '.join(given)}")
    X, y = getattr(umccm.datasets, f"load_{name}")()
    return Data(X, y)


def _load_partitions(
    files: PartitionFiles, given: str, args: argparse.Namespace
) -> Data:
    from umccm.experiments.partitions import read_files

    def read(path: Path) -> tuple[Any, Any]:
        # The folds are ready-made, so groups that are found would change nothing.
        table = load_training_table(path, args, name_it=True, tell_groups=False)
        return table.X, table.y

    _refuse_groups(given, args)
    X, y, partitions = read_files(files, read)
    return Data(X, y, partitions=partitions)


def _refuse_groups(given: str, args: argparse.Namespace) -> None:
    if args.groups:
        raise ValueError(f"--groups applies to table files, and {given} is not one")
