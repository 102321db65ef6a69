"""KEEL's ready-made partitions: `name-5-1tra.dat`, `name-5-1tst.dat` and so on."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from umccm.datasets import read_table

TRAINING_FILE = re.compile(r"(?P<prefix>.*?)(?P<number>\d+)tra\.dat")


def read_partitions(
    folder: str | os.PathLike[str],
    read: Callable[[Path], tuple[pd.DataFrame, pd.Series]] = read_table,
) -> tuple[pd.DataFrame, pd.Series, list[tuple[Any, Any]]]:
    r"""Read a folder of KEEL's training and test files, for `compare`.

    Parameters
    ----------
    folder : path
        It holds one data set's files, in pairs that end in `1tra.dat` and `1tst.dat`,
        `2tra.dat` and `2tst.dat`, and so on.
    read : callable, default=read_table
        Reads one file as `(X, y)`.

    Returns
    -------
    X, y : DataFrame and Series
        The files one after another. Rows repeat, so use them only with `folds`.
    folds : list of (train, test)
        The row numbers of each pair of files, to pass as `cv`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> text = "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n.5,a\n.7,b\n"
    >>> with TemporaryDirectory() as folder:
    ...     for name in ("r-1tra.dat", "r-1tst.dat"):
    ...         _ = Path(folder, name).write_text(text)
    ...     X, y, folds = read_partitions(folder)
    >>> folds
    [(array([0, 1]), array([2, 3]))]
    """
    paths = _paths(Path(folder))
    tables, labels = zip(*map(read, paths), strict=True)
    for path, table in zip(paths, tables, strict=True):
        if unshared := set(table.columns) ^ set(tables[0].columns):
            raise ValueError(
                f"{path} and {paths[0].name} differ in the columns {sorted(unshared)}; "
                "ignore or keep those columns in all files"
            )
    X = pd.concat(tables, ignore_index=True)
    # They say which columns to keep, and pandas drops them if any two files' differ.
    X.attrs = tables[0].attrs
    y = pd.concat(labels, ignore_index=True)
    if len({each.dtype.kind for each in labels}) > 1:  # One file had only digits.
        y = y.astype(str)
    file_ends = np.cumsum([len(table) for table in tables])
    rows_by_file = np.split(np.arange(len(X)), file_ends[:-1])
    train_rows, test_rows = rows_by_file[0::2], rows_by_file[1::2]
    return X, y, list(zip(train_rows, test_rows, strict=True))


def _paths(folder: Path) -> list[Path]:
    """Each training file followed by its test file, in the order of their numbers."""
    matches = [TRAINING_FILE.fullmatch(path.name) for path in folder.iterdir()]
    training_files = [match for match in matches if match]
    prefixes = sorted({match["prefix"] for match in training_files})
    if len(prefixes) != 1:
        raise ValueError(
            f"{folder} should hold one set of KEEL partitions (name-5-1tra.dat, "
            f"name-5-1tst.dat, ...), but has {prefixes or 'none'}; name other tables "
            "file by file"
        )
    paths = []
    for number in sorted((match["number"] for match in training_files), key=int):
        stem = f"{prefixes[0]}{number}"
        paths += [folder / f"{stem}tra.dat", folder / f"{stem}tst.dat"]
    return paths
