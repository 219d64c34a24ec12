"""The residuals that a DeepXDE `pde` and conditions return, and their derivatives by the network's outputs.

Each receives outputs whose derivatives by the position are the network's, to whatever order `dde.grad` asks.
Autodiff then gives the derivative of its residual by each of those. This is the first factor of the chain
rule for the Jacobian, and the network supplies the second. It is exact for any pointwise residual.
"""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from ....errors import InputError
from ..autodiff import attach_derivatives, list_orders
from ..backend import dde, tf
from ..pde import BeamPipe, WallOperatorBC

type ResidualFunction = Callable[[tf.Tensor, tf.Tensor], list[tf.Tensor]]  # Of x and y, for each loss term.


class Residual(NamedTuple):
    """One column of a term of the loss, times the root of each point's weight."""

    term: int
    points: slice  # Of `ResidualEvaluator.z`.
    values: np.ndarray
    coefficients: np.ndarray  # The derivative of `values` by each of (derivative, point, output).


class Operator:
    """A `ResidualFunction`, traced once for any number of points. Without `dde.grad` it needs no trace."""

    def __init__(self, function: ResidualFunction, output_count: int, needs_trace: bool) -> None:
        self.function = function
        self.max_order = 0  # Of the derivatives that it requests.
        self.evaluate = self._evaluate_eagerly
        if needs_trace:
            specs = [tf.TensorSpec(shape, tf.float64) for shape in ([None, 2], [None, None, output_count])]
            self.evaluate = tf.function(self._evaluate_in_graph, autograph=False).get_concrete_function(
                *specs
            )

    def _evaluate_eagerly(
        self, x: tf.Tensor, derivatives: tf.Tensor
    ) -> list[list[tuple[tf.Tensor, tf.Tensor]]]:
        y = tf.squeeze(derivatives, 0)
        with tf.GradientTape() as tape:
            tape.watch(y)
            (residual,) = self.function(x, y)
        return [[(residual, tape.gradient(residual, y))]]

    def _evaluate_in_graph(
        self, x: tf.Tensor, derivatives: tf.Tensor
    ) -> list[list[tuple[tf.Tensor, tf.Tensor]]]:
        """Return the values and the coefficients of each column of each term."""
        outputs = attach_derivatives(x, lambda order: derivatives[list_orders(sum(order)).index(order)])
        terms = self.function(x, outputs[0, 0])
        dde.grad.clear()
        self.max_order = max(map(sum, outputs))
        unused = tf.zeros_like(outputs[0, 0])
        inputs = [outputs.get(order, unused) for order in list_orders(self.max_order)]
        columns = [tf.unstack(term, axis=1) if term.shape.rank == 2 else [term] for term in terms]
        return [
            [
                (column, tf.stack(tf.gradients(column, inputs, unconnected_gradients="zero")))
                for column in term
            ]
            for term in columns
        ]


class ResidualEvaluator:
    """`update` reads the equation, the conditions, their points and their weights from `data`."""

    def __init__(self, data: dde.data.PDE, output_count: int) -> None:
        self.data = data
        self.output_count = output_count
        self._operators: dict[Hashable, Operator] = {}

    def update(self, is_equation_exact: bool) -> None:
        """If the network satisfies the equation exactly, its terms are zero and are not evaluated."""
        data = self.data
        if data.auxiliary_var_fn:
            raise InputError(
                '"gauss-newton" takes no auxiliary_var_function; compile with "adam" or "L-BFGS"'
            )
        self._groups: list[tuple[Operator, np.ndarray, np.ndarray]] = []  # With the points and their weights.
        self._skipped_term_count = len(data.output_indices) if is_equation_exact else 0
        if data.pde and not is_equation_exact:
            pde = data.pde
            operator = self._get_operator(pde, lambda x, y: tf.nest.flatten(pde(x, y)), needs_trace=True)
            self._groups.append(
                (operator, data.train_x_all, self._get_point_weights(None, len(data.train_x_all)))
            )
        for condition, x in zip(data.bcs, np.split(data.bc_points(), np.cumsum(data.num_bcs)), strict=False):
            if not len(x):
                raise InputError(
                    f"the {type(condition).__name__} at index {data.bcs.index(condition)} has no points"
                )
            self._groups.append(
                (self._get_condition_operator(condition, x), x, self._get_point_weights(condition, len(x)))
            )

        self._slices: dict[bytes, slice] = {}  # Conditions usually share their points.
        self.z = np.empty(0, complex)
        for _, x, _ in self._groups:
            if x.tobytes() not in self._slices:
                self._slices[x.tobytes()] = slice(len(self.z), len(self.z) + len(x))
                self.z = np.r_[self.z, x @ [1, 1j]]
        self.max_order = max(operator.max_order for operator, _, _ in self._groups)

    def evaluate(self, derivatives: np.ndarray) -> list[Residual]:
        """`derivatives` are those of the outputs at `z`, with the shape (derivative, point, output)."""
        residuals = []
        term = self._skipped_term_count
        for operator, x, weights in self._groups:
            points, roots = self._slices[x.tobytes()], np.sqrt(weights)
            requested = derivatives[: len(list_orders(operator.max_order)), points]
            for columns in operator.evaluate(tf.constant(x), tf.constant(requested)):
                for values, coefficients in columns:
                    if len(values) != len(x):
                        raise InputError(
                            f"term {term} of the loss has {len(values)} residuals for {len(x)} points, and "
                            '"gauss-newton" needs one for each; compile with "adam" or "L-BFGS"'
                        )
                    weighted = np.reshape(coefficients, requested.shape) * roots[:, None]
                    residuals.append(Residual(term, points, np.ravel(values) * roots, weighted))
                term += 1
        return residuals

    def _get_operator(self, key: Hashable, function: ResidualFunction, needs_trace: bool) -> Operator:
        if key not in self._operators:
            self._operators[key] = Operator(function, self.output_count, needs_trace)
        return self._operators[key]

    def _get_condition_operator(self, condition: dde.icbc.BC, points: np.ndarray) -> Operator:
        def compute_error(x: tf.Tensor, y: tf.Tensor) -> list[tf.Tensor]:
            return [condition.error(points, x, y, 0, None if is_shape_free else len(points))]

        # A trace of any other condition holds values at its points as constants.
        is_shape_free = isinstance(condition, WallOperatorBC)
        if isinstance(condition, dde.icbc.DirichletBC):
            return Operator(compute_error, self.output_count, needs_trace=False)
        return self._get_operator(
            (condition, is_shape_free or points.tobytes()), compute_error, needs_trace=True
        )

    def _get_point_weights(self, condition: dde.icbc.BC | None, count: int) -> np.ndarray:
        """Return the weights of a condition, or of the equation. Points of the user's choice weigh alike."""
        weights = self.data.point_weights if isinstance(self.data, BeamPipe) else None
        if weights is None:
            return np.full(count, 1 / count)
        selected = weights.interior if condition is None else weights.wall
        if isinstance(condition, WallOperatorBC):
            selected = weights.surface_impedance[condition.index]
        return selected if len(selected) == count else np.full(count, selected.sum() / count)
