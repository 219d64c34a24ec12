"""Units that solve -∇²u + κ²u = 0 exactly: multipoles about centers behind the wall.

With z - center = ρ exp(jθ), a center at a depth D behind the wall has the real and imaginary parts of

    N_m = exp(κD) (κD)^m K_m(κρ) exp(jmθ),    m = 0 ... order

in the order Re N₀, Re N₁, Im N₁, Re N₂ and so on. They are the basis of the multiple multipole method
(Hafner, The Generalized Multipole Technique for Computational Electromagnetics, 1990), here as a hidden
layer. Their derivatives are sums of their neighbors in m, which autodiff receives as this layer's gradient.
"""

from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from ....physics.components import Order
from ...symmetry import Mirrors, Parity, compute_parity, list_reflections
from ..autodiff import attach_derivatives, list_orders, lower_order
from ..backend import tf

MAX_ACCURATE_KAPPA = 100.0  # Above this, the limit on the decay reaches the beam's position.
MAX_DECAY_EXPONENT = 150.0  # Units decay no further, which keeps slow subnormal numbers out of products.


class MultipoleParameters(NamedTuple):
    centers: tf.Tensor  # Rows of x, y, depth and κ.
    order: int
    mirrors: Mirrors


def evaluate_multipoles(
    x: tf.Tensor, parameters: MultipoleParameters, output: tf.Tensor, parities: tf.Tensor
) -> tf.Tensor:
    """Return their part of the outputs. `output` has shape (unit, output), and `parities` (output, 2)."""
    center_count, output_count = tf.shape(parameters.centers)[0], tf.shape(output)[1]
    reflections = np.array(list_reflections(parameters.mirrors), float)
    get_terms = cache(lambda extra_order: _evaluate_terms(tf.stop_gradient(x), parameters, extra_order))

    def compute_derivative(order: Order) -> tf.Tensor:
        weights = tf.reshape(output, (center_count, -1, output_count))
        if any(order):
            weights = _build_derivative_matrix(parameters, order) @ weights
        terms = tf.reshape(get_terms(sum(order)), (len(reflections), -1, tf.shape(x)[0]))
        images = tf.matmul(terms, tf.reshape(weights, (-1, output_count)), transpose_a=True)
        signs = tf.reduce_prod(tf.pow(reflections[:, None, None], parities + order), axis=-1)
        return tf.reduce_sum(images * signs, axis=0)

    return attach_derivatives(x, compute_derivative)[0, 0]


def compute_multipole_basis(
    x: tf.Tensor, parameters: MultipoleParameters, parities: tuple[Parity, ...], max_order: int
) -> tf.Tensor:
    """Return the derivatives of the units of each of `parities`, as (derivative, parity, unit, point)."""
    terms = _evaluate_terms(x, parameters, max_order)

    @cache
    def sum_images(parity: Parity) -> tf.Tensor:
        """One mirror is summed at a time, so that the units of a center on an axis cancel exactly."""
        images = terms
        for is_odd in compress(parity, parameters.mirrors):
            original, reflected = tf.split(images, 2)
            images = original - reflected if is_odd else original + reflected
        return images[0]

    def differentiate_units(order: Order, parity: Parity) -> tf.Tensor:
        units = sum_images(compute_parity((parity[0] + order[0], parity[1] + order[1]), parameters.mirrors))
        units = units[:, : 2 * (parameters.order + sum(order)) + 1]
        if any(order):
            units = tf.matmul(_build_derivative_matrix(parameters, order), units, transpose_a=True)
        return tf.reshape(units, (-1, tf.shape(x)[0]))

    return tf.stack(
        [[differentiate_units(order, parity) for parity in parities] for order in list_orders(max_order)]
    )


def _evaluate_terms(x: tf.Tensor, parameters: MultipoleParameters, extra_order: int) -> tf.Tensor:
    """Return the units up to `extra_order` beyond the layer's order, as (reflection, center, unit, point)."""
    center_x, center_y, depth, kappa = tf.split(parameters.centers, 4, axis=1)
    reflections = np.array(list_reflections(parameters.mirrors), float)[:, :, None, None]
    dx = reflections[:, 0] * x[:, 0] - center_x
    dy = reflections[:, 1] * x[:, 1] - center_y
    distance_squared = dx * dx + dy * dy
    argument = kappa * tf.sqrt(distance_squared)
    decay = tf.exp(tf.maximum(kappa * depth - argument, -MAX_DECAY_EXPONENT))
    # `radial` is exp(κD) (κρ)^m K_m(κρ), and `cosine` + j `sine` is (D/ρ)^m exp(jmθ).
    previous = tf.math.special.bessel_k0e(argument) * decay
    radial = argument * tf.math.special.bessel_k1e(argument) * decay
    cosine = first_cosine = depth * dx / distance_squared
    sine = first_sine = depth * dy / distance_squared
    units = [previous]
    for m in range(1, parameters.order + extra_order + 1):
        units += [radial * cosine, radial * sine]
        previous, radial = radial, 2 * m * radial + argument * argument * previous
        cosine, sine = cosine * first_cosine - sine * first_sine, sine * first_cosine + cosine * first_sine
    return tf.stack(units, axis=2)


def _build_derivative_matrix(parameters: MultipoleParameters, order: Order) -> tf.Tensor:
    """Return the derivative `order` of each unit in terms of higher ones, as (center, higher unit, unit)."""
    lower, axis = lower_order(order)
    raising, lowering = _build_recurrence(parameters.order + sum(lower), axis)
    depth, kappa = tf.split(parameters.centers[:, 2:, None], 2, axis=1)
    step = raising / depth + lowering * (kappa**2 * depth)
    return step @ _build_derivative_matrix(parameters, lower) if any(lower) else step


def _build_recurrence(order: int, axis: int) -> np.ndarray:
    """Along a unit vector d, D ∂N_m = -(conj(d) N_{m+1} + d (κD)² N_{m-1})/2.

    Return both terms as matrices.
    """
    d = 1j**axis
    terms = np.zeros((2, 2 * order + 4, 2 * order + 2))  # With the imaginary part of N₀, which is zero.
    for m in range(order + 1):
        for term, neighbor, factor in ((0, m + 1, -d.conjugate() / (2 if m else 1)), (1, m - 1, -d / 2)):
            if neighbor >= 0:
                block = [[factor.real, factor.imag], [-factor.imag, factor.real]]
                terms[term, 2 * neighbor : 2 * neighbor + 2, 2 * m : 2 * m + 2] = block
    return np.delete(np.delete(terms, 1, axis=1), 1, axis=2)
