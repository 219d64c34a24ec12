"""Reflections in the coordinate axes, and the parities of fields under them.

Points and vectors are complex numbers x + jy. The fundamental domain of a symmetric section is the half or
the quarter that lies on the positive side of each of its mirror axes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from ..geometry.curves import Curves
from ..geometry.outline import Outline, convert_to_xy
from ..physics.components import Order
from ..physics.problem import Problem

Mirrors = tuple[bool, bool]  # Whether the section is invariant under x → -x, and under y → -y.
Reflection = tuple[int, int]  # The factors, 1 or -1, of x and of y.
Parity = tuple[int, int]  # Under x → -x, and under y → -y: 0 if a field is even, and 1 if it is odd.


def list_reflections(mirrors: Mirrors) -> list[Reflection]:
    """Return the one, two or four reflections that `mirrors` generate, starting with the identity."""
    has_x_mirror, has_y_mirror = mirrors
    return [(x, y) for x in (1, -1)[: 1 + has_x_mirror] for y in (1, -1)[: 1 + has_y_mirror]]


def compute_image_sign(reflection: Reflection, parity: Parity) -> int:
    """Return the factor, 1 or -1, by which `reflection` multiplies a field of this `parity`."""
    return reflection[0] ** parity[0] * reflection[1] ** parity[1]


def build_sign_matrix(mirrors: Mirrors, parities: Iterable[Parity]) -> np.ndarray:
    """Return the sign of each of `parities` under the reflections of `mirrors`, as (parity, reflection)."""
    reflections = list_reflections(mirrors)
    return np.array(
        [[compute_image_sign(reflection, parity) for reflection in reflections] for parity in parities], float
    )


def compute_parity(order: Order, mirrors: Mirrors) -> Parity:
    """Return the parity of the derivative `order` of an even field. It is 0 for an axis with no mirror."""
    return order[0] % 2 * mirrors[0], order[1] % 2 * mirrors[1]


def reflect_points(z: np.ndarray, reflection: Reflection) -> np.ndarray:
    """Return the points or vectors `z` under `reflection`."""
    x_sign, y_sign = reflection
    return x_sign * z.real + 1j * y_sign * z.imag


def compute_images(z: np.ndarray, mirrors: Mirrors) -> np.ndarray:
    """Return the points or vectors `z` under all reflections of `mirrors`, as (reflection, *z.shape)."""
    return np.array([reflect_points(z, reflection) for reflection in list_reflections(mirrors)])


def reflect_outline(outline: Outline, reflection: Reflection) -> Outline:
    """Return `outline` under `reflection`. Each point keeps its value of the curve parameter."""
    start, velocity, acceleration = (
        reflect_points(z, reflection) for z in (outline.start, outline.velocity, outline.acceleration)
    )
    return Outline(start, velocity, acceleration, outline.sweep)


def reflect_curves(curves: Curves, reflection: Reflection) -> Curves:
    """Return `curves` under `reflection`. A single mirror exchanges left and right, so offsets flip sign."""
    x_sign, y_sign = reflection
    return Curves(reflect_outline(curves.base, reflection), curves.offset * x_sign * y_sign)


def fold_outline(wall: Outline, mirrors: Mirrors) -> Outline:
    """Return the part of the symmetric `wall` that lies in the fundamental domain of `mirrors`."""
    is_on_axis = abs(convert_to_xy(wall.middle)) < 1e-9 * abs(wall.middle)[:, None]
    wall = wall.split(is_on_axis @ np.array(mirrors))
    is_fundamental = ((convert_to_xy(wall.middle) > 0) | ~np.array(mirrors)).all(axis=1)
    first_index = np.argmax(is_fundamental & ~np.roll(is_fundamental, 1))
    return wall[(first_index + np.arange(is_fundamental.sum())) % len(wall)]


def unfold_outline(part: Outline, mirrors: Mirrors) -> Outline:
    """Return the closed wall that starts with the fundamental `part` and continues with its images.

    Consecutive images run in opposite directions relative to `part`.
    """
    for reflection in compress([(-1, 1), (1, -1)], mirrors):
        part = Outline.join([part, reflect_outline(part, reflection).reverse()])
    return part


@dataclass(frozen=True, eq=False)
class MirroredProblem:
    """A problem, with the subset of its mirror symmetries that a solver uses."""

    problem: Problem
    mirrors: Mirrors

    @cached_property
    def parities(self) -> list[Parity]:
        """The parity of the field of each source term."""
        return [compute_parity(term.order, self.mirrors) for term in self.problem.source_terms]

    @cached_property
    def terms_by_parity(self) -> dict[Parity, np.ndarray]:
        """The indices of the source terms of each parity."""
        return {
            parity: np.flatnonzero([term_parity == parity for term_parity in self.parities])
            for parity in self.parities
        }

    @cached_property
    def is_coupled(self) -> np.ndarray:
        """Whether the source and the witness of each component have equal parity. If not, it is zero."""
        pairs = zip(*self.problem.pairs, strict=True)
        return np.array([self.parities[source] == self.parities[witness] for source, witness in pairs])
