"""The scattered field in a perfectly conducting rectangle, as one sine series for each side.

The series of a side cancels the free-space field on that side, and is zero on the other three.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.outline import Outline
from ...numerics.quadrature import build_gauss_rule
from ...physics.components import Order
from ...physics.operating_point import OperatingPoint
from ...physics.problem import Problem
from .round import MAX_RESOLVED_KAPPA

GAUSS_POINT_COUNT = 24  # Per quadrature panel of a side.
HALF_WAVES_PER_PANEL = 8  # Of the highest mode.


def is_rectangle(outline: Outline) -> bool:
    """Return whether `outline` consists of four straight lines that are parallel to the axes."""
    xy_products = outline.velocity.real * outline.velocity.imag
    return len(outline) == 4 and not outline.sweep.any() and abs(xy_products).max() < 1e-12


class SideSeries(NamedTuple):
    """The sine series of one side."""

    start: complex
    direction: complex  # The unit tangent.
    opposite_distance: float  # To the opposite side.
    wavenumbers: np.ndarray  # Along the side, with shape (mode,).
    decay_rates: np.ndarray  # Normal to the side, with shape (mode,).
    amplitudes: np.ndarray  # Shape (mode, source term).


class RectangleModes:
    """A truncated series for the rectangle. Its `values` have shape (1, component)."""

    MAX_MODE_COUNT = 1000  # Per side. Refinement stops once it is exceeded.
    is_exact = False  # Whether the truncation omits nothing.

    def __init__(self, problem: Problem, operating_point: OperatingPoint, refinement_factor: int) -> None:
        """Solve `problem` at `operating_point`, with `refinement_factor` times the initial mode count."""
        kappa = operating_point.kappa
        self.sides = [_expand_side(problem, kappa, index, refinement_factor) for index in range(4)]
        self.mode_count = max(len(side.wavenumbers) for side in self.sides)
        values = [
            self._evaluate_derivative(np.zeros(1), component.witness)[0, source]
            for component, source in zip(problem.components, problem.pairs.source, strict=True)
        ]
        self.values = np.array([values]) * problem.compute_averaging_gain(kappa)

    def _evaluate_derivative(self, z: np.ndarray, order: Order) -> np.ndarray:
        """Return the derivative `order` of the scattered fields at `z`, with shape (point, source term)."""
        total = np.zeros(())
        for start, direction, opposite_distance, k, decay_rates, amplitudes in self.sides:
            local_z = ((z - start) / direction)[:, None]
            for sign, depth in ((-1, local_z.imag), (1, 2 * opposite_distance - local_z.imag)):
                x_factor = 1j * k * direction.real - sign * decay_rates * direction.imag
                y_factor = 1j * k * direction.imag + sign * decay_rates * direction.real
                exponent = 1j * k * local_z.real - decay_rates * depth
                modes = x_factor ** order[0] * y_factor ** order[1] * np.exp(exponent)
                total = total - sign * modes.imag @ amplitudes
        return total

    def evaluate_field(self, z: np.ndarray) -> np.ndarray:
        """Return the beam's scattered field at the points `z`."""
        return self._evaluate_derivative(z, (0, 0))[:, 0]


def _expand_side(problem: Problem, kappa: float, side_index: int, refinement_factor: int) -> SideSeries:
    """Project the free-space fields at `kappa` onto the sines of the side `side_index`."""
    start = problem.outline.start[side_index]
    side_vector = problem.outline.velocity[side_index]
    opposite_distance = abs(problem.outline.velocity[side_index - 1])
    length = abs(side_vector)
    beam_distance = (-start / side_vector).imag * length  # Also the width of the field's peak on the side.
    length_to_peak_width = (
        length / beam_distance * np.sqrt(1 + min(kappa * beam_distance, MAX_RESOLVED_KAPPA) / 6)
    )
    mode_count = int(4 * refinement_factor * (1 + length_to_peak_width))

    breakpoints = start + side_vector * np.linspace(0, 1, mode_count // HALF_WAVES_PER_PANEL + 2)
    panels = Outline.from_lines(breakpoints[:-1], breakpoints[1:]).refine(
        problem.source.estimate_length_scale, np.pi
    )
    t, dt = build_gauss_rule(GAUSS_POINT_COUNT)
    z = panels.evaluate(t).ravel()
    weights = np.outer(panels.lengths, dt).ravel()
    k = np.pi * np.arange(1, mode_count + 1) / length
    decay_rates = np.hypot(k, kappa)
    amplitudes = np.sin(np.outer(k, abs(z - start))) * weights @ problem.compute_free_fields(z, kappa)
    amplitudes *= 2 / length / np.expm1(-2 * decay_rates * opposite_distance)[:, None]
    return SideSeries(start, side_vector / length, opposite_distance, k, decay_rates, amplitudes)
