"""The JSON half of each stored model. Reading it needs no torch."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from pydantic import BaseModel

from dbn.data.encoding.encoder import Encoder
from dbn.data.target import Target
from dbn.settings import Geometry
from dbn.store.models import DESCRIPTION as DESCRIPTION
from dbn.store.models import WEIGHTS as WEIGHTS

StoredLayout = list[tuple[str, int]]


class Description(BaseModel):
    """`estimator` holds a scikit-learn estimator's own arguments and labels."""

    FORMAT: ClassVar[int] = 2
    encoder: Encoder
    estimator: dict[str, Any] = {}
    weights_sha256: str = ""
    sha256: str = ""  # of all the rest; format 1 has none


class Kind(BaseModel):
    FORMAT: ClassVar[int] = Description.FORMAT
    kind: Literal["predictor", "belief"]


class LayerDescription(BaseModel):
    outputs: int
    units: Sequence[tuple[str, int]] | None
    geometry: Geometry | None = None


class PredictorDescription(Description):
    """`members` nets of these `layers` are averaged; or else `trees` has the sizes of `Trees`,
    or `tfidf` those of a `TfidfLinear`."""

    kind: Literal["predictor"] = "predictor"
    target: Target
    layer_names: list[str]
    layers: list[LayerDescription]
    members: int = 1
    trees: list[int] = []
    tfidf: list[int] = []


class LayerInfo(BaseModel):
    name: str
    curves: dict[str, list[float]] = {}
    warnings: list[str] = []


class BeliefDescription(Description):
    kind: Literal["belief"] = "belief"
    layers: list[LayerInfo]
    hidden: list[StoredLayout]
    geometries: list[Geometry | None] = []
    classes: list[str]
    companion: StoredLayout | None
    machine: bool = False
    topics: list[list[str]] = []
    score_quantiles: list[float] = []
