"""The functions that a network's output layer combines, with their derivatives at fixed points."""

from functools import cached_property

import numpy as np

from ....geometry.outline import convert_to_xy
from ...symmetry import build_sign_matrix, list_reflections, reflect_points
from ..autodiff import call_traced, differentiate, list_orders
from ..backend import tf
from ..weights import Weights
from .dense import compute_hidden_jacobian, evaluate_features
from .multipoles import compute_multipole_basis
from .network import Network, Parameters, tabulate_odd_parities


class Basis:
    """Each kind of function is evaluated again only if its weights change. Most frequencies change none."""

    def __init__(self, network: Network, z: np.ndarray, max_order: int) -> None:
        self.network = network
        self.z = z
        self.max_order = max_order
        output_parities = network.problem.output_parities
        self.parities = list(dict.fromkeys(output_parities))
        self.parity_indices = np.array([*map(self.parities.index, output_parities)])  # Of each output.
        self._key: tuple[object, ...] = ()
        self._values = np.empty(0)

    def evaluate(self, weights: Weights) -> np.ndarray:
        """Return the basis functions of `weights`, as (derivative, parity, function, point)."""
        key = (
            *(layer.tobytes() for layer in weights.hidden),
            weights.centers,
            weights.centers and weights.kappa,
        )
        if key != self._key:
            parameters = self.network.convert_state(weights)
            blocks = [self._evaluate_dense_units(parameters)] if weights.hidden else []
            blocks += [self._features] if weights.features else []
            if weights.centers:
                arguments = parameters.multipoles, tuple(self.parities), self.max_order
                width = len(weights.centers) * 2 ** sum(self.network.problem.mirrors)
                blocks.append(
                    call_traced(compute_multipole_basis, convert_to_xy(self.z), *arguments, width=width)
                )
            self._key = key
            self._values = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=2)
        return self._values

    def differentiate_outputs(self, weights: Weights) -> np.ndarray:
        """Return the derivatives of the outputs, as (derivative, point, output)."""
        assert weights.output is not None
        basis = self.evaluate(weights)
        outputs = np.empty((len(basis), len(self.z), len(self.parity_indices)))
        for index in range(len(self.parities)):
            is_selected = self.parity_indices == index
            outputs[..., is_selected] = basis[:, index].mT @ weights.output[:, is_selected]
        return outputs

    def compute_hidden_jacobian(
        self, weights: Weights, output: int, points: slice, coefficients: np.ndarray
    ) -> np.ndarray:
        """Return how Σ `coefficients` ∂`output` changes with the hidden weights, as (point, weight).

        `coefficients` has the shape (derivative, point), for those of `z` that `points` selects.
        """
        dense = self.network.convert_state(weights).dense
        assert dense
        parities = None if dense.parities is None else dense.parities[[output]]
        dense = dense._replace(output=dense.output[:, [output]], parities=parities)
        x = np.column_stack([convert_to_xy(self.z[points]), coefficients.T])
        width = sum(layer.size for layer in weights.hidden)
        return call_traced(compute_hidden_jacobian, x, dense, self.max_order, width=width).T

    def _evaluate_dense_units(self, parameters: Parameters) -> np.ndarray:
        """They are the outputs of the network whose output layer is an identity matrix for each parity."""
        assert parameters.dense
        count = len(parameters.dense.output)
        dense = parameters.dense._replace(
            output=np.tile(np.eye(count), len(self.parities)),
            parities=tabulate_odd_parities([parity for parity in self.parities for _ in range(count)]),
        )
        units = self.network.differentiate_call(
            self.z, Parameters(dense), self.max_order, dense.output.shape[1]
        )
        return units.reshape(len(units), len(self.parities), count, len(self.z))

    @cached_property
    def _features(self) -> np.ndarray:
        features, mirrors = self.network.parameters.features, self.network.problem.mirrors
        assert features is not None
        images = []
        for reflection in list_reflections(mirrors):
            x = convert_to_xy(reflect_points(self.z, reflection))
            values = call_traced(
                _differentiate_features, x, features, self.max_order, width=8 * len(features)
            )
            images.append(
                values * np.prod(np.power(reflection, list_orders(self.max_order)), axis=1)[:, None, None]
            )
        return np.tensordot(build_sign_matrix(mirrors, self.parities), images, 1).swapaxes(0, 1)


def _differentiate_features(x: tf.Tensor, features: tf.Tensor, max_order: int) -> tf.Tensor:
    return tf.transpose(tf.stack(differentiate(evaluate_features(x, features), x, max_order)), [0, 2, 1])
