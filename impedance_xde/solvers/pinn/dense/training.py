"""Training dense layers by Gauss-Newton, until the estimated error of the impedance meets the tolerance."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ....errors import InputError
from ....physics.operating_point import OperatingPoint
from ....physics.problem import INDIRECT
from ...protocol import TerminationReason, ToleranceFunction
from ...settings import Settings
from ..model import Model
from ..problem import Collocation, NetworkProblem, PointWeights
from ..trainer import Trainer, TrainingResult
from ..weights import RefinementLevel, Weights
from .cells import Cells
from .discretization import Discretization, Validation
from .initialization import LAST_LAYER_GROWTH, create_layers, resize_inputs, widen_layers
from .readout import SAFETY_FACTOR, compute_point_weights

MAX_LEVEL = 4
MAX_WIDTH = 500
MIN_FIELD_TOLERANCE = 1e-5  # Relative, of a total field.

# Chosen for the least time on the survey's chambers. They change the work, and not the error bar.
FIRST_WIDTH = 8
LAST_WIDTHS = (96, 72, 64)  # By the number of mirrors.
MAX_PROJECTED_STEPS = 10  # If the target is further away at the present rate, the network grows instead.
OVERFITTING_RATIO = 2.0  # Of the residual norms on the validation and on the training points.
QUADRATURE_ERROR_RATIO = 3.0  # Above this multiple of the network's error, points are added.
RELATIVE_RESIDUAL_RANGE = (1e-12, 0.1)  # Of the target for a source term.


class DenseTrainer(Trainer):
    """An iteration is one step of the hidden layers."""

    def __init__(self, problem: NetworkProblem, settings: Settings) -> None:
        super().__init__(problem, settings)
        self.get_discretization = lru_cache(2)(
            partial(Discretization, Cells(problem), self.settings, self.min_feature_fraction)
        )

    @property
    def min_feature_fraction(self) -> float:
        """Of the field. The read-out squares the field's error, and twenty features may each be left out."""
        return float(np.sqrt(self.tolerance) / 20)

    def create_weights(self, previous: Weights | None = None) -> Weights:
        requested = self.settings.hidden_layers
        if not previous:
            widths = requested or (FIRST_WIDTH, LAST_WIDTHS[sum(self.problem.mirrors)])
            points = self.get_discretization(RefinementLevel()).training
            return Weights(
                create_layers(self.problem, points.wall, points.length, list(widths), self.settings),
                self.settings.activation,
            )
        if not previous.hidden or previous.widths != list(requested or previous.widths):
            raise InputError(
                "solver.initial_weights: that run has "
                f"{f'hidden_layers = {previous.widths}' if previous.hidden else 'no built-in dense layers'}, "
                f"and this case takes {f'hidden_layers = {list(requested)}' if requested else 'dense layers'}"
            )
        self.validate_activation(previous)
        first, *later = previous.hidden
        return Weights(
            (resize_inputs(first, 2 + len(self.problem.radial_scales)), *later), previous.activation
        )

    def validate_activation(self, previous: Weights) -> None:
        if previous.hidden and previous.activation is not self.settings.activation:
            raise InputError(
                f'solver.initial_weights: that run has activation = "{previous.activation}", and this case '
                f'has "{self.settings.activation}"'
            )

    def add_features(self, weights: Weights) -> Weights:
        return replace(weights, features=self.get_discretization(weights.level).features)

    def get_training_points(
        self, weights: Weights, point: OperatingPoint
    ) -> tuple[Collocation, PointWeights]:
        points = self.get_discretization(weights.level).training
        point_weights = compute_point_weights(self.problem.problem.outline, points, point.kappa)
        return Collocation(points.interior, points.wall, points.normal), point_weights

    def train(
        self, weights: Weights, point: OperatingPoint, tolerance_function: ToleranceFunction
    ) -> TrainingResult:
        """Solve for the output layer. Then, only as needed, step the hidden layers, add points, or widen."""
        self.history.append((np.nan, np.nan))  # Each solution for the output layer replaces the last entry.
        best, least_error_ratio, is_stalled = None, np.inf, False
        while True:
            discretization = self.get_discretization(weights.level)
            model = self.restore_model(self.add_features(weights), point)
            self.history[-1] = self.run_training(model, 1)[-1]
            weights = model.net.export_state()
            validation = discretization.validate_weights(model.net, weights)
            allowed = tolerance_function(validation.values)
            field_tolerances = self._compute_field_tolerances(validation, allowed, point.kappa)
            field_ratio = (validation.estimate.field_errors / field_tolerances).max() ** 2
            network_ratio = max((validation.network_errors / allowed).max(), field_ratio)
            error_ratio = max((validation.errors / allowed).max(), network_ratio)
            result = TrainingResult(weights, validation.values, validation.errors, sum(self.history[-1]))
            if error_ratio <= 1:
                return result
            if best is None or error_ratio < least_error_ratio:
                best, least_error_ratio = result, error_ratio
            if reason := self.find_limit(result.loss):
                return best._replace(termination_reason=reason)

            norms = self.data.compute_source_norms()
            targets = self._compute_relative_targets(allowed, field_tolerances, norms)
            model.opt.priorities = 1 / targets[self.data.term_sources]
            training_norm = np.sqrt(model.opt.prioritize_loss(model.train_state.loss_train))
            is_overfitted = (
                np.linalg.norm(validation.estimate.residual_norms / norms / targets)
                > OVERFITTING_RATIO * training_norm
            )
            is_coarse = (validation.quadrature_errors / allowed).max() > max(
                0.5, QUADRATURE_ERROR_RATIO * network_ratio
            )
            width = weights.widths[-1]
            wider = int(width * LAST_LAYER_GROWTH)
            can_widen = (
                not self.settings.hidden_layers
                and wider < MAX_WIDTH
                and discretization.is_within_limits(wider)
            )
            finer = RefinementLevel(weights.level.everywhere + 1, weights.level.everywhere + 1)
            needs_points = is_overfitted or is_coarse or (is_stalled and not can_widen)
            if (
                needs_points
                and finer.everywhere <= MAX_LEVEL
                and self.get_discretization(finer).is_within_limits(width)
            ):
                weights, is_stalled = replace(weights, level=finer), False
            elif is_stalled and can_widen:
                weights, is_stalled = (
                    widen_layers(weights, self.problem, discretization.training, self.settings),
                    False,
                )
            elif is_stalled:
                return best._replace(termination_reason=TerminationReason.STALLED)
            else:
                is_stalled = not self._step_hidden_layers(model, error_ratio)
                weights = model.net.export_state()

    def _step_hidden_layers(self, model: Model, error_ratio: float) -> bool:
        """Return whether the loss fell by `error_ratio`.

        It aims at twice that, to spare later frequencies a step.
        """
        losses: list[float] = []

        def is_done(terms: np.ndarray) -> bool:
            losses.append(model.opt.prioritize_loss(terms))
            target = losses[0] / error_ratio / 2
            is_too_slow = len(losses) > 2 and losses[-1] > target * (losses[-3] / losses[-1]) ** (
                MAX_PROJECTED_STEPS / 2
            )
            return losses[-1] < target or is_too_slow

        self.history += self.run_training(
            model, self.settings.max_iterations - self.iteration_count, is_done
        )[1:]
        return losses[-1] <= losses[0] / error_ratio

    def _compute_relative_targets(
        self, allowed: np.ndarray, field_tolerances: np.ndarray, norms: np.ndarray
    ) -> np.ndarray:
        """Return the residual norm that each source term may have, over `norms`.

        Pairs share the error equally.
        """
        source, witness = self.problem.problem.pairs
        is_coupled = self.problem.is_coupled
        relative = np.sqrt(allowed[INDIRECT] / SAFETY_FACTOR / norms[source] / norms[witness])
        targets = field_tolerances / norms
        for indices in (source, witness):
            np.minimum.at(targets, indices[is_coupled], relative[is_coupled])
        return np.clip(targets, *RELATIVE_RESIDUAL_RANGE)

    def _compute_field_tolerances(
        self, validation: Validation, allowed: np.ndarray, kappa: float
    ) -> np.ndarray:
        """Return the error that each field may have. A total field must itself meet the tolerance."""
        scales = np.full(self.problem.source_count, np.inf)
        np.minimum.at(scales, self.problem.problem.pairs.source, np.sqrt(allowed[INDIRECT] / self.tolerance))
        # From κ of about 15, the beam's tails form a layer on the wall that is too thin to fit, and to
        # matter.
        layer = 3 * np.sqrt(kappa) * validation.estimate.free_field_norms * min(1, kappa / 15) ** 4
        return np.where(
            self.problem.is_total, max(self.tolerance, MIN_FIELD_TOLERANCE) * scales + layer, np.inf
        )
