"""Every setting with its legal range and default; docs/params.md gives their meanings."""

import math
from collections.abc import Iterable
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

PRETRAINED = "pretrained"
STARTS = (PRETRAINED, "random", "random_relu")  # each has an arm, unless the params say otherwise
DENOISING, DBM = "denoising", "dbm"
FROM_A_STACK = (PRETRAINED, DENOISING, DBM)
MAX_SEEDS = 1000
RATING_KEYS = frozenset({"user", "item", "liked", "min_likes"})
TEXT_KEYS = ("text", "vocabulary", "stop_words", "min_documents", "characters")
TABLE_KEYS = (
    "drop",
    "categorical",
    "group",
    "time",
    "sheet",
    "encoding",
    "decimal",
    "date_order",
    "steps",
)
MAX_UNITS = 100_000
MAX_MAP_UNITS = 2_500_000  # of a convolutional layer
MAX_WEIGHTS = 250_000_000

Auto = Literal["auto"]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Width = Annotated[int, Field(ge=1, le=MAX_UNITS)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
OpenFraction = Annotated[float, Field(gt=0, lt=1)]
Column = str | int
Labels = Annotated[int, Field(ge=1)] | Literal["all"]

Rival = Literal["tuned_linear", "tuned_boosting", "forest", "frozen_linear", "frozen_boosting"]
RIVALS = get_args(Rival)
Schedule = Literal["constant", "linear", "cosine", "one_cycle"]
Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "float32", "bfloat16"]
Binarize = Literal["none", "threshold", "sample"]
DecimalMark = Literal["auto", ".", ","]
DateOrder = Literal["auto", "day_first", "month_first", "year_first"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class RunSettings(Settings):
    seed: Seed = 0
    device: Device = "auto"
    precision: Precision = "auto"


class DistributedSettings(Settings):
    processes: Annotated[int, Field(ge=1, le=256)] = 1
    nodes: Annotated[int, Field(ge=1, le=256)] = 1


class DataSettings(Settings):
    """How a source becomes rows."""

    source: str
    format: str = "auto"
    target: Column | None = None
    task: str = "auto"
    header: bool | Auto = "auto"
    separator: Annotated[str, Field(pattern=r'^(auto|blanks|[^"\r\n])$')] = "auto"
    encoding: str = "utf-8"
    sheet: str | int | None = None
    decimal: DecimalMark = "auto"
    date_order: DateOrder = "auto"
    drop: list[Column] = []
    categorical: list[Column] = []
    group: Column | None = None
    time: Column | None = None
    units: Literal["bernoulli", "gaussian"] | Auto = "auto"
    steps: Annotated[int, Field(ge=0, le=256)] | Auto = 0
    binarize: Binarize = "none"
    image_size: Annotated[int, Field(ge=1, le=256)] | None = None
    colour: bool = False
    local_contrast: Annotated[int, Field(ge=3, le=255)] | None = None
    validation: OpenFraction = 0.1
    test: OpenFraction = 0.2
    folds: Annotated[int, Field(ge=1, le=100)] | Auto = "auto"
    text: Column | None = None
    vocabulary: Width = 2000
    stop_words: Literal["english", "none"] | list[str] = "english"
    min_documents: Count = 2
    characters: Annotated[int, Field(ge=1, le=8)] | None = None
    user: Column = 0
    item: Column = 1
    liked: float | None = None
    min_likes: Annotated[int, Field(ge=3)] = 5

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("no such encoding; give one like cp1252 or utf-16") from None
        return name

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test leave no training rows; lower one of them")
        return self


class RBMSettings(Settings):
    """How one layer is pretrained."""

    units: str = "auto"
    epochs: Count = 50
    batch_size: Count | Auto = "auto"
    learning_rate: Positive | Auto = "auto"
    schedule: Schedule = "linear"
    momentum: Fraction = 0.9
    weight_decay: NonNegative = 2e-4
    algorithm: Literal["cd", "pcd", "tempering"] | Auto = "cd"
    k: Count = 1
    final_k: Count | None = None
    chains: Width | Auto = "auto"
    temperatures: Annotated[int, Field(ge=2, le=1000)] = 10
    centre: bool = True
    sparsity_target: OpenFraction | Auto | None = "auto"
    sparsity_cost: NonNegative = 0.1
    learn_variance: bool = True
    resample: bool = False


class DenoisingSettings(Settings):
    """How a layer is pretrained as a denoising autoencoder. Its epochs and batch are the RBM's."""

    corruption: OpenFraction = 0.4
    learning_rate: Positive = 0.01


class MachineSettings(Settings):
    """The joint training of a deep Boltzmann machine. All else is as for its top layer."""

    epochs: Count = 30
    learning_rate: Positive = 0.01
    top_rate: Annotated[float, Field(ge=0, le=1)] = 0.05
    k: Count = 5
    mean_field_steps: Annotated[int, Field(ge=1, le=1000)] = 3


class FinetuneSettings(Settings):
    """How one arm is trained by backprop."""

    epochs: Count = 20
    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)] = 5
    batch_size: Count | Auto = "auto"
    learning_rate: Positive | Annotated[list[Positive], Field(min_length=1, max_length=20)] = 2e-3
    pretrained_rate: NonNegative = 1.0
    zero_head: bool = False
    schedule: Schedule = "one_cycle"
    weight_decay: NonNegative = 0.01
    dropout: Fraction | Auto = "auto"
    input_dropout: Fraction | Auto = "auto"
    label_smoothing: Fraction = 0.1
    adversarial: NonNegative = 0.0
    shift: Annotated[int, Field(ge=0, le=64)] = 0
    flip: bool = False
    self_training: bool = False
    keep: Literal["best", "last"] = "best"
    metric: str = "auto"

    @property
    def augments(self) -> bool:
        return bool(self.shift or self.flip)

    @property
    def rates(self) -> list[float]:
        """The learning rates to choose from, lowest first."""
        given = self.learning_rate
        return sorted(set(given)) if isinstance(given, list) else [given]


