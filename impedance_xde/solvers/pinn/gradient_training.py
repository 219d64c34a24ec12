"""The paper's recipe: plain dense layers, trained by L-BFGS or Adam on DeepXDE's loss down to a threshold.

That loss is the mean squared residual inside plus the mean squared mismatch on the wall, at evenly spread
points, with the field and the equation each scaled to a peak of about 1. A user's network is trained
likewise.
"""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ...errors import InputError
from ...numerics.underflow import SQUARE_UNDERFLOW_THRESHOLD
from ...physics.operating_point import OperatingPoint
from ..protocol import TerminationReason, ToleranceFunction
from ..settings import Optimizer
from .dense.training import DenseTrainer
from .model import Model
from .network.custom import ScaledNetwork, build_custom_network
from .network.network import Network
from .optimizers.gradient import Adam, Lbfgs
from .pde import BeamPipe
from .problem import Collocation
from .trainer import TrainingResult
from .weights import Weights

DEFAULT_HIDDEN_LAYER_WIDTHS = (30, 30, 30)  # The paper's.
# The paper leaves these open.
DOMAIN_POINT_COUNT = 2000
BOUNDARY_POINT_COUNT = 200


class GradientTrainer(DenseTrainer):
    """The impedance and its error come from the quadrature of `DenseTrainer`, without features."""

    min_feature_fraction = np.inf

    def create_weights(self, previous: Weights | None = None) -> Weights:
        """The built-in layers start from Glorot's normal distribution, with zero biases."""
        output_count = len(self.problem.output_parities)
        if self.settings.factory:
            weights = Weights(custom_variables=self._initial_variables)
        else:
            rng = np.random.default_rng(self.settings.seed)
            widths = (
                self.settings.hidden_layers or (previous and previous.widths) or DEFAULT_HIDDEN_LAYER_WIDTHS
            )
            *hidden, output = (
                np.vstack([rng.normal(0, np.sqrt(2 / (n + m)), (n, m)), np.zeros(m)])
                for n, m in pairwise([2, *widths, output_count])
            )
            weights = Weights(tuple(hidden), self.settings.activation, output=output)
        if previous:
            _validate_shapes(previous, weights)
            self.validate_activation(previous)
        return previous or weights

    def train(
        self, weights: Weights, point: OperatingPoint, tolerance_function: ToleranceFunction
    ) -> TrainingResult:
        if bool(weights.custom_variables) != bool(self.settings.factory):
            raise InputError("resume: give the same network= as in the run that is resumed")
        model = self._gradient_model or self._create_gradient_model(weights)
        self._load_unscaled(model.net, weights)
        self._set_operating_point(model, point)
        threshold = self.settings.loss_threshold
        self.history += self.run_training(
            model, self.settings.max_iterations, lambda losses: losses.sum() < threshold
        )

        discretization = self.get_discretization(weights.level)
        if weights.custom_variables:
            weights = Weights(
                custom_variables=tuple(model.net.get_weights()),
                probe_outputs=model.net.compute_probe_outputs(),
                factory=self.settings.factory,
                operating_point=point,
            )
            validation = discretization.validate(point, lambda z: model.net.differentiate_outputs(z, 2))
        else:
            weights = self._export_weights_with_witnesses(model.net, point)
            validation = discretization.validate_weights(self.build_network(weights), weights)
        loss = sum(self.history[-1])
        reason = self.find_limit(loss) or TerminationReason.STALLED
        return TrainingResult(weights, validation.values, validation.errors, loss, reason)

    def build_network(self, weights: Weights) -> Network | ScaledNetwork:
        if not weights.custom_variables:
            return super().build_network(weights)
        if not weights.factory:
            raise InputError("these are the weights of your own network; pass its factory as network=")
        network = build_custom_network(weights.factory, len(self.problem.output_parities))
        _validate_shapes(weights, Weights(custom_variables=tuple(network.get_weights())))
        network.set_weights(weights.custom_variables)
        if weights.probe_outputs is not None:
            network.validate_probe_outputs(weights.probe_outputs)
        return network

    def build_user_model(self, weights: Weights) -> Model:
        if not weights.custom_variables:
            return super().build_user_model(weights)
        assert weights.operating_point
        model = Model(self._create_data(None), self.build_network(weights))
        self._set_operating_point(model, weights.operating_point)
        self._compile_model(model)
        return model

    _gradient_model: Model | None = None

    @cached_property
    def _initial_variables(self) -> tuple[np.ndarray, ...]:
        assert self.settings.factory
        return tuple(
            build_custom_network(self.settings.factory, len(self.problem.output_parities)).get_weights()
        )

    @cached_property
    def _points(self) -> Collocation:
        geometry, settings = self.data.geom, self.settings
        interior = geometry.random_points(settings.domain_points or DOMAIN_POINT_COUNT, "Hammersley")
        wall = geometry.random_boundary_points(settings.boundary_points or BOUNDARY_POINT_COUNT, "Hammersley")
        return Collocation(interior @ [1, 1j], wall @ [1, 1j])

    def _create_data(self, source_indices: list[int] | None) -> BeamPipe:
        data = BeamPipe(self.problem, source_indices)
        data.set_points(self._points)
        return data

    def _create_gradient_model(self, weights: Weights) -> Model:
        """The paper trains only the beam's field. A user's network also learns the witnesses' fields."""
        if weights.custom_variables:
            model = Model(
                self._create_data(None), self.build_network(replace(weights, factory=self.settings.factory))
            )
        else:
            sources = np.flatnonzero(self.problem.is_total).tolist() or None
            network = ScaledNetwork(Network(self.problem, weights), len(self.problem.output_parities))
            model = Model(self._create_data(sources), network)
        self._compile_model(model)
        self._gradient_model = model
        return model

    def _compile_model(self, model: Model) -> None:
        model.compile("L-BFGS", verbose=0)
        is_adam = self.settings.optimizer is Optimizer.ADAM
        model.opt = Adam(model, self.settings.learning_rate) if is_adam else Lbfgs(model)

    def _set_operating_point(self, model: Model, point: OperatingPoint) -> None:
        """Move `model` to `point`, and scale its outputs and the terms of its loss."""
        field_scales, equation_scales = self._compute_scales(point)
        model.net.scales.assign(np.repeat(field_scales, 2))
        model.data.set_operating_point(point)
        sources = np.array(model.data.output_indices) // 2
        model.term_weights = np.r_[equation_scales[sources], field_scales[sources]] ** -2

    def _load_unscaled(self, network: ScaledNetwork, weights: Weights) -> None:
        """Stored weights include the scale of their own frequency, which the transfer removes."""
        if weights.custom_variables:
            network.set_weights(weights.custom_variables)
            return
        assert weights.output is not None
        scales = (
            self._compute_scales(weights.operating_point)[0]
            if weights.operating_point
            else np.ones(self.problem.source_count)
        )
        network.network.load_state(replace(weights, output=weights.output / np.repeat(scales, 2)))

    def _compute_scales(self, point: OperatingPoint) -> tuple[np.ndarray, np.ndarray]:
        """Return the magnitude of each source term's field, and that of the terms in its equation."""
        problem, kappa = self.problem, point.kappa
        field = (
            abs(problem.problem.compute_free_fields(self._points.wall, kappa)).max(axis=0)
            + SQUARE_UNDERFLOW_THRESHOLD
        )
        equation = field * (1 + kappa**2)
        if problem.is_total_formulation:
            z = np.r_[0, self._points.interior[:200], problem.beam_scale]
            field = np.where(
                problem.is_total, np.ptp(problem.problem.compute_free_fields(z + 1e-9, kappa), axis=0), field
            )
            equation = np.where(problem.is_total, abs(problem.evaluate_density(z)).max(axis=0), equation)
        return field, equation

    def _export_weights_with_witnesses(self, network: ScaledNetwork, point: OperatingPoint) -> Weights:
        """Return the weights of `network` at `point`, with its scales in the output layer.

        Outputs that were not trained get a least-squares fit, for the error bar.
        """
        assert self._gradient_model
        weights = replace(network.network.export_state(), operating_point=point)
        is_trained = np.isin(
            range(len(self.problem.output_parities)), self._gradient_model.data.output_indices
        )
        output = weights.output * network.scales.numpy()
        if not is_trained.all():
            model = self.restore_model(weights, point)
            model.train(1, verbose=0)
            output = np.where(is_trained, output, model.net.export_state().output)
        return replace(weights, output=output)


def _validate_shapes(given: Weights, expected: Weights) -> None:
    shapes = [
        [
            array.shape
            for array in (*weights.custom_variables, *weights.hidden, weights.output)
            if array is not None
        ]
        for weights in (given, expected)
    ]
    if shapes[0] != shapes[1]:
        raise InputError(f"the stored weights have the shapes {shapes[0]}, but this network has {shapes[1]}")
