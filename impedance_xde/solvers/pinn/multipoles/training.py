"""Training multipoles, and adding more where the wall is fitted worst, until the tolerance is met."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ....errors import InputError
from ....numerics.underflow import UNDERFLOW_THRESHOLD
from ....physics.operating_point import OperatingPoint
from ....physics.problem import WALL
from ...protocol import TerminationReason, ToleranceFunction
from ...settings import Settings
from ..model import Model
from ..problem import Collocation, NetworkProblem, PointWeights
from ..trainer import Trainer, TrainingResult
from ..weights import MultipoleCenters, Weights
from .centers import RefinementMarkers, add_centers, create_centers, transfer_centers
from .discretization import Discretization
from .readout import ImpedanceEstimate, estimate_impedance
from .unfolding import build_unfolded_model
from .wall import Wall

MAX_EQUATION_LOSS = 1e-12  # Relative. A pde that is equivalent to the original leaves only rounding errors.

# Chosen for the least time on the survey's chambers. They change the work, and not the error bar.
DIGITS_PER_ORDER = 2.5  # Beyond the first two. A surface impedance costs one digit.
TARGET_FRACTION = 0.3  # Of the tolerance. The margin spares the next frequencies any refinement.
UNMARKED_FRACTION = (
    0.15  # Of the error. The points with the smallest errors may only be polluted by the others.
)
MAX_ORDER = 6
MAX_STALLED_REFINEMENTS = 3
MIN_PROGRESS = 0.8  # A refinement has stalled if it leaves more than this fraction of the least error so far.


class MultipoleTrainer(Trainer):
    """An iteration is one addition of units, with the solution for the output layer that follows it."""

    def __init__(self, problem: NetworkProblem, settings: Settings) -> None:
        super().__init__(problem, settings)
        self.wall = Wall(problem)
        self.get_discretization = lru_cache(3)(
            partial(Discretization, problem.problem, self.wall, self.tolerance)
        )

    def create_weights(self, previous: Weights | None = None) -> Weights:
        digits = self.problem.problem.has_wall_part - np.log10(self.tolerance)
        centers = create_centers(self.wall, int(np.clip(np.ceil((digits - 2) / DIGITS_PER_ORDER), 2, 5)))
        if previous and not previous.centers:
            raise InputError(
                "solver.initial_weights: that run trained dense layers, and this case takes multipoles"
            )
        if previous:
            transferred = transfer_centers(self.wall, centers, previous.centers, previous.mirrors)
            centers = transferred if self.get_discretization(transferred).is_within_limits else centers
        return Weights(centers=centers)

    def get_training_points(
        self, weights: Weights, point: OperatingPoint
    ) -> tuple[Collocation, PointWeights]:
        discretization = self.get_discretization(weights.centers)
        has_wall_part = self.problem.problem.has_wall_part
        return discretization.collocation, discretization.training.compute_point_weights(point, has_wall_part)

    def build_user_model(self, weights: Weights) -> Model:
        return build_unfolded_model(
            self.problem, self.get_discretization(weights.centers), weights, self.settings
        )

    def train(
        self, weights: Weights, point: OperatingPoint, tolerance_function: ToleranceFunction
    ) -> TrainingResult:
        centers = weights.centers or self.create_weights().centers
        best, least_error_ratio, stalled_count = None, np.inf, 0
        while True:
            model = self.restore_model(Weights(centers=centers), point)
            self.history.append(self.run_training(model, 1)[-1])
            if self.history[-1][0] > MAX_EQUATION_LOSS:
                raise InputError(
                    f"multipoles cannot solve this pde, whose loss stays at {self.history[-1][0]:.3g}; "
                    "set solver.hidden_layers, or train result.model(frequency)"
                )
            estimate = estimate_impedance(model.net, self.get_discretization(centers), point)
            allowed = tolerance_function(estimate.values)
            errors = estimate.errors + estimate.rounding_errors
            error_ratio = (errors / allowed).max()
            result = TrainingResult(model.net.export_state(), estimate.values, errors, sum(self.history[-1]))
            if error_ratio <= 1:
                return result
            stalled_count = 0 if error_ratio < MIN_PROGRESS * least_error_ratio else stalled_count + 1
            if best is None or error_ratio < least_error_ratio:
                best, least_error_ratio = result, error_ratio
            if reason := self.find_limit(result.loss):
                return best._replace(termination_reason=reason)
            is_only_rounding = (
                estimate.errors <= np.maximum(estimate.rounding_errors, TARGET_FRACTION * allowed)
            ).all()
            if stalled_count >= MAX_STALLED_REFINEMENTS or is_only_rounding:
                return best._replace(termination_reason=TerminationReason.STALLED)
            for candidate in _generate_refinements(
                centers, self._add_centers(centers, estimate, allowed, point)
            ):
                if self.get_discretization(candidate).is_within_limits:
                    centers = candidate
                    break
            else:
                return best._replace(termination_reason=TerminationReason.STALLED)

    def _add_centers(
        self,
        centers: MultipoleCenters,
        estimate: ImpedanceEstimate,
        allowed: np.ndarray,
        point: OperatingPoint,
    ) -> MultipoleCenters:
        points = self.get_discretization(centers).validation.points
        source, witness = self.problem.problem.pairs
        error_ratios = estimate.errors / np.maximum(allowed, estimate.rounding_errors)
        fractions = (estimate.error_fractions[..., source] + estimate.error_fractions[..., witness]) / 2
        indicator = (fractions * error_ratios[:, None]).max(axis=(0, 2))
        descending = np.argsort(-indicator)
        remaining = np.cumsum(indicator[descending][::-1])[::-1]
        marked = descending[
            remaining >= min(max(TARGET_FRACTION, UNMARKED_FRACTION * remaining[0]), remaining[0])
        ]

        worst_source = source[error_ratios.max(axis=0).argmax()]
        mismatch, slope = (
            np.bincount(points.panel, points.length * item[:, worst_source] ** 2)
            for item in estimate.mismatch
        )
        wavelength = 2 * np.pi * np.sqrt(mismatch / (slope + UNDERFLOW_THRESHOLD))[points.panel]
        markers = RefinementMarkers(
            points.z[marked], points.normal[marked], wavelength[marked], indicator[marked] / TARGET_FRACTION
        )
        is_wall_part_missed = len(error_ratios) > WALL and error_ratios[WALL].max() > 1
        return add_centers(self.wall, centers, markers, abs(point.eta) if is_wall_part_missed else np.inf)


def _generate_refinements(
    current: MultipoleCenters, extended: MultipoleCenters
) -> Iterator[MultipoleCenters]:
    """Yield all the added centers, and then only the first ones, which matter most.

    Without any, raise the order.
    """
    added_count = len(extended) - len(current)
    if not added_count and current.order < MAX_ORDER:
        yield replace(current, order=current.order + 1)
    for divisor in (1, 2, 4) if added_count else ():
        count = len(current) + -(-added_count // divisor)
        yield MultipoleCenters(extended.positions[:count], extended.depths[:count], current.order)
