"""Boosted trees, trained by LightGBM."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from umccm.committee.learners.interface import Learner, TrainingSet
from umccm.core.arrays import Block, Points
from umccm.core.graph import Tensor
from umccm.core.matrices import leading
from umccm.core.trees import Trees, joined

FEWEST_ROUNDS, MOST_ROUNDS, ROUNDS_IF_SLOW = 30, 80, 56
ROUNDS_OF_MANY_CLASSES = 12  # the fewest that the next limit leaves
MOST_TREES = 200  # on a subset that is not large; a round has a tree for each class
FEWEST_LEAVES, MOST_LEAVES = 6, 24
SMALL_SUBSET, LARGE_SUBSET = 3000, 20_000  # rows
MOST_COLUMNS = 200
BINS, BINNED_ROWS = 63, 4000


def _settings(n_rows: int, n_classes: int) -> dict[str, Any]:
    """Return LightGBM's settings. The trees grow with the subset."""
    n_rounds = int(np.clip(1.5 * np.sqrt(n_rows), FEWEST_ROUNDS, MOST_ROUNDS))
    if n_rows >= SMALL_SUBSET:
        n_rounds = ROUNDS_IF_SLOW
    if n_rows < LARGE_SUBSET:
        n_rounds = min(n_rounds, max(ROUNDS_OF_MANY_CLASSES, MOST_TREES // n_classes))
    penalty = max((700 / n_rows) ** 2, (n_rows / 10_000) ** 2)  # Least in between.
    return {
        "objective": "binary" if n_classes == 2 else "multiclass",
        "num_class": 1 if n_classes == 2 else n_classes,
        "num_iterations": n_rounds,
        "learning_rate": float(np.clip(8 / n_rounds, 0.2, 0.3)),
        "num_leaves": int(np.clip(np.sqrt(n_rows / 5), FEWEST_LEAVES, MOST_LEAVES)),
        "min_data_in_leaf": int(np.clip(n_rows / 200, 5, 20)),
        "lambda_l2": float(np.clip(penalty, 0.05, 1)),
        "max_delta_step": 4,
        "feature_fraction": 0.7 if n_rows < SMALL_SUBSET else 0.5,
        "max_bin": BINS,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "num_threads": 1,
        "force_row_wise": True,
        "verbose": -1,
    }


@dataclass(frozen=True)
class Boosting(Learner):
    """Trees whose leaves add up to logits."""

    tag = "boosting"
    trees: Trees

    @classmethod
    def fit(cls, data: TrainingSet, rng: Generator) -> Self:
        import lightgbm  # Predictions do without it.

        rows, n_classes = data.rows, data.rows.n_classes
        settings = _settings(len(rows), n_classes) | {"seed": int(rng.integers(2**31))}
        columns = leading(data.scale, MOST_COLUMNS)
        X = data.X if len(columns) == len(data.scale) else data.X.take(columns, axis=1)

        # Bins come from an even draw, so that they are fine where a rare class lies.
        each = min(len(rows), BINNED_ROWS) // n_classes + 1
        even = [np.resize(rng.permutation(own), each) for own in rows.by_class]
        bins = lightgbm.Dataset(X[np.concatenate(even)], params=settings)
        # Balanced classes would spend the trees on the middle of the ranking, not its
        # top. Starting from the classes' shares, they still add up to balanced logits.
        sizes = rows.counts / rows.counts.mean()
        start = np.log(sizes[1] / sizes[0] if n_classes == 2 else sizes)
        binned = bins.create_valid(
            X,
            rows.labels,
            weight=data.weights * sizes[rows.labels],
            init_score=np.full((len(rows), *start.shape), start),
            params=settings,
        )
        booster = lightgbm.train(settings, binned, keep_training_booster=True)
        trees = from_lightgbm(booster.model_to_string(), n_classes)
        return cls(replace(trees, features=columns[trees.features].astype(np.uint32)))

    def __call__(self, X: Block, out: Points) -> None:
        self.trees(X, out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        return self.trees.export(X, n_classes)

    def check(self, n_columns: int, n_classes: int) -> None:
        Trees.check(self.trees, n_columns, n_classes)


def from_lightgbm(model: str, n_classes: int) -> Trees:
    """Read LightGBM's text model, trained on numbers without missing values."""

    def field(name: str, dtype: type) -> Any:
        lines = re.findall(f"\n{name}=(.*)", model)
        return np.array(" ".join(lines).split(), dtype)

    # We put each tree's splits first, then its leaves; LightGBM calls leaf i ~i.
    n_splits = field("num_leaves", int) - 1
    sizes = 2 * n_splits + 1
    place = np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes).repeat(sizes)
    is_split = place < n_splits.repeat(sizes)
    given = np.c_[field("left_child", int), field("right_child", int)]

    children = np.full((len(place), 2), -1)
    features = np.zeros(len(place), int)
    thresholds, values = np.zeros((2, len(place)))
    first_leaf = n_splits.repeat(n_splits)[:, None]
    children[is_split] = np.where(given < 0, first_leaf + ~given, given)
    features[is_split] = field("split_feature", int)
    thresholds[is_split] = field("threshold", float)
    values[~is_split] = field("leaf_value", float)
    outputs = [1] * len(sizes) if n_classes == 2 else np.arange(len(sizes)) % n_classes
    return joined(sizes, outputs, features, thresholds, children, values[:, None])
