"""Dense layers with built-in mirror symmetry, and the fixed features beside them."""

from typing import NamedTuple

import numpy as np

from ...symmetry import Mirrors
from ..autodiff import differentiate
from ..backend import dde, tf

FOLD = 2.0  # A mirrored input is √(x² + FOLD²) - FOLD, which is even, smooth, and linear far from the beam.


class DenseParameters(NamedTuple):
    hidden: tuple[tf.Tensor, ...]  # Each as (input + 1, unit), or with a leading axis for the point.
    output: tf.Tensor  # As (unit + 1, output).
    activation: str
    mirrors: Mirrors
    radial_scales: tf.Tensor | None
    parities: tf.Tensor | None  # As (output, 2), unless all are even.


def evaluate_inputs(x: tf.Tensor, mirrors: Mirrors, radial_scales: tf.Tensor | None) -> tf.Tensor:
    """Return what the first layer receives, as (point, input).

    `bias_add` keeps the derivatives' graph small.
    """
    inputs, squares = x, tf.square(x)
    if any(mirrors):
        folded = tf.nn.bias_add(tf.sqrt(tf.nn.bias_add(squares, np.full(2, FOLD**2))), np.full(2, -FOLD))
        inputs = folded if all(mirrors) else tf.where(mirrors, folded, x)
    if radial_scales is not None:
        radial = tf.math.log1p(tf.matmul(squares, radial_scales**-2, transpose_b=True)) / 2
        inputs = tf.concat([inputs, radial], axis=1)
    return inputs


def evaluate_dense_layers(x: tf.Tensor, parameters: DenseParameters) -> tf.Tensor:
    """Return their part of the outputs. The units are even, and a factor x, y or xy gives each its parity."""
    units = evaluate_inputs(x, parameters.mirrors, parameters.radial_scales)
    for layer in parameters.hidden:
        units = dde.nn.activations.get(parameters.activation)(_apply_layer(units, layer))
    outputs = _apply_layer(units, parameters.output)
    if parameters.parities is not None:
        for axis in np.flatnonzero(parameters.mirrors):
            is_odd = parameters.parities[:, axis]
            outputs *= tf.nn.bias_add(x @ (np.eye(2)[:, [axis]] * is_odd), 1 - is_odd)
    return outputs


def compute_hidden_jacobian(x: tf.Tensor, parameters: DenseParameters, max_order: int) -> tf.Tensor:
    """Return the derivative of Σ c ∂y by each hidden weight, as (weight, point), for one output y.

    The first two columns of `x` are the points, and the others hold c for each derivative up to `max_order`.
    Each point gets a copy of the weights, so that one reverse pass gives every row.
    """
    x, coefficients = tf.ensure_shape(x[:, :2], [None, 2]), x[:, 2:]
    copies = tuple(tf.tile(layer[None], [tf.shape(x)[0], 1, 1]) for layer in parameters.hidden)
    output = tf.ensure_shape(evaluate_dense_layers(x, parameters._replace(hidden=copies)), [None, 1])
    derivatives = differentiate(output, x, max_order)
    gradients = tf.gradients(derivatives, copies, tf.split(coefficients, len(derivatives), axis=1))
    return tf.transpose(tf.concat([tf.reshape(item, (tf.shape(x)[0], -1)) for item in gradients], axis=1))


def evaluate_features(x: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
    """Return the features as (point, feature). Each row of the complex `features` is a `Feature`."""
    position, cut, phase, k, nu, s, n = tf.unstack(features, 7, axis=1)
    offset = tf.complex(x[:, :1], x[:, 1:]) - position
    w = offset / (offset + cut)
    log_w = tf.math.log(w)
    power = tf.exp(nu * log_w) - s * tf.exp(n * log_w)
    return tf.math.real(power * (phase * k * tf.math.conj(w) + phase * (1 - k)))


def _apply_layer(units: tf.Tensor, layer: tf.Tensor) -> tf.Tensor:
    if len(layer.shape) == 3:
        return tf.einsum("pi,piu->pu", units, layer[:, :-1]) + layer[:, -1]
    return tf.nn.bias_add(units @ layer[:-1], layer[-1])
