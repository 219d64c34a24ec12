"""The apertures in elegant's twiss output.

A MAXAMP sets the pipe for the elements that follow it. The row before an aperture element shows that
element's sizes instead of its own, and ChamberShape keeps a collimator's shape after the collimator.
"""

from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...machine.apertures import MIN_PLACEHOLDER_SIZE, Aperture

PIPE_TYPE = "MAXAMP"
COLLIMATOR_SHAPES = {"ECOL": "ellipse", "RCOL": "rectangle"}  # For a file without ChamberShape.
# The sizes of the others are distances to the nearest obstacle, and imply no shape.
APERTURE_ELEMENT_TYPES = {
    PIPE_TYPE,
    *COLLIMATOR_SHAPES,
    "SCRAPER",
    "SPEEDBUMP",
    "TAPERAPC",
    "TAPERAPE",
    "TAPERAPR",
    "APCONTOUR",
}
CHAMBER_SHAPES = {"roun": "ellipse", "elli": "ellipse", "rect": "rectangle"}  # By their first four letters.


class StatedAperture(NamedTuple):
    half_sizes: tuple[float, float]
    shape: str | None = None  # None if the file does not determine it.


def read_apertures(columns: dict[str, np.ndarray], default_shape: str | None) -> list[Aperture | None]:
    """Return the aperture of each row. `default_shape` applies where `columns` determine no shape."""
    names = columns["ElementName"]
    if not {"xAperture", "yAperture"} <= columns.keys():
        return [None] * len(names)
    if any(columns[key].dtype.kind != "f" for key in ("xAperture", "yAperture")):
        raise InputError("the columns xAperture and yAperture must hold floating-point numbers")
    types = [*columns.get("ElementType", [""] * len(names)), ""]
    pipe = StatedAperture((np.inf, np.inf))
    apertures: list[Aperture | None] = [None]  # The row _BEG_ is no element.
    for index in range(1, len(names)):
        element_type = types[index]
        half_sizes = float(columns["xAperture"][index]), float(columns["yAperture"][index])
        stated = StatedAperture(half_sizes, _read_shape(columns, index, element_type))
        if element_type == PIPE_TYPE:
            pipe = stated
        elif half_sizes == pipe.half_sizes:
            stated = pipe
        elif element_type not in APERTURE_ELEMENT_TYPES:
            if types[index + 1] not in APERTURE_ELEMENT_TYPES:  # The sizes are those of aperture_data.
                pipe = stated
            stated = pipe
        apertures.append(_build_aperture(names[index], stated, default_shape))
    return apertures


def _read_shape(columns: dict[str, np.ndarray], index: int, element_type: str) -> str | None:
    """Return the shape that the element at row `index` defines, or None."""
    if "ChamberShape" in columns and element_type in (PIPE_TYPE, *COLLIMATOR_SHAPES):
        return CHAMBER_SHAPES.get(columns["ChamberShape"][index][:4])
    return COLLIMATOR_SHAPES.get(element_type)


def _build_aperture(name: str, stated: StatedAperture, default_shape: str | None) -> Aperture | None:
    x, y = stated.half_sizes
    if not (x > 0 and y > 0):
        raise InputError(f"{name}: xAperture = {x:g} m and yAperture = {y:g} m must be positive")
    if min(x, y) >= MIN_PLACEHOLDER_SIZE:
        return None
    shape = stated.shape or default_shape
    if not shape:
        raise InputError(
            f"{name}: the shape for xAperture = {x:g} m and yAperture = {y:g} m is ambiguous; "
            'give lattice.aperture_shape = "ellipse" or "rectangle"'
        )
    return Aperture("circle", (x,)) if shape == "ellipse" and x == y else Aperture(shape, (x, y))
