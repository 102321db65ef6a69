"""Record a calculation as ONNX operators, without importing onnx.

A part's `export` does with tensors what its `__call__` does with arrays. Tensors are
(rows, columns), and hold doubles unless they are codes or feed trees.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from umccm.core.arrays import Floats

OPSETS = {"": 18, "ai.onnx.ml": 3}  # the opset version of each ONNX domain
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")


class Node(NamedTuple):
    """One operator. Its fields are the arguments of `onnx.helper.make_node`."""

    operator: str
    inputs: list[str]
    output: str
    domain: str
    attributes: dict[str, Any]  # an `np.dtype` stands for ONNX's number for it


@dataclass
class Graph:
    """The operators so far, in order, and their constants."""

    names: set[str]  # the tensor names in use
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)

    def new_name(self, name: str) -> str:
        """Reserve a unique name, by appending underscores until it is unused."""
        while name in self.names or not name:
            name += "_"
        self.names.add(name)
        return name

    def constant(self, values: Any, dtype: Any = None) -> "Tensor":
        """Store an array in the graph, and return it as a tensor."""
        name = self.new_name(f"constant:{len(self.constants)}")
        array = np.asarray(values, dtype)
        self.constants[name] = array
        return Tensor(self, name, array.dtype)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. In arithmetic, numbers and arrays take on its type."""

    graph: Graph
    name: str
    dtype: Any

    def apply(
        self, operator: str, *others: Any, dtype: Any = None, **attributes: Any
    ) -> "Tensor":
        """Return an operator's output, by default of this tensor's type."""
        graph = self.graph
        inputs = [self.name, *(self._operand(other).name for other in others)]
        output = graph.new_name(f"{operator}:{len(graph.nodes)}")
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        graph.nodes.append(Node(operator, inputs, output, domain, attributes))
        return Tensor(graph, output, np.dtype(dtype or self.dtype))

    def _operand(self, other: Any) -> "Tensor":
        """Return a tensor as it is, and anything else as a constant of our type."""
        if isinstance(other, Tensor):
            return other
        return self.graph.constant(other, self.dtype)

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.apply("MatMul", other)

    def __mod__(self, divisor: float) -> "Tensor":
        # ONNX's remainder of floats has the dividend's sign; NumPy's has the divisor's.
        rest = self.apply("Mod", divisor, fmod=1)
        return where(rest < 0, rest + divisor, rest)

    def __floordiv__(self, divisor: float) -> "Tensor":
        # This matches NumPy. floor(x / divisor) can differ near a multiple of it.
        return ((self - self % divisor) / divisor).apply("Round")

    def __abs__(self) -> "Tensor":
        return self.apply("Abs")

    def __lt__(self, other: Any) -> "Tensor":
        return self.apply("Less", other, dtype=bool)

    def __ge__(self, other: Any) -> "Tensor":
        return self.apply("GreaterOrEqual", other, dtype=bool)

    def equals(self, other: Any) -> "Tensor":
        return self.apply("Equal", other, dtype=bool)

    def is_nan(self) -> "Tensor":
        return self.apply("IsNaN", dtype=bool)

    def astype(self, dtype: Any) -> "Tensor":
        return self.apply("Cast", dtype=dtype, to=np.dtype(dtype))

    def zeros_like(self, dtype: Any) -> "Tensor":
        shape = self.apply("Shape", dtype=np.int64)
        return self.graph.constant(0, dtype).apply("Expand", shape)

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.apply("Max", low).apply("Min", high)

    def take(self, columns: Any) -> "Tensor":
        """Return `self[:, columns]`."""
        columns = np.asarray(columns)
        is_list = columns.ndim == 1 and len(columns) > 0
        if is_list and (np.diff(columns) == 1).all():
            # Slice copies consecutive columns at once, and Gather one value at a time.
            starts = self._integers(columns[:1])
            ends = self._integers(columns[-1:] + 1)
            axes = self._integers([1])
            return self.apply("Slice", starts, ends, axes)
        return self.apply("Gather", self._integers(columns), axis=1)

    def reshape(self, *shape: int) -> "Tensor":
        """Give each row this shape."""
        return self.apply("Reshape", self._integers([0, *shape]))  # 0 keeps the rows.

    def reduce(self, how: str, axis: int = 1) -> "Tensor":
        """Return the "Sum", "Min" or "Max" along an axis, as with `keepdims=True`."""
        return self.apply(f"Reduce{how}", self._integers([axis]))

    def sum_in_order(self) -> "Tensor":
        """Add up along the first axis, from first to last."""
        # ReduceSum may add in any order, and so round in another way.
        running_sums = self.apply("CumSum", self._integers(0))
        return running_sums.apply("Gather", self._integers(-1))

    def squared_distances(self, vectors: Any) -> "Tensor":
        """Return each row's squared distances to some vectors, (rows, vectors)."""
        vectors = vectors.astype(float)
        # |x − v|² = |x|² + |v|² − 2 x·v. In doubles, that loses no digit of a float32.
        lengths = (self * self).reduce("Sum") + (vectors**2).sum(axis=1)
        squared: Tensor = lengths - self @ (2 * vectors.T)
        return squared

    def argmax(self) -> "Tensor":
        """Return the position of each row's first greatest value, of shape (rows,)."""
        return self.apply("ArgMax", dtype=np.int64, axis=1, keepdims=0)

    def rows_of(self, table: Any) -> "Tensor":
        """Use this tensor as indices: return `table[self]`. -1 is the last row."""
        return self.graph.constant(table).apply("Gather", self)

    def _integers(self, numbers: Any) -> "Tensor":
        """Return a constant of ONNX's type for indices, axes and shapes."""
        return self.graph.constant(numbers, np.int64)


