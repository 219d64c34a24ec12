"""The built-in network: dense layers with features, multipoles, or both, under one linear output layer."""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from ....geometry.outline import convert_to_xy
from ...symmetry import Parity, list_reflections
from ..autodiff import call_traced, differentiate
from ..backend import dde, keras, tf
from ..problem import NetworkProblem
from ..weights import MultipoleCenters, Weights
from .dense import DenseParameters, evaluate_dense_layers, evaluate_features
from .multipoles import MultipoleParameters, evaluate_multipoles


class Parameters(NamedTuple):
    """All that `Network.call` reads, as tensors or arrays. An absent kind of layer is None."""

    dense: DenseParameters | None = None
    features: tf.Tensor | None = None
    multipoles: MultipoleParameters | None = None
    fixed_output: tf.Tensor = None  # The rows of the output layer for the features and the multipoles.
    parities: tf.Tensor = None  # As (output, 2).


class Network(dde.nn.NN):
    def __init__(self, problem: NetworkProblem, weights: Weights) -> None:
        """`weights` also determines the architecture."""
        super().__init__()
        self.problem = problem
        shapes = [layer.shape for layer in weights.hidden] + [
            (weights.basis_count, len(problem.output_parities))
        ]
        self.kernels = [create_variable(shape, f"kernel_{index}") for index, shape in enumerate(shapes)]
        if weights.centers:
            self.sites = create_variable((len(weights.centers), 4), "sites", trainable=False)
        self.built = True
        self.load_state(weights)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        dense, features, multipoles, fixed_output, parities = self.parameters
        terms = []
        feature_count = 0
        if dense:
            terms.append(evaluate_dense_layers(inputs, dense))
        if dense and features is not None:
            feature_count = tf.shape(features)[0]
            for reflection in np.array(list_reflections(dense.mirrors), np.float64):
                signs = tf.reduce_prod(tf.pow(reflection, parities), axis=1)
                terms.append(
                    evaluate_features(inputs * reflection, features) @ (fixed_output[:feature_count] * signs)
                )
        if multipoles:
            terms.append(evaluate_multipoles(inputs, multipoles, fixed_output[feature_count:], parities))
        return tf.add_n(terms)

    @property
    def parameters(self) -> Parameters:
        *hidden, output = map(tf.convert_to_tensor, self.kernels)
        centers = tf.convert_to_tensor(self.sites) if self._state.centers else None
        return self._build_parameters(hidden, output, centers)

    def apply_feature_transform(self, transform: object) -> None:
        raise NotImplementedError("pass a network with transforms to solve(case, network=...)")

    apply_output_transform = apply_feature_transform

    def has_architecture_of(self, weights: Weights) -> bool:
        def describe(state: Weights) -> tuple[object, ...]:
            return state.widths, state.activation, state.features, len(state.centers), state.centers.order

        return describe(weights) == describe(self._state)

    def load_state(self, weights: Weights) -> None:
        output = np.zeros(self.kernels[-1].shape) if weights.output is None else weights.output
        for kernel, values in zip(self.kernels, [*weights.hidden, output], strict=True):
            kernel.value.assign(values, read_value=False)
        if weights.centers:
            self.sites.value.assign(_tabulate_centers(weights), read_value=False)
        self._state = weights

    def export_state(self) -> Weights:
        """Return a copy of the variables."""
        *hidden, output = (kernel.numpy() for kernel in self.kernels)
        weights = replace(self._state, hidden=tuple(hidden), output=output, mirrors=self.problem.mirrors)
        if not weights.centers:
            return weights
        x, y, depths, kappa = self.sites.numpy().T
        centers = MultipoleCenters(x + 1j * y, depths, weights.centers.order)
        return replace(weights, centers=centers, kappa=float(kappa[0]))

    def convert_state(self, weights: Weights) -> Parameters:
        """Return the parameters, as arrays, that this network has with `weights`."""
        centers = _tabulate_centers(weights) if weights.centers else None
        return self._build_parameters(list(weights.hidden), weights.output, centers)

    def differentiate_outputs(self, z: np.ndarray, max_order: int) -> np.ndarray:
        """Return the derivatives of the outputs at the points `z`, as (derivative, point, output)."""
        weights = self.export_state()
        width = weights.basis_count * 2 ** sum(self.problem.mirrors) // (2 * weights.centers.order + 1)
        return self.differentiate_call(z, self.convert_state(weights), max_order, width).mT

    def differentiate_call(
        self, z: np.ndarray, parameters: Parameters, max_order: int, width: int
    ) -> np.ndarray:
        """Return the derivatives of `call` with other `parameters`, as (derivative, output, point)."""
        return call_traced(
            _differentiate_call, convert_to_xy(z), type(self).call, parameters, max_order, width=width
        )

    def _build_parameters(
        self, hidden: list[tf.Tensor], output: tf.Tensor, centers: tf.Tensor | None
    ) -> Parameters:
        state, problem = self._state, self.problem
        dense = None
        if hidden:
            dense = DenseParameters(
                tuple(hidden),
                output[: state.dense_count],
                state.activation.value,
                problem.mirrors,
                problem.radial_scales if len(problem.radial_scales) else None,
                tabulate_odd_parities(problem.output_parities),
            )
        return Parameters(
            dense,
            np.array(state.features, complex) if state.features else None,
            MultipoleParameters(centers, state.centers.order, problem.mirrors) if state.centers else None,
            output[state.dense_count :],
            np.array(problem.output_parities, float),
        )


def tabulate_odd_parities(parities: list[Parity]) -> np.ndarray | None:
    """Return `parities` as an array, or None if all are even."""
    return np.array(parities, float) if np.any(parities) else None


def create_variable(shape: tuple[int, ...], name: str, trainable: bool = True) -> keras.Variable:
    """TensorFlow keeps an operation for each name, so Keras's generated unique names leak memory."""
    return keras.Variable(np.zeros(shape), dtype="float64", name=name, trainable=trainable)


def _tabulate_centers(weights: Weights) -> np.ndarray:
    centers = weights.centers
    return np.column_stack(
        [convert_to_xy(centers.positions), centers.depths, np.full(len(centers), weights.kappa)]
    )


def _differentiate_call(
    x: tf.Tensor, call: Callable[..., tf.Tensor], parameters: Parameters, max_order: int
) -> tf.Tensor:
    """The parameters are arguments instead of variables, so that networks of all sizes share the trace."""
    outputs = call(SimpleNamespace(parameters=parameters), x)
    return tf.transpose(tf.stack(differentiate(outputs, x, max_order)), [0, 2, 1])
