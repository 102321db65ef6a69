"""Write a fitted classifier as one ONNX graph. docs/onnx.md has its contract.

Each part adds its own operators. This is the frame, and the only importer of onnx.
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
IR_VERSION = 8  # The first that has these opsets; runtimes refuse one newer than they.


def trace(model: Any) -> tuple[list[Input], Tensor]:
    """Return the inputs of a new graph, and the probabilities that follow from them."""
    schema = model.schema_
    _refuse_free_text(schema)
    used = np.sort(schema.used)
    if not hasattr(model, "committee_"):
        inputs, read = _inputs(schema, used)
        return inputs, model.predictor_.export(read)
    encoding, committee = model.encoding_, model.committee_
    if encoding.takes_sparse:  # Members see few of a sparse matrix's columns.
        used = committee.columns
    inputs, read = _inputs(schema, used)
    return inputs, committee.export(encoding.export(read, committee.columns))


def _refuse_free_text(schema: Schema) -> None:
    """ONNX's standard operators cannot split a text into words as training did."""
    if not len(schema.worded):
        return
    names = listed([shown(schema.titles[j]) for j in schema.worded])
    raise ValueError(
        f"ONNX cannot read the words in {names}; to export, fit again without that "
        'free text: call it "ignored" in column_kinds, or give it to --ignore'
    )


def _inputs(schema: Schema, used: Indices) -> tuple[list[Input], dict[int, Tensor]]:
    titles = {j: schema.titles[j] for j in used.tolist()}
    graph = Graph({*OUTPUTS, *titles.values()})
    names = {
        j: graph.new_name(t) if t in ("", *OUTPUTS) else t for j, t in titles.items()
    }
    inputs = {j: declare(graph, schema, j, name) for j, name in names.items()}
    return list(inputs.values()), {j: each.read for j, each in inputs.items()}


def write(
    inputs: list[Input],
    probabilities: Tensor,
    decided: Tensor,
    classes: list[Any],
    path: str | os.PathLike[str],
) -> None:
    """Write the file, whole or not at all. `decided` has positions among `classes`."""
    if not isinstance(classes[0], str | Real):
        raise ValueError(
            f"labels such as {classes[0]!r} cannot be exported; fit on text or integers"
        )
    labels = np.array(classes, object if isinstance(classes[0], str) else None)
    results, graph = (decided.rows_of(labels), probabilities), probabilities.graph
    named = list(zip(OUTPUTS, results, ([], [len(classes)]), strict=True))
    ends = [Node("Identity", [each.name], name, "", {}) for name, each, _ in named]
    body = helper.make_graph(
        [_node(node) for node in graph.nodes + ends],
        "umccm",
        [_port(each.given.name, each.given, [1], each.meaning) for each in inputs],
        [_port(*each) for each in named],
        [numpy_helper.from_array(a, name) for name, a in graph.constants.items()],
    )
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


def _node(node: Node) -> Any:
    attributes: dict[str, Any] = {
        key: helper.np_dtype_to_tensor_dtype(v) if isinstance(v, np.dtype) else v
        for key, v in node.attributes.items()
    }
    return helper.make_node(
        node.operator, node.inputs, [node.output], domain=node.domain, **attributes
    )


def _port(name: str, tensor: Tensor, shape: list[int], meaning: str = "") -> Any:
    kind = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(name, kind, ["rows", *shape], meaning)