def where(condition: Tensor, then: Any, otherwise: Tensor) -> Tensor:
    """Choose between two values, in the type of the second."""
    if not isinstance(then, Tensor):
        then = otherwise.graph.constant(then, otherwise.dtype)
    return condition.apply("Where", then, otherwise, dtype=otherwise.dtype)


def hstack(tensors: list[Tensor]) -> Tensor:
    """Put tensors of one type side by side."""
    return tensors[0].apply("Concat", *tensors[1:], axis=1)


def total(tensors: list[Tensor]) -> Tensor:
    """Add tensors up."""
    return sum(tensors[1:], tensors[0])


def steps_reached(x: Tensor, steps: Floats) -> Tensor:
    """Apply `searchsorted(side="right")` to each column of `x`; NaN gives 0.

    `steps` is (columns, steps), ascending in each column. This is a binary search, as
    comparing all at once would need a tensor of rows × columns × steps.
    """
    n_columns, n_steps = steps.shape
    depth = max(1, n_steps.bit_length())
    # Each column gets a slot for each count that the search can reach: slot n holds the
    # nth step. The spare ones hold NaN, which no value reaches.
    n_slots = 2**depth
    padded = np.full((n_columns, n_slots), np.nan)
    padded[:, 1 : n_steps + 1] = steps
    slots = x.graph.constant(padded.ravel())
    first_slots = x.graph.constant(np.arange(n_columns) * n_slots, np.int64)

    reached = first_slots
    for level in reversed(range(depth)):
        further = reached + 2**level
        reached = where(x >= slots.apply("Gather", further), further, reached)
    return reached - first_slots


def interpolated(x: Tensor, knots: Floats, levels: Floats) -> Tensor:
    """Interpolate each column of `x` linearly, as `np.interp` does.

    `knots` and the curve's `levels` at them are (columns, knots).
    """
    n_columns, n_knots = knots.shape
    x = x.clip(knots[:, 0], knots[:, -1])
    # The linear pieces of all the columns are numbered consecutively.
    first_pieces = np.arange(n_columns) * (n_knots - 1)
    piece: Tensor = steps_reached(x, knots[:, 1:-1]) + first_pieces

    widths = np.diff(knots)
    widths = np.where(widths > 0, widths, np.inf)  # Equal knots must not give 0 ÷ 0.
    start = piece.rows_of(knots[:, :-1].ravel())
    width = piece.rows_of(widths.ravel())
    level = piece.rows_of(levels[:, :-1].ravel())
    rise = piece.rows_of(np.diff(levels).ravel())
    return (x - start) / width * rise + level
