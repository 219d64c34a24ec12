"""The solver options that a case can set."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any  # This module does not import DeepXDE or the network.

type NetworkFactory = Callable[[int, int], Any]  # From the numbers of inputs and outputs to a `dde.nn.NN`.


class Formulation(StrEnum):
    """The field that the network represents."""

    SCATTERED = "scattered"  # The total field minus the beam's free-space field.
    TOTAL = "total"  # The total field, as in the paper.


class Optimizer(StrEnum):
    """The algorithm that trains the network."""

    GAUSS_NEWTON = "gauss-newton"
    LBFGS = "lbfgs"
    ADAM = "adam"


class Readout(StrEnum):
    """How the impedance is computed from the trained network."""

    STATIONARY = "stationary"  # A functional whose error is of second order in the error of the field.
    PLAIN = "plain"  # The network's output at the beam, as in the paper.


class Activation(StrEnum):
    """The activation function of the dense layers.

    These are the smooth ones that DeepXDE has on TensorFlow.
    """

    TANH = "tanh"
    SWISH = "swish"
    SIN = "sin"
    SIGMOID = "sigmoid"


@dataclass(frozen=True)
class NetworkSettings:
    """The options of the network. Those up to `seed` are keys of `[solver]`, documented in docs/cases.md."""

    formulation: Formulation = Formulation.SCATTERED
    transfer: bool = True
    optimizer: Optimizer = Optimizer.GAUSS_NEWTON
    readout: Readout = Readout.STATIONARY
    symmetry: bool = True
    hidden_layers: tuple[int, ...] | None = None
    activation: Activation = Activation.TANH
    domain_points: int | None = None
    boundary_points: int | None = None
    loss_threshold: float = 0.0
    max_iterations: int = 100
    learning_rate: float = 1e-3  # Of Adam. The default is Kingma and Ba's.
    seed: int = 0
    dense: bool = False  # Whether the case sets any key that applies only to dense layers.
    initial_states: tuple[Any, ...] = ()  # The weights that the directory `initial_weights` holds.
    factory: NetworkFactory | None = None  # Of the user's own network.
    callbacks: tuple[Any, ...] = ()  # DeepXDE's.


@dataclass(frozen=True)
class Settings:
    """The options that every solver receives."""

    # Relative. It sets the accuracy of quadrature rules; each solve also receives a tolerance function.
    tolerance: float
    network: NetworkSettings = field(default_factory=NetworkSettings)
