"""Any DeepXDE network, with the scaling of the outputs that gradient methods need."""

from dataclasses import replace

import numpy as np

from ....errors import InputError
from ....geometry.outline import convert_to_xy
from ...settings import NetworkFactory
from ..autodiff import differentiate
from ..backend import dde, tf
from ..weights import Weights
from .network import create_variable

CHUNK_SIZE = 4096  # Points.
PROBE_POINTS = np.array(
    [[0.3, 0.1], [-0.5, 0.6], [0.2, -0.8]]
)  # In any chamber. Stored outputs refer to them.
PROBE_TOLERANCE = 1e-8  # Relative to the largest output.


class ScaledNetwork(dde.nn.NN):
    """The outputs of `network`, each times its entry of `scales`."""

    def __init__(self, network: dde.nn.NN, output_count: int) -> None:
        super().__init__()
        self.network = network
        self.regularizer = network.regularizer
        self.scales = create_variable((output_count,), "scales", trainable=False)
        self.built = True
        self._differentiate = tf.function(
            lambda x, max_order: tf.stack(differentiate(self.call(x), x, max_order)), autograph=False
        )

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.network(inputs, training=training) * self.scales

    def compute_probe_outputs(self) -> np.ndarray:
        """Return the outputs at `PROBE_POINTS`, as (point, output)."""
        return self(tf.constant(PROBE_POINTS)).numpy()

    def validate_probe_outputs(self, expected: np.ndarray) -> None:
        """Raise `InputError` unless `compute_probe_outputs` returns `expected`, up to rounding error."""
        if not np.allclose(self.compute_probe_outputs(), expected, 0, PROBE_TOLERANCE * abs(expected).max()):
            raise InputError(
                "network: with the stored weights, this network gives other outputs than the one that was "
                "trained; pass a factory with the same activations and transforms"
            )

    def differentiate_outputs(self, z: np.ndarray, max_order: int) -> np.ndarray:
        """Return the derivatives of the outputs at the points `z`, as (derivative, point, output)."""
        padded = np.resize(z, -(-len(z) // CHUNK_SIZE) * CHUNK_SIZE)  # A fixed shape traces fastest.
        chunks = convert_to_xy(padded).reshape(-1, CHUNK_SIZE, 2)
        return np.concatenate([self._differentiate(x, max_order) for x in chunks], axis=1)[:, : len(z)]


class VariableList(dde.nn.NN):
    """Holds the variables of a user's network, so that they can be saved and restored without its code."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self._state = weights
        self.kernels = [
            create_variable(values.shape, f"kernel_{index}")
            for index, values in enumerate(weights.custom_variables)
        ]
        self.built = True
        self.set_weights(weights.custom_variables)

    def export_state(self) -> Weights:
        return replace(self._state, custom_variables=tuple(self.get_weights()))


def build_custom_network(factory: NetworkFactory, output_count: int) -> ScaledNetwork:
    network = factory(2, output_count)
    if not isinstance(network, dde.nn.NN):
        raise InputError(f"network: the factory must return a dde.nn.NN, not a {type(network).__name__}")
    outputs = network(tf.zeros((1, 2), tf.float64))  # The first call creates its variables.
    if outputs.shape != (1, output_count) or outputs.dtype != tf.float64:
        raise InputError(
            f"network: it must give {output_count} outputs of float64, not {outputs.shape[-1]} of "
            f"{outputs.dtype.name}"
        )
    return ScaledNetwork(network, output_count)
