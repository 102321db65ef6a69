"""Sums of decision trees, trained by a library and kept as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from umccm.core.arrays import Block, Floats, Indices, Points
from umccm.core.compiling import kernel
from umccm.core.estimators import unchecked
from umccm.core.graph import Tensor
from umccm.core.parts import Part, require, require_array

MOST_TRIED = 48  # columns, at each split of an extra-tree
NO_CHILD = -1  # what `joined` takes as a leaf's children, as scikit-learn has it
Nodes = NDArray[np.uint32]  # unsigned, so that compiled indexing has no sign to check


@dataclass(frozen=True)
class Trees(Part):
    """Trees whose leaves add up to one score a class.

    A row goes to a node's second child if its feature is above the threshold. Children
    come after their parent, and a leaf is its own child. Tree t has the nodes from
    `roots[t]` to the next root; its leaf's `values` start at class `outputs[t]`.
    """

    tag = "trees"
    roots: Nodes
    outputs: Nodes
    features: Nodes
    thresholds: Points
    children: Nodes  # (nodes, 2)
    values: Points  # (nodes, 1), or (nodes, classes)

    def __call__(self, X: Block, out: Points) -> None:
        arrays = (self.features, self.thresholds, self.children, self.values)
        _sum_leaves(X, self.roots, self.outputs, *arrays, out)

    def export(self, X: Tensor, n_classes: int) -> Tensor:
        """Return the same sums in an ONNX graph, (rows, classes)."""
        nodes = np.arange(len(self.features))
        trees = self.roots.searchsorted(nodes, "right") - 1
        roots, is_leaf = self.roots[trees].astype(int), self.children[:, 0] == nodes
        low, high = np.where(is_leaf, 0, self.children.T - roots)
        is_first = np.arange(self.values.shape[1]) == 0  # Every leaf needs a value.
        leaves, places = np.nonzero(is_leaf[:, None] & (is_first | (self.values != 0)))
        arrays = {
            "nodes_treeids": trees,
            "nodes_nodeids": nodes - roots,
            "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_featureids": self.features,
            "nodes_values": self.thresholds,
            "nodes_truenodeids": low,
            "nodes_falsenodeids": high,
            "target_treeids": trees[leaves],
            "target_nodeids": (nodes - roots)[leaves],
            "target_ids": self.outputs[trees[leaves]] + places,
            "target_weights": self.values[leaves, places],
        }
        lists = {name: array.tolist() for name, array in arrays.items()}
        X = X.astype(np.float32)
        return X.apply("TreeEnsembleRegressor", n_targets=n_classes, **lists).astype(
            float
        )

    def check(self, n_columns: int, n_classes: int) -> None:
        roots, children, (n_nodes, width) = self.roots, self.children, self.values.shape
        for array in (roots, self.outputs):
            require_array(array, np.uint32, len(roots))
        require_array(self.features, np.uint32, n_nodes)
        require_array(self.thresholds, np.float32, n_nodes)
        require_array(children, np.uint32, n_nodes, 2)
        require_array(self.values, np.float32, n_nodes, width)
        itself = np.arange(n_nodes)[:, None]  # Every walk has to end.
        require(
            ((children == itself).all(1) | (children > itself).all(1)).all(), "tree"
        )
        require((roots[1:] > roots[:-1]).all(), "roots")
        require(max(roots.max(), children.max()) < n_nodes, "position")
        require(self.features.max() < n_columns, "position")
        require(int(self.outputs.max()) + width <= n_classes, "position")

    def credit(self, X: Block, wanted: Floats) -> Floats:
        """Return how far each column's splits move the rows' scores as `wanted`.

        `wanted` is (rows, classes). On rows that extra-trees never saw, useless columns
        earn about nothing, whereas their impurity importance is large.
        """
        credits = np.zeros(len(X))
        wanted = wanted[:, -self.values.shape[1] :]
        rows, nodes = np.broadcast_arrays(np.arange(X.shape[1])[:, None], self.roots)
        while (inner := self.children[nodes, 0] != nodes).any():
            rows, nodes = rows[inner], nodes[inner]
            features = self.features[nodes]
            sides = (X[features, rows] > self.thresholds[nodes]).astype(int)
            after = self.children[nodes, sides]
            gains = ((self.values[after] - self.values[nodes]) * wanted[rows]).sum(1)
            credits += np.bincount(features, gains, len(X))
            nodes = after
        return credits


@kernel
def _sum_leaves(
    X: Block,
    roots: Nodes,
    outputs: Nodes,
    features: Nodes,
    thresholds: Points,
    children: Nodes,
    values: Points,
    out: Points,
) -> None:
    n_rows = X.shape[1]
    at = np.empty(n_rows, np.uint32)
    out[:] = 0
    for t in range(len(roots)):
        end = roots[t + 1] if t + 1 < len(roots) else len(features)
        if n_rows < 16:
            for i in range(n_rows):
                node = roots[t]
                while children[node, 0] != node:
                    node = children[node, int(X[features[node], i] > thresholds[node])]
                at[i] = node
        else:
            # Testing every split on all rows, in SIMD, beats following each row's path.
            at[:] = roots[t]
            for number in range(roots[t], end):
                node = np.uint32(number)
                low, high = children[node, 0], children[node, 1]
                if low != node:
                    feature, threshold = features[node], thresholds[node]
                    for i in range(n_rows):
                        child = high if X[feature, i] > threshold else low
                        at[i] = child if at[i] == node else at[i]
        for k in range(values.shape[1]):
            sums = out[outputs[t] + k]
            for i in range(n_rows):
                sums[i] += values[at[i], k]


def joined(
    sizes: Any, outputs: Any, features: Any, thresholds: Any, children: Any, values: Any
) -> Trees:
    """Join trees whose children are numbered from their own root, or -1 at a leaf."""
    roots = np.cumsum(sizes) - sizes
    itself = np.arange(len(children))[:, None]
    children = np.where(
        children == NO_CHILD, itself, children + roots.repeat(sizes)[:, None]
    )
    # Rounded down, a threshold parts float32 values exactly as before.
    near = thresholds.astype(np.float32)
    return Trees(
        roots.astype(np.uint32),
        np.asarray(outputs, np.uint32),
        np.maximum(features, 0).astype(np.uint32),
        np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near),
        np.ascontiguousarray(children, np.uint32),
        np.ascontiguousarray(values, np.float32),
    )


def extra_trees(
    X: Points,
    labels: Indices,
    weights: Floats,
    n_trees: int,
    max_features: float,
    least_rows: int,
    rng: Generator,
) -> tuple[Trees, Floats]:
    """Fit extra-trees; return them and their column importances.

    The trees' sums are the class shares; with two classes, only the second is filled.
    """
    from sklearn.tree import ExtraTreeRegressor  # Predictions do without it.

    n_classes = labels.max() + 1
    first = int(n_classes == 2)
    # On indicators, squared error is the Gini impurity, and costs less for each call.
    targets = (labels[:, None] == np.arange(first, n_classes)).astype(float)
    state = np.random.RandomState(np.random.PCG64(rng.integers(2**63)))
    n_tried = int(np.clip(max_features * X.shape[1], 1, MOST_TRIED))
    grower = ExtraTreeRegressor(
        max_features=n_tried, min_samples_leaf=least_rows, random_state=state
    )
    with unchecked():
        grown = [
            grower.fit(X, targets, weights, check_input=False).tree_
            for _ in range(n_trees)
        ]
    trees = joined(
        np.array([tree.node_count for tree in grown]),
        [first] * n_trees,
        np.concatenate([tree.feature for tree in grown]),
        np.concatenate([tree.threshold for tree in grown]),
        np.hstack([(tree.children_left, tree.children_right) for tree in grown]).T,
        np.concatenate([tree.value[:, :, 0] for tree in grown]) / n_trees,
    )
    importances = [tree.compute_feature_importances() for tree in grown]
    return trees, np.nan_to_num(importances).clip(0).mean(axis=0)
