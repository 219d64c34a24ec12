"""The apertures and tilts of Accelerator Toolbox elements."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import shapely

from ...errors import InputError
from ...machine.apertures import MIN_PLACEHOLDER_SIZE, OPEN_GAP_ASPECT_RATIO, Aperture, compute_rotation

if TYPE_CHECKING:
    import at

ELLIPSE_VERTEX_COUNT = 96  # Of the polygon that represents an asymmetrically clipped ellipse.
LIMIT_SIGNS = np.array([-1, 1, -1, 1])  # Of x_min, x_max, y_min and y_max.
OFFSET_DECIMALS = 12  # Rounding keeps equal apertures equal, so that they are solved once.


def read_tilt(element: at.Element) -> float:
    """Return the rotation of `element` about the beam axis, in radians from x towards y."""
    rotation = getattr(element, "R1", None)
    return (
        0.0 if rotation is None else round(float(np.arctan2(rotation[0, 2], rotation[0, 0])), OFFSET_DECIMALS)
    )


def read_aperture(element: at.Element) -> Aperture | None:
    """Return the aperture of `element` in the beam's frame, or None if it has none."""
    semi_axes = _read_distances(element, ("EApertures", "Axes"), np.ones(2))
    distances = _read_distances(element, ("RApertures", "Limits"), LIMIT_SIGNS)
    shape = _build_shape(semi_axes, distances)
    if shape is None:
        return None
    tilt = read_tilt(element)
    # T1 translates the beam into the element's frame, and T2 translates it back.
    shifts = [
        sign * complex(vector[0], vector[2])
        for key, sign in (("T1", -1), ("T2", 1))
        if (vector := getattr(element, key, None)) is not None
    ]
    offset = shape.offset * compute_rotation(tilt) + (np.mean(shifts) if shifts else 0)
    return replace(
        shape, offset=complex(np.round(offset, OFFSET_DECIMALS)), tilt=0.0 if shape.kind == "circle" else tilt
    )


def _read_distances(element: at.Element, keys: tuple[str, ...], signs: np.ndarray) -> tuple[float, ...]:
    """Return the least distances from the axis in the attributes `keys`, with inf for a placeholder."""
    distances = np.full(len(signs), np.inf)
    for key in keys:
        values = np.ravel(getattr(element, key, 0)).astype(float)
        if not values.any():
            continue
        if len(values) != len(signs) or not (values * signs > 0).all():
            raise InputError(
                f"{element.FamName}: {key} is {values.tolist()}, "
                f"and must be {len(signs)} values that enclose the beam axis"
            )
        distances = np.minimum(distances, values * signs)
    return tuple(np.where(distances < MIN_PLACEHOLDER_SIZE, distances, np.inf).tolist())


@lru_cache(maxsize=1024)
def _build_shape(semi_axes: tuple[float, float], distances: tuple[float, ...]) -> Aperture | None:
    """Return the intersection of an ellipse and a rectangle, whose sides are at `distances` from the axis."""
    a, b = semi_axes
    sides = np.minimum(distances, [a, a, b, b])
    if np.isinf(sides).all():
        return None
    if max(a, b) < np.inf:
        if (sides == [a, a, b, b]).all():
            return Aperture("circle", (a,)) if a == b else Aperture("ellipse", (a, b))
        if np.hypot(max(sides[:2]) / a, max(sides[2:]) / b) > 1:
            return _clip_ellipse(a, b, *sides.tolist())
    open_distance = max(OPEN_GAP_ASPECT_RATIO * sides.min(), sides[np.isfinite(sides)].max())
    left, right, bottom, top = np.where(np.isinf(sides), open_distance, sides).tolist()
    centre = complex(right - left, top - bottom) / 2
    return Aperture("rectangle", ((left + right) / 2, (bottom + top) / 2), centre)


def _clip_ellipse(a: float, b: float, left: float, right: float, bottom: float, top: float) -> Aperture:
    if left == right and bottom == top:
        return Aperture("rectellipse", (right, top, a, b))
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_VERTEX_COUNT, endpoint=False)
    ellipse = shapely.Polygon(np.column_stack([a * np.cos(angles), b * np.sin(angles)]))
    points = ellipse.intersection(shapely.box(-left, -bottom, right, top)).exterior.coords[:-1]
    sizes = " ".join(f"{1e3 * size:.5g}" for size in (a, b, -left, right, -bottom, top))
    return Aperture(f"clipped ellipse {sizes}", vertices=tuple((x, y, 0.0) for x, y in points))
