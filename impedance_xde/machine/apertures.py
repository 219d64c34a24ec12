"""The aperture types of MAD-X, and their outlines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry import shapes
from ..geometry.outline import Outline

# In metres. A half-size from here up is a placeholder for an unknown one, such as 0.999999 or 9.999999.
MIN_PLACEHOLDER_SIZE = 0.99
OPEN_GAP_ASPECT_RATIO = 10  # The ratio of the open dimension to the gap, if the former is a placeholder.
ANGLE_TOLERANCE = 1e-6  # In radians: the rounding error of the angles in a table.


class ApertureType(NamedTuple):
    """One value of MAD-X's APERTYPE."""

    build_outline: Callable[..., Outline]  # Its arguments are the parameters.
    parameters: int
    positive_count: int  # The number of leading parameters that must be positive.


def _build_rectcircle(a: float, b: float, radius: float) -> Outline:
    return shapes.build_rectellipse(a, b, radius, radius)


def _build_octagon(a: float, b: float, first_angle: float, second_angle: float) -> Outline:
    """Return the octagon of half-sizes `a` and `b` whose first two vertices are at the given polar angles."""
    return shapes.build_octagon(
        a, b, max(a - b / np.tan(second_angle), 0), max(b - a * np.tan(first_angle), 0)
    )


APERTURE_TYPES = {
    "circle": ApertureType(lambda radius: shapes.build_ellipse(radius, radius), 1, 1),
    "ellipse": ApertureType(shapes.build_ellipse, 2, 2),
    "rectangle": ApertureType(shapes.build_rectangle, 2, 2),
    "rectcircle": ApertureType(_build_rectcircle, 3, 3),
    "lhcscreen": ApertureType(_build_rectcircle, 3, 3),
    "rectellipse": ApertureType(shapes.build_rectellipse, 4, 4),
    "racetrack": ApertureType(shapes.build_racetrack, 4, 2),
    "octagon": ApertureType(_build_octagon, 4, 2),
}


@dataclass(frozen=True)
class Aperture:
    """An aperture in metres and radians. `offset` is its centre, x + jy, in the beam's frame."""

    kind: str  # A key of `APERTURE_TYPES`, or the name of the file that gave `vertices`.
    parameters: tuple[float, ...] = ()
    offset: complex = 0j
    tilt: float = 0.0  # The rotation from x towards y.
    vertices: tuple[tuple[float, ...], ...] = ()  # Rows of (x, y, bulge).

    def __str__(self) -> str:
        tokens = [self.kind]
        for index, parameter in enumerate(self.parameters):
            is_angle = self.kind == "octagon" and index > 1
            tokens.append(f"{parameter:.4g} rad" if is_angle else f"{1e3 * parameter:.5g}")
        if self.tilt:
            tokens.append(f"tilted {self.tilt:.5g} rad")
        if self.offset:
            tokens.append(f"at ({1e3 * self.offset.real:g}, {1e3 * self.offset.imag:g})")
        return " ".join(tokens)

    @property
    def half_sizes(self) -> tuple[float, float]:
        """Half the width and half the height, before any tilt."""
        if self.vertices:
            half_width, half_height, _ = np.ptp(self.vertices, axis=0) / 2
            return half_width, half_height
        lengths = self.parameters[: APERTURE_TYPES[self.kind].positive_count]
        if len(lengths) % 2:  # The last length is a radius, which limits both planes.
            lengths += lengths[-1:]
        return min(lengths[::2]), min(lengths[1::2])

    def build_outline(self) -> Outline:
        """Return the tilted and offset outline in metres. Raise `InputError` for invalid `parameters`."""
        return (
            self._build_centred_outline()
            .transform_coordinates(0, compute_rotation(-self.tilt))
            .transform_coordinates(-self.offset, 1)
        )

    def _build_centred_outline(self) -> Outline:
        """Return the outline without `tilt` and `offset`."""
        if self.vertices:
            x, y, bulges = np.transpose(self.vertices)
            return shapes.build_polygon(x + 1j * y, bulges)
        if constraint := self._find_violated_constraint():
            values = " ".join(f"{parameter:g}" for parameter in self.parameters)
            raise InputError(f"{values} are not the half-sizes of a {self.kind}: {constraint}")
        if (
            max(self.half_sizes) >= MIN_PLACEHOLDER_SIZE
        ):  # A pair of jaws, with a placeholder for the open plane.
            max_half_size = OPEN_GAP_ASPECT_RATIO * min(self.half_sizes)
            return shapes.build_rectangle(*np.minimum(self.half_sizes, max_half_size))
        return APERTURE_TYPES[self.kind].build_outline(*self.parameters)

    def _find_violated_constraint(self) -> str | None:
        """Return a description of a constraint that `parameters` violate, or None if they are valid."""
        positive_count = APERTURE_TYPES[self.kind].positive_count
        if min(self.parameters[:positive_count]) <= 0 or min(self.parameters) < 0:
            return f"the first {positive_count} must be positive, and none may be negative"
        if self.kind == "racetrack":
            a, b, corner_a, corner_b = self.parameters
            if not (corner_a <= a and corner_b <= b):
                return f"the corner's semi-axes must not exceed {a:g} and {b:g}"
        if self.kind == "octagon":
            a, b, first_angle, second_angle = self.parameters
            diagonal_angle = np.arctan2(b, a)
            max_angle = np.pi / 2 + 10 * ANGLE_TOLERANCE
            if (
                not first_angle - ANGLE_TOLERANCE
                <= diagonal_angle
                <= second_angle + ANGLE_TOLERANCE
                <= max_angle
            ):
                return f"the angles must satisfy first ≤ {diagonal_angle:.6g} ≤ second ≤ π/2"
        return None


def compute_rotation(angle: float) -> complex:
    """Return exp(j `angle`). Rounded multiples of π/2 give exact results, to preserve symmetries."""
    quarter_turns = round(angle / (np.pi / 2))
    is_right_angle = abs(angle - quarter_turns * np.pi / 2) < ANGLE_TOLERANCE
    return 1j ** (quarter_turns % 4) if is_right_angle else complex(np.exp(1j * angle))
