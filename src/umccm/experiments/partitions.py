"""KEEL's ready-made partitions: `name-5-1tra.dat`, `name-5-1tst.dat` and so on."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from umccm.datasets import read_table
from umccm.experiments.partition_files import PartitionFiles, sets_in

Reader: TypeAlias = Callable[[Path], tuple[pd.DataFrame, pd.Series]]
Partitioned: TypeAlias = tuple[pd.DataFrame, pd.Series, list[tuple[Any, Any]]]


def read_partitions(
    folder: str | os.PathLike[str], read: Reader = read_table
) -> Partitioned:
    r"""Read a folder of KEEL's training and test files, for `compare`.

    Parameters
    ----------
    folder : path
        A folder or a zip. It holds one data set's files, in pairs that end in
        `1tra.dat` and `1tst.dat`, `2tra.dat` and `2tst.dat`, and so on.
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
    with sets_in(Path(folder)) as sets:
        if len(sets) > 1:
            raise ValueError(
                f"{folder} should hold one set of KEEL partitions, but has "
                f"{len(sets)}; read them with read_partitioned_sets"
            )
        (files,) = sets.values()
        return read_files(files, read)


def read_partitioned_sets(
    path: str | os.PathLike[str], read: Reader = read_table
) -> dict[str, Partitioned]:
    """Read the partitions of many data sets, from a zip or a folder of folders.

    Returns
    -------
    dict
        By the name of each set, what `read_partitions` returns for it.

    Examples
    --------
    >>> sets = read_partitioned_sets("keel-partitions.zip")  # doctest: +SKIP
    >>> X, y, folds = sets["yeast4"]  # doctest: +SKIP
    """
    with sets_in(Path(path)) as sets:
        return {name: read_files(files, read) for name, files in sets.items()}


def read_files(files: PartitionFiles, read: Reader) -> Partitioned:
    """Join one data set's files, and return the row numbers of each pair."""
    paths = files.in_pairs()
    tables, labels = zip(*map(read, paths), strict=True)
    for path, table in zip(paths, tables, strict=True):
        if unshared := set(table.columns) ^ set(tables[0].columns):
            raise ValueError(
                f"{path} and {paths[0].name} differ in the columns {sorted(unshared)}; "
                "ignore or keep those columns in all files"
            )
    X = pd.concat(tables, ignore_index=True)
    # `attrs` says which columns to keep. pandas drops it if it differs between files.
    X.attrs = tables[0].attrs
    y = pd.concat(labels, ignore_index=True)
    if len({each.dtype.kind for each in labels}) > 1:  # One file had only digits.
        y = y.astype(str)
    file_ends = np.cumsum([len(table) for table in tables])
    rows_by_file = np.split(np.arange(len(X)), file_ends[:-1])
    train_rows, test_rows = rows_by_file[0::2], rows_by_file[1::2]
    return X, y, list(zip(train_rows, test_rows, strict=True))
