"""Sums of decision trees, trained by a library and kept as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from umccm.core.arrays import Block, Floats, Indices, Points
from umccm.core.compiling import kernel
from umccm.core.estimators import WIDE_SEED_LIMIT, unchecked
from umccm.core.graph import Tensor
from umccm.core.parts import Part, require, require_array

# An extra-tree tries at most this many columns at a split, so wide tables stay fast.
MAX_COLUMNS_PER_SPLIT = 48
# In `joined`'s input, as in scikit-learn, a leaf has this as its children.
NO_CHILD = -1

# With at least this many rows, it is quicker to test every split on all of them at
# once, in SIMD, than to follow each row's own path.
MIN_SIMD_ROWS = 16

Nodes = NDArray[np.uint32]  # unsigned, so that compiled indexing has no sign to check


@dataclass(frozen=True)
class Trees(Part):
    """Trees whose leaves add up to one score a class.

    A row goes to a node's second child if its feature is above the threshold. Children
    come after their parent, and a leaf is its own child. Tree t has the nodes from
    `roots[t]` to the next root; its leaves' `values` are added to the scores of
    consecutive classes, of which the first is `outputs[t]`.
    """

    tag = "trees"
    roots: Nodes  # each tree's first node
    outputs: Nodes  # the first class that each tree scores
    features: Nodes  # the column that each node tests
    thresholds: Points
    children: Nodes  # (nodes, 2)
    values: Points  # (nodes, 1), or (nodes, classes)

    def __call__(self, X: Block, out: Points) -> None:
        """Fill `out`, (classes, rows), with the sums of the leaves that rows reach."""
        _sum_leaves(
            X,
            self.roots,
            self.outputs,
            self.features,
            self.thresholds,
            self.children,
            self.values,
            self._tokens,
            out,
        )

    @cached_property
    def _tokens(self) -> Nodes:
        """What `_sum_leaves` keeps for a row that is at each node.

        That is the node's number, unless each leaf has a single value. Then a leaf has
        its value's bits, which spares looking it up, and a split has those of a NaN.
        """
        numbers = np.arange(len(self.features), dtype=np.uint32)
        if self.values.shape[1] > 1:
            return numbers
        is_leaf = self.children[:, 0] == numbers
        nans = ~numbers  # There are 2²³ of them, far more than trees have nodes.
        return np.where(is_leaf, self.values[:, 0].view(np.uint32), nans)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        """Return the same sums in an ONNX graph, (rows, classes)."""
        nodes = np.arange(len(self.features))
        is_leaf = self.children[:, 0] == nodes
        # ONNX numbers each tree's nodes from 0, and gives a leaf the children 0.
        tree_of_node = self.roots.searchsorted(nodes, "right") - 1
        root_of_node = self.roots[tree_of_node].astype(int)
        number_in_tree = nodes - root_of_node
        first_child, second_child = np.where(is_leaf, 0, self.children.T - root_of_node)

        # Zeros are left out, but ONNX wants at least one value for every leaf.
        is_first_value = np.arange(self.values.shape[1]) == 0
        is_written = is_leaf[:, None] & (is_first_value | (self.values != 0))
        leaves, offsets = np.nonzero(is_written)
        arrays = {
            "nodes_treeids": tree_of_node,
            "nodes_nodeids": number_in_tree,
            "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_featureids": self.features,
            "nodes_values": self.thresholds,
            "nodes_truenodeids": first_child,
            "nodes_falsenodeids": second_child,
            "target_treeids": tree_of_node[leaves],
            "target_nodeids": number_in_tree[leaves],
            "target_ids": self.outputs[tree_of_node[leaves]] + offsets,
            "target_weights": self.values[leaves, offsets],
        }
        lists = {name: array.tolist() for name, array in arrays.items()}
        X_float32 = X.astype(np.float32)
        sums = X_float32.apply("TreeEnsembleRegressor", n_targets=n_classes, **lists)
        return sums.astype(float)

    def check(self, n_columns: int, n_classes: int) -> None:
        """Validate arrays from a model file, which `_sum_leaves` indexes unchecked.

        A damaged file could otherwise make it read out of bounds or loop for ever.
        """
        n_trees = len(self.roots)
        n_nodes, n_values = self.values.shape
        require_array(self.roots, np.uint32, n_trees)
        require_array(self.outputs, np.uint32, n_trees)
        require_array(self.features, np.uint32, n_nodes)
        require_array(self.thresholds, np.float32, n_nodes)
        require_array(self.children, np.uint32, n_nodes, 2)
        require_array(self.values, np.float32, n_nodes, n_values)

        # Every walk ends if each node is a leaf, or leads only to later nodes.
        node_numbers = np.arange(n_nodes)[:, None]
        is_leaf = (self.children == node_numbers).all(axis=1)
        has_later_children = (self.children > node_numbers).all(axis=1)
        require((is_leaf | has_later_children).all(), "order of a tree's nodes")
        require((self.roots[1:] > self.roots[:-1]).all(), "order of the trees' roots")
        require(
            max(self.roots.max(), self.children.max()) < n_nodes, "position of a node"
        )
        require(self.features.max() < n_columns, "position of a column")
        require(int(self.outputs.max()) + n_values <= n_classes, "position of a class")

    def credit(self, X: Block, directions: Floats) -> Floats:
        """Return each column's signed contribution to the rows' scores, (columns,).

        `directions` is (rows, classes): positive where a score should rise, and
        negative where it should fall. Each step from a node to its child adds the
        change in `values` × `directions` to the column that the node tests. On held-out
        rows a useless column gets about zero, whereas its impurity importance would be
        large.
        """
        n_columns, n_rows = X.shape
        n_values = self.values.shape[1]
        # Of two classes, trees hold only the second.
        directions = directions[:, -n_values:]
        contributions = np.zeros(n_columns)
        # Every row walks down every tree, all of them one level at a time.
        rows, nodes = np.broadcast_arrays(np.arange(n_rows)[:, None], self.roots)
        while (is_split := self.children[nodes, 0] != nodes).any():
            rows = rows[is_split]
            nodes = nodes[is_split]
            features = self.features[nodes]
            is_above = X[features, rows] > self.thresholds[nodes]
            children = self.children[nodes, is_above.astype(int)]
            changes = self.values[children] - self.values[nodes]
            gains = (changes * directions[rows]).sum(axis=1)
            contributions += np.bincount(features, gains, minlength=n_columns)
            nodes = children
        return contributions


@kernel
def _sum_leaves(
    X: Block,
    roots: Nodes,
    outputs: Nodes,
    features: Nodes,
    thresholds: Points,
    children: Nodes,
    values: Points,
    tokens: Nodes,
    out: Points,
) -> None:
    """For each tree, find each row's leaf, and add that leaf's values to `out`."""
    n_rows = X.shape[1]
    token_of_row = np.empty(n_rows, np.uint32)
    value_of_row = token_of_row.view(np.float32)
    out[:] = 0
    for tree in range(len(roots)):
        if n_rows < MIN_SIMD_ROWS:
            for i in range(n_rows):
                node = roots[tree]
                while children[node, 0] != node:
                    is_above = X[features[node], i] > thresholds[node]
                    node = children[node, int(is_above)]
                token_of_row[i] = tokens[node]
        else:
            # Children come after their parent, so one pass over the nodes, each moving
            # on the rows that are at it, takes every row to its leaf.
            end = roots[tree + 1] if tree + 1 < len(roots) else len(features)
            token_of_row[:] = tokens[roots[tree]]
            for node in range(roots[tree], end):
                if children[node, 0] != node:
                    here = tokens[node]
                    low, high = tokens[children[node, 0]], tokens[children[node, 1]]
                    feature, threshold = features[node], thresholds[node]
                    for i in range(n_rows):
                        child = high if X[feature, i] > threshold else low
                        is_here = token_of_row[i] == here
                        token_of_row[i] = child if is_here else token_of_row[i]
        first = outputs[tree]
        if values.shape[1] == 1:
            for i in range(n_rows):
                out[first, i] += value_of_row[i]
        else:
            for k in range(values.shape[1]):
                for i in range(n_rows):
                    out[first + k, i] += values[token_of_row[i], k]


def joined(
    *,
    sizes: Any,
    outputs: Any,
    features: Any,
    thresholds: Any,
    children: Any,
    values: Any,
) -> Trees:
    """Make `Trees` of several trees' arrays, laid end to end.

    `sizes` has each tree's number of nodes. Children are numbered from their own
    tree's root, and are `NO_CHILD` at a leaf.
    """
    roots = np.cumsum(sizes) - sizes
    node_numbers = np.arange(len(children))[:, None]
    root_of_node = roots.repeat(sizes)[:, None]
    children = np.where(children == NO_CHILD, node_numbers, children + root_of_node)
    return Trees(
        roots=roots.astype(np.uint32),
        outputs=np.asarray(outputs, np.uint32),
        # scikit-learn gives a leaf a negative feature, which is never read.
        features=np.maximum(features, 0).astype(np.uint32),
        thresholds=_rounded_down(thresholds),
        children=np.ascontiguousarray(children, np.uint32),
        values=np.ascontiguousarray(values, np.float32),
    )


def _rounded_down(thresholds: Floats) -> Points:
    """Round down to float32: such a threshold splits float32 values just as before."""
    nearest = thresholds.astype(np.float32)
    next_lower = np.nextafter(nearest, np.float32(-np.inf))
    return np.where(nearest > thresholds, next_lower, nearest)


def extra_trees(
    X: Points,
    labels: Indices,
    weights: Floats,
    n_trees: int,
    max_features: float,
    min_rows: int,
    rng: Generator,
    directions: Floats | None = None,
) -> tuple[Trees, Floats]:
    """Fit extra-trees; return them and their columns' impurity importances.

    A split tries the share `max_features` of the columns, and a leaf has at least
    `min_rows` rows. The trees' sums are the class shares; with two classes,
    only the second is filled, and `directions` may make it monotone.
    """
    from sklearn.tree import ExtraTreeRegressor  # Predicting never imports it.

    n_classes = labels.max() + 1
    first_output = 1 if n_classes == 2 else 0
    # On indicators, squared error is the Gini impurity, and costs less for each call.
    indicators = (labels[:, None] == np.arange(first_output, n_classes)).astype(float)
    # Each fit advances this shared state, so refitting gives a different tree.
    state = np.random.RandomState(np.random.PCG64(rng.integers(WIDE_SEED_LIMIT)))
    n_tried = int(np.clip(max_features * X.shape[1], 1, MAX_COLUMNS_PER_SPLIT))
    estimator = ExtraTreeRegressor(
        max_features=n_tried,
        min_samples_leaf=min_rows,
        random_state=state,
        monotonic_cst=directions,
    )
    with unchecked():
        fitted_trees = [
            estimator.fit(X, indicators, weights, check_input=False).tree_
            for _ in range(n_trees)
        ]

    children = [(tree.children_left, tree.children_right) for tree in fitted_trees]
    trees = joined(
        sizes=np.array([tree.node_count for tree in fitted_trees]),
        outputs=[first_output] * n_trees,
        features=np.concatenate([tree.feature for tree in fitted_trees]),
        thresholds=np.concatenate([tree.threshold for tree in fitted_trees]),
        children=np.hstack(children).T,
        values=np.concatenate([tree.value[:, :, 0] for tree in fitted_trees]) / n_trees,
    )
    importances = [tree.compute_feature_importances() for tree in fitted_trees]
    # Where splits gain nothing, rounding may leave an importance NaN or below zero.
    return trees, np.nan_to_num(importances).clip(0).mean(axis=0)
