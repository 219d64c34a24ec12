"""What every way to train has in common: one DeepXDE model, which moves from frequency to frequency."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...physics.operating_point import OperatingPoint
from ..protocol import TerminationReason, ToleranceFunction
from ..settings import Optimizer, Settings
from .backend import dde
from .model import Model, StopWhen
from .network.network import Network
from .pde import BeamPipe
from .problem import Collocation, NetworkProblem, PointWeights
from .weights import Weights


class TrainingResult(NamedTuple):
    weights: Weights
    values: np.ndarray  # As (part, component), from points that were not trained on.
    errors: np.ndarray
    loss: float
    termination_reason: TerminationReason = TerminationReason.TOLERANCE


class Trainer(ABC):
    def __init__(self, problem: NetworkProblem, settings: Settings) -> None:
        self.problem = problem
        self.tolerance = settings.tolerance
        self.settings = settings.network
        # The losses of the equation, the wall and any regularizer at each iteration of the present frequency.
        self.history: list[tuple[float, ...]] = []
        self.is_stopped_by_user = False
        self._model: Model | None = None

    @abstractmethod
    def create_weights(self, previous: Weights | None = None) -> Weights:
        """Return initial weights, with what is usable of the `previous` weights of any chamber."""

    @abstractmethod
    def train(
        self, weights: Weights, point: OperatingPoint, tolerance_function: ToleranceFunction
    ) -> TrainingResult:
        """Train from `weights` at `point`, and append each iteration to `history`."""

    @abstractmethod
    def get_training_points(
        self, weights: Weights, point: OperatingPoint
    ) -> tuple[Collocation, PointWeights]:
        """Return the points on which Gauss-Newton trains `weights`, and their weights in the loss."""

    @property
    def iteration_count(self) -> int:
        return len(self.history) - 1

    @cached_property
    def data(self) -> BeamPipe:
        return BeamPipe(self.problem)

    def clear_history(self) -> None:
        """Begin a new frequency."""
        self.history, self.is_stopped_by_user = [], False

    def add_features(self, weights: Weights) -> Weights:
        """Return `weights` with the fixed features of their level of refinement."""
        return weights

    def build_network(self, weights: Weights) -> dde.nn.NN:
        return Network(self.problem, weights)

    def build_user_model(self, weights: Weights) -> Model:
        """Return the model that `Result.model` gives."""
        return self.build_model(weights)

    def build_model(self, weights: Weights, source_indices: list[int] | None = None) -> Model:
        """Return a separate compiled model with `weights`. `source_indices` is as for `BeamPipe`."""
        assert weights.operating_point
        points, point_weights = self.get_training_points(weights, weights.operating_point)
        model = Model(BeamPipe(self.problem, source_indices), Network(self.problem, weights))
        model.data.set_points(points)
        model.data.set_operating_point(weights.operating_point, point_weights)
        model.compile(Optimizer.GAUSS_NEWTON)
        return model

    def restore_model(self, weights: Weights, point: OperatingPoint) -> Model:
        """Return the sweep's model at `point`, with `weights` and a zero output layer.

        Its loss is relative to that of a network of zero, for each source term.
        """
        weights = replace(weights, output=None, kappa=point.kappa, operating_point=point)
        points, point_weights = self.get_training_points(weights, point)
        self.data.set_points(points)
        self.data.set_operating_point(point, point_weights)
        model = self._model
        if model and model.net.has_architecture_of(weights):
            model.net.load_state(weights)
        else:
            model = self._model = model or Model(self.data, None)
            model.net = Network(self.problem, weights)
            model.compile(Optimizer.GAUSS_NEWTON)
        model.term_weights = self.data.compute_source_norms()[self.data.term_sources] ** -2
        model.opt.priorities = 1.0
        return model

    def run_training(
        self, model: Model, max_iterations: int, is_done: Callable[[np.ndarray], bool] = lambda losses: False
    ) -> list[tuple[float, ...]]:
        """Train with the user's callbacks, and return the losses before that and after each iteration."""
        first_entry = len(model.losshistory.steps)
        stop = StopWhen(is_done)
        history, _ = model.train(max_iterations, callbacks=[*self.settings.callbacks, stop], verbose=0)
        self.is_stopped_by_user |= model.stop_training and not stop.has_stopped
        # DeepXDE orders the terms by equation, conditions and regularizer.
        split_indices = [len(model.data.output_indices)] + [-1] * (model.net.regularizer is not None)
        return [
            tuple(float(terms.sum()) for terms in np.split(losses, split_indices))
            for losses in history.loss_train[first_entry:]
        ]

    def find_limit(self, loss: float) -> TerminationReason | None:
        """Return the user's limit that ends the training, if there is one."""
        if loss < self.settings.loss_threshold:
            return TerminationReason.LOSS
        if self.iteration_count >= self.settings.max_iterations:
            return TerminationReason.ITERATIONS
        return TerminationReason.CALLBACK if self.is_stopped_by_user else None
