"""Write a fitted classifier as one ONNX graph. docs/reference/onnx.md has its contract.

Each part adds its own operators. This module adds the inputs and outputs, and is the
only one that imports onnx.
"""

import json
import os
from importlib.metadata import version
from numbers import Real
from typing import Any

import numpy as np

from umccm.core.arrays import Indices
from umccm.core.graph import OPSETS, Graph, Node, Tensor
from umccm.core.output import replacing
from umccm.parsing.names import listed, shown
from umccm.parsing.schema import Schema
from umccm.persistence.onnx_inputs import Input, declare

try:
    from onnx import helper, numpy_helper
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "ONNX export needs the onnx package: pip install 'umccm[onnx]'", name="onnx"
    ) from error

OUTPUTS = ("label", "probabilities")
# The oldest version that has our opsets, since runtimes refuse versions that they do
# not know yet.
IR_VERSION = 8


def trace(model: Any) -> tuple[list[Input], Tensor]:
    """Return the inputs of a new graph, and the probabilities that follow from them."""
    schema = model.schema_
    _refuse_free_text(schema)
    columns = np.sort(schema.used)
    if not hasattr(model, "committee_"):
        inputs, tensors = _inputs(schema, columns)
        return inputs, model.predictor_.export(tensors)
    encoding, committee = model.encoding_, model.committee_
    if encoding.takes_sparse:  # Members see few of a sparse matrix's columns.
        columns = committee.columns
    inputs, tensors = _inputs(schema, columns)
    return inputs, committee.export(encoding.export(tensors, committee.columns))


def _refuse_free_text(schema: Schema) -> None:
    """ONNX's standard operators cannot split a text into words as training did."""
    if not len(schema.worded):
        return
    names = listed([shown(schema.titles[j]) for j in schema.worded])
    raise ValueError(
        f"ONNX cannot read the words in {names}; to export, fit again without that "
        'free text: call it "ignored" in column_kinds, or give it to --ignore'
    )


def _inputs(schema: Schema, columns: Indices) -> tuple[list[Input], dict[int, Tensor]]:
    """Return the inputs for some columns, and each one's tensor once it is read."""
    titles = {j: schema.titles[j] for j in columns.tolist()}
    graph = Graph({*OUTPUTS, *titles.values()})
    inputs = {}
    for j, title in titles.items():
        # An input has its column's name, unless that is empty or an output's.
        name = graph.new_name(title) if title in ("", *OUTPUTS) else title
        inputs[j] = declare(graph, schema, j, name)
    return list(inputs.values()), {j: each.read for j, each in inputs.items()}


def write(
    inputs: list[Input],
    probabilities: Tensor,
    decisions: Tensor,
    classes: list[Any],
    path: str | os.PathLike[str],
) -> None:
    """Write the file atomically. `decisions` has positions among `classes`."""
    if not isinstance(classes[0], str | Real):
        raise ValueError(
            f"labels such as {classes[0]!r} cannot be exported; fit on text or integers"
        )
    labels = np.array(classes, object if isinstance(classes[0], str) else None)
    body = _graph(inputs, decisions.rows_of(labels), probabilities, len(classes))
    proto = helper.make_model(
        body,
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*each) for each in OPSETS.items()],
        producer_name="umccm",
        producer_version=version("umccm"),
    )
    helper.set_model_props(proto, {"classes": json.dumps(classes)})
    with replacing(path) as scratch:
        scratch.write_bytes(proto.SerializeToString())


def _graph(
    inputs: list[Input], label: Tensor, probabilities: Tensor, n_classes: int
) -> Any:
    """Translate our traced graph into onnx's."""
    graph = probabilities.graph
    # The results have made-up names so far; these nodes give them their public ones.
    renamings = [
        Node("Identity", [result.name], name, domain="", attributes={})
        for name, result in zip(OUTPUTS, (label, probabilities), strict=True)
    ]
    return helper.make_graph(
        nodes=[_node(node) for node in graph.nodes + renamings],
        name="umccm",
        inputs=[_port(i.given.name, i.given, [1], i.meaning) for i in inputs],
        outputs=[
            _port("label", label, []),
            _port("probabilities", probabilities, [n_classes]),
        ],
        initializer=[
            numpy_helper.from_array(array, name)
            for name, array in graph.constants.items()
        ],
    )


def _node(node: Node) -> Any:
    attributes = dict(node.attributes)
    for key, value in attributes.items():
        if isinstance(value, np.dtype):  # ONNX names a type by a number.
            attributes[key] = helper.np_dtype_to_tensor_dtype(value)
    return helper.make_node(
        node.operator, node.inputs, [node.output], domain=node.domain, **attributes
    )


def _port(name: str, tensor: Tensor, shape: list[int], meaning: str = "") -> Any:
    """Declare an input or an output, of any number of rows of this `shape`."""
    kind = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(name, kind, ["rows", *shape], meaning)
