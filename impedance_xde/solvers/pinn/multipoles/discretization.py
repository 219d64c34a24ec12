"""The training and validation points for one set of multipole centers, and their weights in the loss."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....physics.beams import HardEdgedProfile
from ....physics.operating_point import OperatingPoint
from ....physics.problem import Problem
from ...symmetry import compute_images
from ..problem import Collocation, PointWeights
from ..weights import MultipoleCenters
from .wall import Wall, WallPoints

# Points on a panel whose convergence rate is 1: for each order of the multipoles, which adds two zeros to the
# mismatch, and in addition. They are the fewest with which no error bar of the survey understates.
TRAINING_POINT_COUNTS = np.array([1.9, 3.0])
VALIDATION_POINT_COUNTS = np.array([2.2, 3.0])
VALIDATION_POINTS_PER_DIGIT = 0.6  # Of the tolerance.
WHOLE_FIELD_FACTOR = 1.3  # On the validation points, where the read-out integrates more than the mismatch.
ALIASING = 3.0  # Relative to the mismatch, without the points per digit. It is worst in a round pipe.

MAX_UNIT_COUNT = 3200
MAX_ENTRY_COUNT = 4e7  # Units times validation points. The memory then stays near 2 GB.
MIN_SECOND_WEIGHT = 1e-8  # It holds p to the second condition where the impedance hardly depends on that.
MAX_SLOT_STIFFNESS = 30  # A slot weighs in the loss as if it were no narrower than a ripple over this.
# The multipoles solve the original equation exactly. Any other is evaluated at these points.
INTERIOR_POINTS = np.linspace(0.2, 0.9, 8) * np.exp(1j * np.linspace(0.1, 1.5, 8))


class WallRule(NamedTuple):
    points: WallPoints
    ripple: np.ndarray  # The wavenumber of a typical mismatch at each point.
    gap: np.ndarray  # The distance across the vacuum.

    def compute_condition_weights(self, point: OperatingPoint) -> tuple[np.ndarray, np.ndarray]:
        """Return how much a squared residual of each surface impedance condition changes Z_wall/Z_s."""
        ripple, a = np.hypot(self.ripple, point.kappa), abs(point.surface_coupling)
        first = self.points.length / (1 + abs(point.eta) * ripple + a / ripple)
        return first, first * ((a + point.kappa**2 / ripple) ** 2 + a / ripple + MIN_SECOND_WEIGHT)

    def compute_point_weights(self, point: OperatingPoint, has_wall_part: bool) -> PointWeights:
        """With these weights, the loss follows the error of the impedance."""
        ripple = np.hypot(self.ripple, point.kappa)
        stiffness = ripple + np.minimum(1 / self.gap, MAX_SLOT_STIFFNESS * ripple)
        interior, wall = np.ones(len(INTERIOR_POINTS)), self.points.length * stiffness
        if not has_wall_part:
            return PointWeights(interior, wall)
        first, second = self.compute_condition_weights(point)
        return PointWeights(interior, wall + first * stiffness**2, (first, second))


class Discretization:
    def __init__(self, problem: Problem, wall: Wall, tolerance: float, centers: MultipoleCenters) -> None:
        self.wall = wall
        self.centers = centers
        self.panels, rates = wall.refine_panels(centers)
        order = centers.order + 2 * problem.has_wall_part  # Its conditions hold second derivatives.
        self.training_counts = np.maximum(np.ceil(TRAINING_POINT_COUNTS @ (order, 1) / rates).astype(int), 2)

        extra_count = -VALIDATION_POINTS_PER_DIGIT * np.log10(tolerance)
        # The fraction of a mismatch that the validation rule may take for a smooth field.
        self.aliasing = ALIASING * np.exp(-2 * extra_count)
        count = VALIDATION_POINT_COUNTS @ (order, 1) + extra_count
        if not isinstance(problem.witness, HardEdgedProfile):
            count *= WHOLE_FIELD_FACTOR
        self.validation_counts = np.maximum(np.ceil(count / rates).astype(int), self.training_counts + 1)

        unit_count = centers.unit_count * (1 + problem.has_wall_part)
        entry_count = unit_count * self.validation_counts.sum() * 2 ** sum(wall.mirrors)
        self.is_within_limits = unit_count <= MAX_UNIT_COUNT and entry_count <= MAX_ENTRY_COUNT

    @cached_property
    def training(self) -> WallRule:
        return self.build_rule(self.training_counts)

    @cached_property
    def validation(self) -> WallRule:
        return self.build_rule(self.validation_counts)

    @property
    def collocation(self) -> Collocation:
        return Collocation(INTERIOR_POINTS, self.training.points.z, self.training.points.normal)

    def build_rule(self, counts: np.ndarray) -> WallRule:
        """Return the rule with `counts` points on each panel."""
        points = self.wall.build_points(self.panels, counts)
        positions = compute_images(self.centers.positions, self.wall.mirrors).ravel()
        ripple = (self.centers.order + 1) / abs(points.z[:, None] - positions).min(axis=1)
        return WallRule(points, ripple, self._gaps[points.panel])

    @cached_property
    def _gaps(self) -> np.ndarray:
        inward = 1j * self.panels.evaluate_tangent(0.5)[:, 0]
        return self.wall.cast_rays(self.panels.middle, inward / abs(inward), through_vacuum=True)
