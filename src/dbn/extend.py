"""What a unit type or a reader of your own is made of. docs/extending.md has examples."""

from dbn.compute.noise import Noise
from dbn.data.raw import RawData
from dbn.data.readers.base import Reader
from dbn.rbm.units.base import Units

__all__ = ["Noise", "RawData", "Reader", "Units"]
