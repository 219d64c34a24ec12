"""The points and the features of dense layers at one level of refinement."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....numerics.underflow import norm
from ....physics.operating_point import OperatingPoint
from ...settings import NetworkSettings
from ..network.basis import Basis
from ..network.network import Network
from ..weights import Feature, RefinementLevel, Weights
from .cells import Cells
from .features import MIN_SHARP_ANGLE, select_features
from .points import Points
from .readout import ImpedanceEstimate

INITIAL_ORDER = 6  # Of the Gauss rules. Each level adds two.
TRAINING_POINT_FACTOR = 30  # Training keeps about this many interior points, times the order squared.
FEATURE_THRESHOLD_DIVISOR = 4  # For each level, up to the fourth.
MAX_ENTRY_COUNT = 1.2e7  # Basis functions times points. The memory then stays near 2 GB.
ROUNDING_ERROR = 2e-11  # Of a read-out, relative.


class Validation(NamedTuple):
    """The impedance from points that were not trained on. Arrays have the shape (part, component)."""

    values: np.ndarray
    network_errors: np.ndarray  # What training can reduce.
    quadrature_errors: np.ndarray
    estimate: ImpedanceEstimate

    @property
    def errors(self) -> np.ndarray:
        return self.network_errors + self.quadrature_errors


class Discretization:
    def __init__(
        self, cells: Cells, settings: NetworkSettings, min_feature_fraction: float, level: RefinementLevel
    ) -> None:
        """The first level takes the features that hold at least `min_feature_fraction` of the field."""
        self.cells = cells
        self.problem = cells.problem
        self.settings = settings
        self.level = level
        self.order = INITIAL_ORDER + 2 * level.everywhere
        self._feature_threshold = min_feature_fraction / FEATURE_THRESHOLD_DIVISOR ** min(max(level), 4)
        self._basis: Basis | None = None

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        problem = self.problem.problem
        is_re_entrant = problem.outline.exterior_angles.min() < -MIN_SHARP_ANGLE
        depth = self.level.at_corners + is_re_entrant if problem.has_wall_part else 0
        return select_features(self.problem, self._feature_threshold, depth)

    @cached_property
    def training(self) -> Points:
        interior_count, wall_count = self.settings.domain_points, self.settings.boundary_points
        order, wall_order = self.order, 2 * self.order + 2
        points = self.cells.build_points(order, wall_order)
        if interior_count or wall_count:
            order = (
                int(np.ceil(order * np.sqrt(interior_count / len(points.interior))))
                if interior_count
                else order
            )
            wall_order = -(-wall_order * wall_count // len(points.wall)) if wall_count else wall_order
            points = self.cells.build_points(order, wall_order)
        return points.subsample(
            interior_count or TRAINING_POINT_FACTOR * self.order**2, self.problem.beam_scale
        )

    def is_within_limits(self, width: int) -> bool:
        """Return whether a last layer of `width` keeps the memory, and the time of a step, in bounds."""
        image_count = self.cells.image_count
        column_count = 3 * width + len(self.features) * (image_count + 1) / 2
        return len(self._validation_rules[-1].z) * column_count * image_count**0.5 < MAX_ENTRY_COUNT

    def validate(
        self, point: OperatingPoint, differentiate_outputs: Callable[[np.ndarray], np.ndarray]
    ) -> Validation:
        """`differentiate_outputs` gives derivatives up to second order, as (derivative, point, output)."""
        rules = self._validation_rules
        derivatives = np.split(
            differentiate_outputs(np.r_[rules[0].z, rules[1].z]), [len(rules[0].z)], axis=1
        )
        coarse, fine = (
            ImpedanceEstimate(self.problem, rule, values, point.kappa)
            for rule, values in zip(rules, derivatives, strict=True)
        )
        values = fine.terms.sum(axis=0, keepdims=True)
        change = fine.terms - coarse.terms  # Its sum could vanish by chance, but its norm cannot.
        rounding_errors = ROUNDING_ERROR * self.problem.problem.compute_error_scale(values)
        return Validation(
            values, fine.errors[None], 2 * abs(change.sum(axis=0)) + norm(change) + rounding_errors, fine
        )

    def validate_weights(self, network: Network, weights: Weights) -> Validation:
        """`network` has the architecture of `weights`."""

        def differentiate_outputs(z: np.ndarray) -> np.ndarray:
            self._basis = self._basis or Basis(network, z, 2)
            self._basis.network = network
            return self._basis.differentiate_outputs(weights)

        assert weights.operating_point
        return self.validate(weights.operating_point, differentiate_outputs)

    @cached_property
    def _validation_rules(self) -> list[Points]:
        """Two finer rules than that for training."""
        return [self.cells.build_points(self.order + n, 2 * self.order + 3 + 3 * n) for n in (2, 4)]
