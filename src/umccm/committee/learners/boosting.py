"""Boosted trees, trained by LightGBM. Its settings were tuned on the benchmarks."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from umccm.committee.learners.interface import Learner, TrainingSet
from umccm.core.arrays import Block, Indices, Points
from umccm.core.estimators import draw_seed
from umccm.core.graph import Tensor
from umccm.core.matrices import leading
from umccm.core.rows import Rows
from umccm.core.trees import NO_CHILD, Trees, joined

# A subset is tiny below this many rows. Setting LightGBM up then takes as long as the
# trees do, and finer bins gain nothing.
TINY_SUBSET_ROWS = 1000
# A subset is medium, and large, from this many rows. On a medium one, trees are slow
# enough that the iterations and columns are limited.
MEDIUM_SUBSET_ROWS = 3000
LARGE_SUBSET_ROWS = 20_000

# Iterations grow with the rows, until they become slow.
ROWS_PER_ITERATION = 40
ITERATIONS_RANGE = (18, 80)
ITERATIONS_FROM_MEDIUM_SUBSET = 56
# An iteration grows a tree for each class. Below a large subset, the trees are capped.
MAX_TREES = 200
MIN_ITERATIONS_OF_MANY_CLASSES = 12

# Fewer iterations take longer steps, so as to get about as far.
LEARNING_RATE_TIMES_ITERATIONS = 8
LEARNING_RATE_RANGE = (0.2, 0.36)

# A tree has sqrt(rows ÷ 5) leaves of at least rows ÷ 200 rows, within these ranges.
ROWS_PER_SQUARED_LEAVES = 5
LEAVES_RANGE = (6, 24)
ROWS_PER_LEAF_ROW = 200
LEAF_ROWS_RANGE = (5, 20)

# The L2 penalty is 1 up to the first size and from the second on, and less in between.
FULL_PENALTY_BELOW_ROWS = 700
FULL_PENALTY_ABOVE_ROWS = 10_000
PENALTY_RANGE = (0.05, 1)
MAX_LEAF_STEP = 4  # in log odds. A nearly pure leaf would otherwise take a huge one.

MAX_COLUMNS = 200  # Only this many of the most important columns are used.
# Each tree sees this share of the columns.
COLUMN_SHARE_ON_SMALL_SUBSET = 0.7
COLUMN_SHARE_FROM_MEDIUM_SUBSET = 0.5

N_BINS = 63
N_BINS_ON_TINY_SUBSET = 31
MAX_BINNING_ROWS = 4000  # The bins' edges are found from about this many rows at most.


def _n_iterations(n_rows: int, n_classes: int) -> int:
    """Return the number of boosting iterations for a subset."""
    if n_rows < MEDIUM_SUBSET_ROWS:
        count = int(np.clip(n_rows / ROWS_PER_ITERATION, *ITERATIONS_RANGE))
    else:
        count = ITERATIONS_FROM_MEDIUM_SUBSET
    if n_rows < LARGE_SUBSET_ROWS:
        affordable = max(MIN_ITERATIONS_OF_MANY_CLASSES, MAX_TREES // n_classes)
        count = min(count, affordable)
    return count


def _settings(n_rows: int, n_classes: int) -> dict[str, Any]:
    """Return LightGBM's settings. The trees grow with the subset."""
    n_iterations = _n_iterations(n_rows, n_classes)
    learning_rate = LEARNING_RATE_TIMES_ITERATIONS / n_iterations
    n_leaves = np.sqrt(n_rows / ROWS_PER_SQUARED_LEAVES)
    penalty = max(
        (FULL_PENALTY_BELOW_ROWS / n_rows) ** 2,
        (n_rows / FULL_PENALTY_ABOVE_ROWS) ** 2,
    )
    if n_rows < MEDIUM_SUBSET_ROWS:
        column_share = COLUMN_SHARE_ON_SMALL_SUBSET
    else:
        column_share = COLUMN_SHARE_FROM_MEDIUM_SUBSET
    return {
        "objective": "binary" if n_classes == 2 else "multiclass",
        "num_class": 1 if n_classes == 2 else n_classes,
        "num_iterations": n_iterations,
        "learning_rate": float(np.clip(learning_rate, *LEARNING_RATE_RANGE)),
        "num_leaves": int(np.clip(n_leaves, *LEAVES_RANGE)),
        "min_data_in_leaf": int(np.clip(n_rows / ROWS_PER_LEAF_ROW, *LEAF_ROWS_RANGE)),
        "lambda_l2": float(np.clip(penalty, *PENALTY_RANGE)),
        "max_delta_step": MAX_LEAF_STEP,
        "feature_fraction": column_share,
        "max_bin": N_BINS_ON_TINY_SUBSET if n_rows < TINY_SUBSET_ROWS else N_BINS,
        # The bins come from a sample, which must not rule out a value or a column.
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "num_threads": 1,  # The members run in parallel already.
        "force_row_wise": True,  # Otherwise LightGBM times both layouts first.
        "verbose": -1,
    }


