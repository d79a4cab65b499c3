"""A fine-tuned model as one ONNX graph, from raw input to the answer."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from dbn.data.encoding.arrays import ArrayEncoder
from dbn.data.encoding.calendar import PERIODS, Date
from dbn.data.encoding.columns import Category, Number
from dbn.data.encoding.documents import DocumentEncoder
from dbn.data.encoding.encoder import TableEncoder
from dbn.data.encoding.scaler import LINEAR_WITHIN, Scaler
from dbn.data.encoding.steps import Steps
from dbn.errors import DBNError
from dbn.finetune.network import Network
from dbn.models.predictor import Predictor
from dbn.rbm.units.base import Layout
from dbn.rbm.units.layout import make_units

_OPSETS = {"": 17, "ai.onnx.ml": 3}
_IR_VERSION = 8


class _Graph:
    """Collects nodes. An input that is not a name becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self.widths: dict[str, int] = {}

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"dbn/{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def input(self, name: str, kind: type, *shape: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, _code(kind), ["rows", *shape]))
        return name

    def output(self, name: str, value: str, kind: type, *shape: int) -> None:
        taken = {entry.name for entry in self.inputs}
        name = f"output_{name}" if name in taken else name
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, _code(kind), ["rows", *shape]))

    def cast(self, value: str, kind: type) -> str:
        return self("Cast", value, to=_code(kind))

    def as_maps(self, rows: str, shape: tuple[int, ...]) -> str:
        images = self("Reshape", rows, [-1, *(*shape, 1)[:3]])
        return self("Transpose", images, perm=[0, 3, 1, 2])

    def as_rows(self, maps: str) -> str:
        return self("Flatten", self("Transpose", maps, perm=[0, 2, 3, 1]))

    def means(self, field: str, layout: Layout) -> str:
        blocks, start = [], 0
        for kind, size in layout:
            own = self("Slice", field, [start], [start + size], [1])
            blocks.append(make_units([(kind, size)]).export(self, own))
            start += size
        return self("Concat", *blocks, axis=1)

    def _constant(self, value: Any) -> str:
        name = f"dbn/constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _code(kind: type) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(kind))


def to_onnx(predictor: Predictor) -> bytes:
    graph, encoder = _Graph(), predictor.encoder
    rows = _table(graph, encoder) if isinstance(encoder, TableEncoder) else _array(graph, encoder)
    if not predictor.members:
        raise DBNError(
            "Boosting and TF-IDF cannot be exported. Use `dbn predict` or MLflow, or another model."
        )
    nets = [_fields(graph, rows, member) for member in predictor.members]
    outputs = graph("Mean", *(fields[-1] for fields in nets))
    predictor.task.export(graph, outputs, nets[0][len(predictor.layer_names) - 1])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "dbn", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*entry) for entry in _OPSETS.items()],
        ir_version=_IR_VERSION,
    )
    if isinstance(encoder, DocumentEncoder):
        helper.set_model_props(model, {"words": json.dumps(encoder.vocabulary.words)})
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def _fields(graph: _Graph, rows: str, network: Network) -> list[str]:
    """Each layer's output before its activation."""
    fields = []
    for layer in network.layers:
        weight, bias = (tensor.numpy() for tensor in layer[0].parameters())
        fields.append(layer.coupling.export(graph, rows, weight, bias))
        graph.widths[fields[-1]] = len(bias)
        rows = graph.means(fields[-1], layer.layout) if layer.layout else fields[-1]
    return fields


def _array(graph: _Graph, encoder: ArrayEncoder) -> str:
    values = graph("Flatten", graph.input("input", np.float32, *encoder.shape))
    if isinstance(encoder, DocumentEncoder):  # it takes counts: ONNX cannot split words alike
        return values
    scaled = _scaled(graph, graph.cast(values, np.float64), encoder.scaler)
    if encoder.contrast:
        return encoder.contrast.export(graph, scaled, encoder.shape)
    if not encoder.threshold:
        return scaled
    return graph.cast(graph("Greater", scaled, np.float32(0.5)), np.float32)


def _table(graph: _Graph, encoder: TableEncoder) -> str:
    numbers = {*encoder.number_names, *(column.name for column in encoder.dates)}
    for name in encoder.names:
        graph.input(name, np.float64 if name in numbers else object)

    def position(name: str, levels: list[str], unlisted: int = -1) -> str:
        places = {"": -1} | {level: n for n, level in enumerate(levels)}
        lookup = {"keys_strings": list(places), "values_int64s": list(places.values())}
        return graph("LabelEncoder", name, domain="ai.onnx.ml", default_int64=unlisted, **lookup)

    blocks = []
    for column in encoder.columns:
        if isinstance(column, Number):
            values = graph("Unsqueeze", column.name, [1])
            values = _within(graph, values, column.scaler.range) if column.held else values
            values = _scaled(graph, values, column.scaler)
            blocks.append(_risen(graph, values, column) if isinstance(column, Steps) else values)
        elif isinstance(column, Date):
            blocks.append(_scaled(graph, _calendar(graph, column), column.scaler))
        elif isinstance(column, Category):
            places = position(column.name, column.levels, column.unlisted)
            blocks.append(graph("Gather", column.codebook(), places))
        else:
            missing = (
                graph("IsNaN", column.name)
                if column.name in numbers
                else graph("Equal", position(column.name, [""]), 0)
            )
            blocks.append(graph.cast(graph("Unsqueeze", missing, [1]), np.float32))
    return graph("Concat", *blocks, axis=1)


def _risen(graph: _Graph, scaled: str, column: Steps) -> str:
    edges = np.array(column.edges, np.float32)
    shares = graph("Div", graph("Sub", scaled, edges[:-1]), np.diff(edges))
    return graph("Clip", shares, np.float32(0), np.float32(1))


def _calendar(graph: _Graph, column: Date) -> str:
    """From Unix seconds, as no operator of this opset can take a string apart."""
    seconds, (first, last) = graph("Unsqueeze", column.name, [1]), column.span
    since = graph("Sub", _within(graph, seconds, column.span), first)
    features = [graph("Sub", graph("Mul", since, 2 / (last - first or 1)), 1.0)]
    if column.cycles:
        periods = np.array([PERIODS[cycle] for cycle in column.cycles])
        angles = graph("Mul", graph("Mod", seconds, periods, fmod=1), 2 * np.pi / periods)
        angles = graph.cast(angles, np.float32)  # not every runtime has a cosine of doubles
        features += [graph.cast(graph(wave, angles), np.float64) for wave in ("Sin", "Cos")]
    return graph("Concat", *features, axis=1)


def _within(graph: _Graph, values: str, ends: tuple[float, float]) -> str:
    """ONNX leaves open what Clip makes of NaN."""
    return graph("Where", graph("IsNaN", values), values, graph("Clip", values, *ends))


def _scaled(graph: _Graph, values: str, scaler: Scaler) -> str:
    filled = graph("Where", graph("IsNaN", values), scaler.fill, values)
    scaled = graph("Div", graph("Sub", filled, scaler.offset), scaler.scale)
    scaled = graph.cast(scaled, np.float32)
    if scaler.units == "bernoulli":
        return graph("Clip", scaled, np.float32(0), np.float32(1))
    inner = graph("Clip", scaled, np.float32(-LINEAR_WITHIN), np.float32(LINEAR_WITHIN))
    excess = graph("Log", graph("Add", graph("Abs", graph("Sub", scaled, inner)), np.float32(1)))
    return graph("Add", inner, graph("Mul", graph("Sign", scaled), excess))