class UpDownSettings(Settings):
    """The generative model of rows and labels together."""

    joint_epochs: Count = 50
    epochs: Count = 20
    learning_rate: Positive = 0.005
    generative_rate: Positive | None = None
    recognition_rate: Positive | None = None
    k: Count = 5
    final_k: Count | None = None
    discriminative_rate: NonNegative = 0.0
    input_dropout: Fraction = 0.0
    adversarial: NonNegative = 0.0


class GenerateSettings(Settings):
    """How long the samplers and the likelihood estimates run."""

    gibbs_steps: Count = 500
    ais_steps: Count = 500
    ais_chains: Annotated[int, Field(ge=2, le=MAX_UNITS)] = 32
    up_down: UpDownSettings | None = None


class Window(Settings):
    """What a convolutional layer's filters cover, and how their maps are pooled."""

    kernel: Annotated[int, Field(ge=1, le=33)] = 5
    pool: Annotated[int, Field(ge=1, le=8)] = 2
    padding: bool = True


class Geometry(Window):
    """A window on maps of a known size. Shapes are (height, width, channels)."""

    below: Annotated[tuple[int, ...], Field(strict=False, min_length=3, max_length=3)]
    filters: Width

    @property
    def margin(self) -> int:
        return self.kernel // 2 * self.padding

    @property
    def places(self) -> list[int]:
        """Where a filter fits, down and across."""
        return [side + 2 * self.margin - self.kernel + 1 for side in self.below[:2]]

    @property
    def pooled(self) -> tuple[int, ...]:
        return (*(side // self.pool for side in self.places), self.filters)

    @property
    def above(self) -> tuple[int, ...]:
        """The hidden units: those places that fill whole pooling windows."""
        return (*(side * self.pool for side in self.pooled[:2]), self.filters)


class LayerShape(Settings):
    """All that a randomly initialised net needs to know of a layer.

    With a `window` it is convolutional, and `hidden` counts its filters.
    """

    hidden: Width
    units: str = "auto"
    window: Window | None = None


def fewest_first(budgets: Iterable[Labels]) -> list[Labels]:
    """Each budget once."""
    return sorted(set(budgets), key=lambda labels: math.inf if labels == "all" else labels)


class Trials(Settings):
    """What every model is scored at: numbers of labels, from the fewest; seeds; a metric.

    The seeds fall into `repeats` equal runs, each with a stack of its own.
    """

    labels: list[Labels] = ["all"]
    stratified: bool = False
    metric: str = "auto"
    seeds: list[int] = [0]
    repeats: int = 1

    def repeat_of(self, seed: int) -> int:
        return self.seeds.index(seed) * self.repeats // len(self.seeds)
