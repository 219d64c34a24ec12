"""Derivatives by the position, in TensorFlow.

Every function here is pointwise: row i of its values depends only on row i of `x`, which has shape (point,
2). Arrays of derivatives are stacked in the order of `list_orders`.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from ...physics.components import Order
from .backend import tf

MAX_CHUNK_ENTRIES = 500_000  # Points times basis functions. It bounds the memory of intermediate tensors.

_wrap_function = cache(partial(tf.function, autograph=False))


def list_orders(max_order: int) -> list[Order]:
    """Return (0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2) and so on, up to the total order `max_order`."""
    return [(total - by_y, by_y) for total in range(max_order + 1) for by_y in range(total + 1)]


def lower_order(order: Order) -> tuple[Order, int]:
    """Return the order of which `order` is a first derivative, and the axis of that derivative."""
    return ((order[0] - 1, order[1]), 0) if order[0] else ((0, order[1] - 1), 1)


def differentiate(values: tf.Tensor, x: tf.Tensor, max_order: int) -> list[tf.Tensor]:
    """Return the derivatives of all columns of `values`. Several columns take forward mode."""

    @cache
    def compute_gradient(order: Order) -> tuple[tf.Tensor, tf.Tensor]:
        seed = tf.ones_like(derivatives[order])
        return tf.gradients(derivatives[order], x, seed, unconnected_gradients="zero")[0], seed

    derivatives = {(0, 0): values}
    for order in list_orders(max_order)[1:]:
        lower, axis = lower_order(order)
        gradient, seed = compute_gradient(lower)
        direction = np.eye(2)[:, [axis]]
        derivatives[order] = gradient @ direction
        if values.shape[1] != 1:  # The gradient is linear in the seed, so a second pass transposes it.
            (derivatives[order],) = tf.gradients(derivatives[order], seed, unconnected_gradients="zero")
    return list(derivatives.values())


def attach_derivatives(x: tf.Tensor, get_derivative: Callable[[Order], tf.Tensor]) -> dict[Order, tf.Tensor]:
    """Return the field `get_derivative((0, 0))`, under that key, as a function of `x` for autodiff.

    Autodiff takes the field's derivatives from `get_derivative`, to any order, and adds them to the result as
    it needs them. They must not themselves depend on `x` in the graph.
    """
    tensors: dict[Order, tf.Tensor] = {}

    @cache
    def get_gradient(order: Order) -> tf.Tensor:
        return tf.stack([get_tensor((order[0] + 1, order[1])), get_tensor((order[0], order[1] + 1))])

    def get_tensor(order: Order) -> tf.Tensor:
        def compute_gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return tf.einsum("po,apo->pa", upstream, get_gradient(order)), upstream

        if order not in tensors:
            identity = tf.custom_gradient(lambda x, values: (tf.identity(values), compute_gradients))
            tensors[order] = identity(x, get_derivative(order))
        return tensors[order]

    get_tensor((0, 0))
    return tensors


def call_traced(
    function: Callable[..., tf.Tensor], x: np.ndarray, *arguments: object, width: int
) -> np.ndarray:
    """Return `function(x, *arguments)`, whose last axis is the point, in chunks of the points `x`.

    `width` is the number of basis functions. One trace serves arrays of all sizes for the whole process.
    Arguments that are not arrays, such as an order, select the trace.
    """
    flat = tf.nest.flatten(arguments)
    specs = [
        tf.TensorSpec([None] * item.ndim, item.dtype) if isinstance(item, np.ndarray) else item
        for item in flat
    ]
    traced = _wrap_function(function).get_concrete_function(
        tf.TensorSpec([None, x.shape[1]], tf.float64), *tf.nest.pack_sequence_as(arguments, specs)
    )
    tensors = [tf.constant(item) for item in flat if isinstance(item, np.ndarray)]
    chunks = np.array_split(x, len(x) * width // MAX_CHUNK_ENTRIES + 1)
    arguments = tf.nest.map_structure(
        lambda item: tensors.pop(0) if isinstance(item, np.ndarray) else item, arguments
    )
    return np.concatenate([traced(tf.constant(chunk), *arguments) for chunk in chunks], axis=-1)
