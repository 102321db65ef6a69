"""The five data sets of the paper's Table 1, each one rare class against the rest."""

import os
from importlib.resources import files

import pandas as pd

from umccm.datasets.training import read_table


def load_german() -> tuple[pd.DataFrame, pd.Series]:
    """Load German Credit (Hans Hofmann; UCI, CC BY 4.0): 300 bad risks in 1,000.

    Returns
    -------
    X : DataFrame of shape (1000, 20)
        Seven numeric columns and thirteen of categories.
    y : Series
        `"bad"` or `"good"`.

    Examples
    --------
    >>> X, y = load_german()
    >>> y.value_counts().to_dict()
    {'good': 700, 'bad': 300}
    """
    return _load("german", rare="bad", rest="good")


def load_vehicle() -> tuple[pd.DataFrame, pd.Series]:
    """Load Vehicle Silhouettes (Turing Institute; UCI, CC BY 4.0): 199 vans in 846.

    Returns
    -------
    X : DataFrame of shape (846, 18)
        Measures of each silhouette's shape.
    y : Series
        `"van"` or `"other"`.

    Examples
    --------
    >>> X, y = load_vehicle()
    >>> y.value_counts().to_dict()
    {'other': 647, 'van': 199}
    """
    return _load("vehicle", rare="van")


def load_satimage() -> tuple[pd.DataFrame, pd.Series]:
    """Load Landsat Satellite (Ashwin Srinivasan; UCI, CC BY 4.0): 626 rare in 6,435.

    The rows are UCI's training and test files together. They describe overlapping
    patches of one image, so cross-validation, which the paper uses, flatters every
    method on them.

    Returns
    -------
    X : DataFrame of shape (6435, 36)
        Four spectral bands for each of nine pixels.
    y : Series
        `"damp_grey_soil"` (UCI's class 4) or `"other"`.

    Examples
    --------
    >>> X, y = load_satimage()
    >>> y.value_counts().to_dict()
    {'other': 5809, 'damp_grey_soil': 626}
    """
    X, y = _load("satimage", rare="4")
    return X, y.replace("4", "damp_grey_soil")


def load_nursery() -> tuple[pd.DataFrame, pd.Series]:
    """Load Nursery (Vladislav Rajkovič; UCI, CC BY 4.0): 328 rare rows in 12,960.

    The paper calls the rare class "Not-recom", but its counts are `very_recom`'s.

    Returns
    -------
    X : DataFrame of shape (12960, 8)
        Categories that describe each application.
    y : Series
        `"very_recom"` or `"other"`.

    Examples
    --------
    >>> X, y = load_nursery()
    >>> y.value_counts().to_dict()
    {'other': 12632, 'very_recom': 328}
    """
    return _load("nursery", rare="very_recom")


def load_flag(
    path: str | os.PathLike[str] | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Load Flags (Richard S. Forsyth; UCI, CC BY 4.0): 17 rare rows in 194.

    This set is not bundled. The rare flags are white in the bottom right corner.

    Parameters
    ----------
    path : path, optional
        The data as an ARFF file. By default it is fetched from OpenML, once, into
        scikit-learn's data folder.

    Returns
    -------
    X : DataFrame of shape (194, 28)
        Every attribute but `name` and `botright`.
    y : Series
        `"white"` or `"other"`.

    Raises
    ------
    OSError
        If the data cannot be fetched or read.

    Examples
    --------
    >>> X, y = load_flag("flags.arff")  # doctest: +SKIP
    """
    if path is None:
        X, y = _fetch_flag()
        X = X.drop(columns="name", errors="ignore")  # OpenML may have left it out.
    else:
        X, y = read_table(path, "botright", ignore="name")
    return X, _one_against_rest(y, "white")


def _fetch_flag() -> tuple[pd.DataFrame, pd.Series]:
    from sklearn.datasets import fetch_openml  # It is slow to import.

    try:
        flags = fetch_openml(
            "flags", version=1, target_column="botright", as_frame=True, n_retries=1
        )
    except (OSError, ValueError) as error:
        raise OSError(
            f"Flag is not bundled and could not be fetched from OpenML ({error}); "
            "download flags.arff and give its path"
        ) from error
    return flags.data, flags.target


def _load(name: str, rare: str, rest: str = "other") -> tuple[pd.DataFrame, pd.Series]:
    with (files("umccm.datasets") / "data" / f"{name}.csv.xz").open("rb") as file:
        X = pd.read_csv(file, compression="xz")
    y = _one_against_rest(X.pop("class"), rare, rest)
    text = X.select_dtypes(exclude="number").columns
    return X.astype(dict.fromkeys(text, "category")), y


def _one_against_rest(y: pd.Series, rare: str, rest: str = "other") -> pd.Series:
    labels = y.astype(str)
    return labels.where(labels == rare, rest)
