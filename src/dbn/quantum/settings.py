"""The settings of a ground state, with their defaults; docs/quantum.md gives their meanings."""

from typing import Annotated

from pydantic import Field

from dbn.settings import Auto, Count, NonNegative, Positive, Schedule, Settings

MAX_CHAINS, MAX_HIDDEN = 20_000, 10_000
Chains = Annotated[int, Field(ge=2, le=MAX_CHAINS)]


class Form(Settings):
    """All that a random wave function needs to know."""

    hidden: Annotated[int, Field(ge=1, le=MAX_HIDDEN)]
    symmetric: bool | Auto = "auto"
    phase: bool | Auto = "auto"


class Fit(Settings):
    """How tomography fits the measurements: the keys of `rbm` that it uses."""

    epochs: Count = 50
    batch_size: Count = 100
    learning_rate: Positive = 0.01
    schedule: Schedule = "linear"
    weight_decay: NonNegative = 0.0


class Descent(Settings):
    """How an arm lowers the energy: the keys of `finetune` that it uses."""

    epochs: Count = 300
    batch_size: Chains = 1000
    learning_rate: Positive = 0.2
    schedule: Schedule = "linear"
    diagonal_shift: Positive = 0.01
