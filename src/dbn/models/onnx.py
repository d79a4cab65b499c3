"""A fine-tuned model as one ONNX graph, from raw input to the answer."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from dbn.data.encoding.columns import Category, Number
from dbn.data.encoding.encoder import ArrayEncoder, TableEncoder
from dbn.data.encoding.scaler import LINEAR_WITHIN, Scaler
from dbn.models.predictor import Predictor
from dbn.rbm.units import Layout

_OPSETS = {"": 17, "ai.onnx.ml": 3}
_IR_VERSION = 8
_ACTIVATIONS = {
    "bernoulli": "Sigmoid",
    "rectified": "Relu",
    "softmax": "Softmax",
    "gaussian": "Identity",
}


class _Graph:
    """Collects nodes. An input that is not a name becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"dbn/{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def input(self, name: str, kind: int, *shape: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return name

    def output(self, name: str, value: str, kind: int, *shape: int) -> None:
        taken = {entry.name for entry in self.inputs}
        name = f"output_{name}" if name in taken else name
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))

    def _constant(self, value: Any) -> str:
        name = f"dbn/constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def to_onnx(predictor: Predictor) -> bytes:
    graph, encoder, target = _Graph(), predictor.encoder, predictor.target
    rows = _table(graph, encoder) if isinstance(encoder, TableEncoder) else _array(graph, encoder)
    fields = []
    for layer in predictor.network.layers:
        fields.append(graph("Gemm", rows, layer.weight.numpy(), layer.bias.numpy(), transB=1))
        rows = _means(graph, fields[-1], layer.units.layout()) if layer.units else fields[-1]

    if target.task == "classify":
        winner = graph("ArgMax", rows, axis=1, keepdims=0)
        labels = graph("Gather", np.array(target.classes, dtype=object), winner)
        graph.output("prediction", labels, TensorProto.STRING)
        graph.output(
            "probabilities", graph("Softmax", rows), TensorProto.FLOAT, len(target.classes)
        )
    elif target.task == "regress":
        value = graph("Cast", graph("Reshape", rows, [-1]), to=TensorProto.DOUBLE)
        value = graph("Add", graph("Mul", value, target.scale), target.mean)
        graph.output("prediction", value, TensorProto.DOUBLE)
    elif target.task == "recommend":
        graph.output("scores", rows, TensorProto.FLOAT, encoder.width)
    else:
        body = predictor.network.body
        graph.output("code", fields[len(body) - 1], TensorProto.FLOAT, len(body[-1].bias))
        rebuilt = _means(graph, rows, encoder.layout)
        graph.output("reconstruction", rebuilt, TensorProto.FLOAT, encoder.width)

    model = helper.make_model(
        helper.make_graph(graph.nodes, "dbn", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*entry) for entry in _OPSETS.items()],
        ir_version=_IR_VERSION,
    )
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def _array(graph: _Graph, encoder: ArrayEncoder) -> str:
    values = graph("Flatten", graph.input("input", TensorProto.FLOAT, *encoder.shape))
    scaled = _scaled(graph, graph("Cast", values, to=TensorProto.DOUBLE), encoder.scaler)
    if not encoder.threshold:
        return scaled
    return graph("Cast", graph("Greater", scaled, np.float32(0.5)), to=TensorProto.FLOAT)


def _table(graph: _Graph, encoder: TableEncoder) -> str:
    numbers = encoder.number_names
    for name in encoder.names:
        graph.input(name, TensorProto.DOUBLE if name in numbers else TensorProto.STRING)

    def position(name: str, levels: list[str]) -> str:
        lookup = {"keys_strings": levels, "values_int64s": list(range(len(levels)))}
        return graph("LabelEncoder", name, domain="ai.onnx.ml", default_int64=-1, **lookup)

    blocks = []
    for column in encoder.columns:
        if isinstance(column, Number):
            blocks.append(_scaled(graph, graph("Unsqueeze", column.name, [1]), column.scaler))
        elif isinstance(column, Category):
            blocks.append(graph("Gather", column.codebook(), position(column.name, column.levels)))
        else:
            missing = (
                graph("IsNaN", column.name)
                if column.name in numbers
                else graph("Equal", position(column.name, [""]), 0)
            )
            blocks.append(graph("Cast", graph("Unsqueeze", missing, [1]), to=TensorProto.FLOAT))
    return graph("Concat", *blocks, axis=1)


def _scaled(graph: _Graph, values: str, scaler: Scaler) -> str:
    filled = graph("Where", graph("IsNaN", values), scaler.fill, values)
    scaled = graph("Div", graph("Sub", filled, scaler.offset), scaler.scale)
    scaled = graph("Cast", scaled, to=TensorProto.FLOAT)
    if scaler.units == "bernoulli":
        return graph("Clip", scaled, np.float32(0), np.float32(1))
    inner = graph("Clip", scaled, np.float32(-LINEAR_WITHIN), np.float32(LINEAR_WITHIN))
    excess = graph("Log", graph("Add", graph("Abs", graph("Sub", scaled, inner)), np.float32(1)))
    return graph("Add", inner, graph("Mul", graph("Sign", scaled), excess))


def _means(graph: _Graph, field: str, layout: Layout) -> str:
    blocks, start = [], 0
    for kind, size in layout:
        blocks.append(
            graph(_ACTIVATIONS[kind], graph("Slice", field, [start], [start + size], [1]))
        )
        start += size
    return graph("Concat", *blocks, axis=1)