@dataclass(frozen=True)
class Boosting(Learner):
    """Trees whose leaves add up to logits."""

    tag = "boosting"
    keeps_directions = True
    trees: Trees

    @classmethod
    def fit(cls, data: TrainingSet, rng: Generator, stumps: bool = False) -> Self:
        """Boost trees on the most important columns, and keep them as plain arrays.

        `stumps` have one split each, so they add up an effect of each column alone.
        """
        import lightgbm  # Imported late, as predicting does not need it.

        rows = data.rows
        n_classes = rows.n_classes
        settings = _settings(len(rows), n_classes) | {"seed": draw_seed(rng)}
        if stumps:
            settings["num_leaves"] = 2
        columns = leading(data.scale, MAX_COLUMNS)
        uses_all_columns = len(columns) == len(data.scale)
        X = data.X if uses_all_columns else data.X.take(columns, axis=1)
        if data.directions is not None:
            settings["monotone_constraints"] = data.directions[columns].astype(int)

        # Balanced classes would spend the trees on the middle of the ranking, not its
        # top, so each class weighs by its size. Boosting starts from the logits of
        # those sizes, which are not kept: the trees alone then give balanced logits.
        sizes = rows.counts / rows.counts.mean()
        start = np.log(sizes[1] / sizes[0] if n_classes == 2 else sizes)
        bins = None  # The rows of a tiny subset give the edges of their own bins.
        if len(rows) >= TINY_SUBSET_ROWS:
            bins = lightgbm.Dataset(X[_binning_sample(rows, rng)], params=settings)
        binned = lightgbm.Dataset(
            X,
            rows.labels,
            reference=bins,
            weight=data.weights * sizes[rows.labels],
            init_score=np.full((len(rows), *start.shape), start),
            params=settings,
        )
        booster = trained(binned, settings)
        trees = from_lightgbm(booster.model_to_string(), n_classes)
        among_all_columns = columns[trees.features].astype(np.uint32)
        return cls(replace(trees, features=among_all_columns))

    def __call__(self, X: Block, out: Points) -> None:
        self.trees(X, out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        return self.trees.export(X, n_classes)

    def check(self, n_columns: int, n_classes: int) -> None:
        Trees.check(self.trees, n_columns, n_classes)


def trained(dataset: Any, settings: dict[str, Any]) -> Any:
    """Return a LightGBM booster, after `num_iterations` on the dataset.

    `lightgbm.train` does the same, but its handling of the settings slows a small fit.
    """
    import lightgbm

    booster = lightgbm.Booster(settings, dataset)
    for _ in range(settings["num_iterations"]):
        booster.update()
    return booster


def _binning_sample(rows: Rows, rng: Generator) -> Indices:
    """Draw equally many rows of each class, so that bins are fine where a rare one is.

    A class with too few repeats them.
    """
    per_class = min(len(rows), MAX_BINNING_ROWS) // rows.n_classes + 1
    drawn = [
        np.resize(rng.permutation(class_rows), per_class)
        for class_rows in rows.by_class
    ]
    return np.concatenate(drawn)


def from_lightgbm(model: str, n_classes: int) -> Trees:
    """Read LightGBM's text model, trained on numbers without missing values."""

    def field(name: str, dtype: type) -> Any:
        """Return the values of every tree's line `name=...`, end to end."""
        lines = re.findall(f"\n{name}=(.*)", model)
        return np.fromstring(" ".join(lines).strip(), dtype, sep=" ")

    # LightGBM numbers a tree's splits and its leaves apart. We number them together:
    # first the splits, then the leaves.
    n_splits = field("num_leaves", int) - 1
    sizes = 2 * n_splits + 1
    n_nodes = sizes.sum()
    roots = np.cumsum(sizes) - sizes
    number_in_tree = np.arange(n_nodes) - roots.repeat(sizes)
    is_split = number_in_tree < n_splits.repeat(sizes)

    # A child that is leaf i is written as the negative number ~i.
    raw_children = np.column_stack(
        [field("left_child", int), field("right_child", int)]
    )
    # A tree's leaves follow its splits. This has the first leaf once for each split.
    first_leaf = n_splits.repeat(n_splits)[:, None]
    children = np.full((n_nodes, 2), NO_CHILD)
    children[is_split] = np.where(
        raw_children < 0, first_leaf + ~raw_children, raw_children
    )

    features = np.zeros(n_nodes, int)
    features[is_split] = field("split_feature", int)
    thresholds = np.zeros(n_nodes)
    thresholds[is_split] = field("threshold", float)
    values = np.zeros((n_nodes, 1))
    values[~is_split, 0] = field("leaf_value", float)

    # With two classes every tree scores the second. With n, tree i scores i mod n.
    n_trees = len(sizes)
    outputs = [1] * n_trees if n_classes == 2 else np.arange(n_trees) % n_classes
    return joined(
        sizes=sizes,
        outputs=outputs,
        features=features,
        thresholds=thresholds,
        children=children,
        values=values,
    )
