"""How two layers are joined, whatever their unit types."""

from typing import Any, Protocol

from torch import Tensor, dtype, nn

from dbn.rbm.couplings.convolution import Convolution
from dbn.rbm.couplings.dense import DENSE
from dbn.settings import Geometry


class Coupling(Protocol):
    """The term -h·up(v) of the energy: linear in the states, (rows, units), and in the weight."""

    @property
    def geometry(self) -> Geometry | None:
        """All that is stored of it, if its layers are maps."""

    def zeros(self, visible: int, hidden: int) -> Tensor:
        """A weight for layers of these sizes."""

    def up(self, visible: Tensor, weight: Tensor) -> Tensor: ...

    def down(self, hidden: Tensor, weight: Tensor) -> Tensor: ...

    def add_gradient(self, total: Tensor, kept: float, h: Tensor, v: Tensor, at: dtype) -> None:
        """total = kept · total + the weight's gradient of Σ h·up(v), with products `at` a dtype."""

    def transposed(self, weight: Tensor) -> tuple[Any, Tensor]:
        """The coupling and the weight under which up is down."""

    def tied(self, values: Tensor, hidden: bool) -> Tensor:
        """One side's values, each replaced by the mean of those that share its unit's bias."""

    def features(self, weight: Tensor) -> Tensor:
        """(features, visible): each hidden unit's weights, or one of each that shares them."""

    def module(self, weight: Tensor, bias: Tensor) -> nn.Module:
        """up(v) + bias, with copies of the two as its `weight` and `bias`."""

    def export(self, graph: Any, rows: str, weight: Any, bias: Any) -> str:
        """Add the module to an ONNX graph."""


def coupling_for(geometry: Geometry | None) -> Coupling:
    return Convolution(geometry) if geometry else DENSE
