"""From the shapes that the params give to each layer's units and coupling, without weights."""

import math
from collections.abc import Mapping, Sequence

from dbn.errors import DBNError
from dbn.rbm.couplings import coupling_for
from dbn.rbm.model import Sides
from dbn.rbm.units.base import Layout
from dbn.rbm.units.layout import make_units
from dbn.settings import MAX_MAP_UNITS, Geometry, LayerShape

Blueprint = Sequence[Sides]  # from the data upwards


def blueprint(
    data: Layout, shapes: Mapping[str, LayerShape], image: tuple[int, ...] | None = None
) -> list[Sides]:
    """`image` is the data's (height, width[, channels]), if it has one."""
    layers = []
    for name, shape in shapes.items():
        layers.append(sides := _sides(data, image, name, shape))
        data, image = sides.passes_up
    return layers


def architecture(layers: Blueprint) -> str:
    """Such as 784-500, or 784-32c5p2-500: 32 filters of 5 x 5, pooled 2 x 2, below 500 units."""

    def title(sides: Sides) -> str:
        if g := sides.coupling.geometry:
            return f"{g.filters}c{g.kernel}" + f"p{g.pool}" * (g.pool > 1)
        return str(make_units(sides.hidden).size)

    return "-".join([str(make_units(layers[0].visible).size), *map(title, layers)])


def _sides(below: Layout, image: tuple[int, ...] | None, name: str, shape: LayerShape) -> Sides:
    """`auto` gives binary units over bounded ones, and rectified units over measurements."""
    automatic = "bernoulli" if make_units(below).bounded else "rectified"
    kind = automatic if shape.units == "auto" else shape.units
    if shape.window is None:
        return Sides(below, [(kind, shape.hidden)])
    geometry = _geometry(image, name, shape)
    if geometry.pool > 1:
        if not (pooled := make_units([(kind, 1)]).pooled_as):
            raise DBNError(f"layers.{name}.pool: {kind} units cannot pool. Set it to 1.")
        kind = f"{pooled}({geometry.above[1]}, {geometry.filters}, {geometry.pool})"
    return Sides(below, [(kind, math.prod(geometry.above))], coupling_for(geometry))


def _geometry(image: tuple[int, ...] | None, name: str, shape: LayerShape) -> Geometry:
    if image is None:
        raise DBNError(
            f"layers.{name}.filters: the rows below it are not images. Give it `hidden` instead."
        )
    below, given = (*image, 1)[:3], dict(shape.window or {})
    geometry = Geometry(below=below, filters=shape.hidden, **given)
    if min(geometry.above) < 1:
        raise DBNError(
            f"layers.{name}: the maps below it are {below[0]} x {below[1]}, too small for its "
            "kernel and pool. Lower those, or use larger images."
        )
    if math.prod(geometry.above) > MAX_MAP_UNITS:
        raise DBNError(
            f"layers.{name}.filters: its maps would be over the limit of {MAX_MAP_UNITS:,} units. "
            "Lower it, or data.image_size."
        )
    return geometry
