"""Piecewise polynomial interpolation on non-uniform nodes, with an error estimate."""

from itertools import permutations

import numpy as np

from .underflow import UNDERFLOW_THRESHOLD

MAX_STENCIL_SIZE = 16  # Larger stencils of non-uniform nodes amplify the errors of the values too much.
MIN_STENCIL_SIZE = 4
PROBE_FRACTIONS = np.array([0.2, 0.5, 0.8])  # The positions in each interval at which errors are estimated.

# These factors on the truncation error are fitted to the survey of error bars in the benchmarks.
SAFETY_FACTOR = 3.0
# An additional factor applies where the truncation error exceeds `CONVERGED_RELATIVE_ERROR` of the values.
UNCONVERGED_SAFETY_FACTOR = 4.0
CONVERGED_RELATIVE_ERROR = 0.01
END_INTERVAL_SAFETY_FACTOR = 2.0  # The first and last intervals have one-sided stencils.


class Interpolant:
    """In each interval between two nodes, the Newton polynomial through the nearest nodes.

    The last terms of the polynomial estimate its truncation error (Stoer and Bulirsch, Introduction to
    Numerical Analysis, section 2.1). A larger stencil reduces that error but amplifies the errors of the
    values, so each interval uses the stencil size that minimises their sum relative to the tolerance.

    `nodes` are increasing, and at least `MIN_STENCIL_SIZE` in number. `values`, their absolute `errors` and
    the absolute `tolerances` have shape (node, quantity). The attributes `truncation_error` and
    `propagated_error` have shape (interval, quantity), and their sum estimates the interpolation error.
    """

    def __init__(
        self, nodes: np.ndarray, values: np.ndarray, errors: np.ndarray, allowed: np.ndarray
    ) -> None:
        self.nodes = nodes
        stencils = _build_stencils(nodes)
        stencil_size = stencils.shape[1]
        self.knots = knots = nodes[stencils]
        # difference_weights[interval, k, i] is the weight of node i in the k-th divided difference.
        separations = knots[:, None, :] - knots[:, :, None] + np.eye(stencil_size)
        difference_weights = np.tril(1 / np.cumprod(separations, axis=1))
        self.coefficients = difference_weights @ values[stencils]

        probes = nodes[:-1, None] + np.diff(nodes)[:, None] * PROBE_FRACTIONS
        factors = np.dstack([np.ones_like(probes), probes[..., None] - knots[:, None, :-1]])
        newton_basis = np.cumprod(factors, axis=2)
        terms = abs(newton_basis).max(axis=1)[..., None] * abs(self.coefficients)
        lagrange_basis = abs(np.cumsum(newton_basis[..., None] * difference_weights[:, None], axis=2))
        # Both have shape (interval, stencil size - MIN_STENCIL_SIZE, quantity).
        truncation_errors = SAFETY_FACTOR * (terms[:, 1:-2] / 10 + terms[:, 2:-1] + terms[:, 3:])
        propagated_errors = (lagrange_basis[:, :, MIN_STENCIL_SIZE - 1 :] @ errors[stencils][:, None]).max(
            axis=1
        )

        interval_tolerances = np.minimum(allowed[:-1], allowed[1:])[:, None]
        best_indices = (
            ((truncation_errors + propagated_errors) / interval_tolerances).max(axis=2).argmin(axis=1)
        )
        self.coefficients[np.arange(stencil_size) >= best_indices[:, None] + MIN_STENCIL_SIZE] = 0
        intervals = np.arange(len(nodes) - 1)
        best_errors = truncation_errors[intervals, best_indices]
        magnitudes = np.minimum(abs(values[:-1]), abs(values[1:]))
        unconverged_fraction = best_errors / (
            best_errors + CONVERGED_RELATIVE_ERROR * magnitudes + UNDERFLOW_THRESHOLD
        )
        self.truncation = best_errors * (1 + UNCONVERGED_SAFETY_FACTOR * unconverged_fraction)
        self.truncation[[0, -1]] *= END_INTERVAL_SAFETY_FACTOR
        endpoint_errors = np.maximum(errors[:-1], errors[1:])
        self.noise = np.maximum(propagated_errors[intervals, best_indices], endpoint_errors)

    def find_intervals(self, t: np.ndarray) -> np.ndarray:
        """Return the index of the interval that contains each point of `t`, or of the nearest interval."""
        return np.clip(np.searchsorted(self.nodes, t) - 1, 0, len(self.nodes) - 2)

    def __call__(self, t: np.ndarray) -> np.ndarray:
        """Return the interpolated values at the points `t`, with shape (point, quantity)."""
        intervals = self.find_intervals(t)
        values = self.coefficients[intervals, -1]
        for k in reversed(range(self.knots.shape[1] - 1)):
            values *= (t - self.knots[intervals, k])[:, None]
            values += self.coefficients[intervals, k]
        return values


def _build_stencils(nodes: np.ndarray) -> np.ndarray:
    """Return the indices of the `nodes` around each interval, nearest first, as (interval, stencil node)."""
    stencil_size = min(MAX_STENCIL_SIZE, len(nodes))
    max_first_index = max(len(nodes) - 2 * stencil_size, 0)
    first_indices = np.clip(np.arange(len(nodes) - 1) + 1 - stencil_size, 0, max_first_index)
    candidates = first_indices[:, None] + np.arange(min(2 * stencil_size, len(nodes)))
    distances = abs(nodes[candidates] - (nodes[:-1] + nodes[1:])[:, None] / 2)
    return np.take_along_axis(candidates, distances.argsort(axis=1)[:, :stencil_size], axis=1)


def build_cubic_stencils(nodes: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the four `nodes` around each point of `t`, and their cubic Lagrange weights.

    Both arrays have shape (point, 4).
    """
    indices = np.clip(nodes.searchsorted(t) - 2, 0, len(nodes) - 4)[:, None] + np.arange(4)
    knots = nodes[indices]
    weights = np.ones(knots.shape)
    for i, j in permutations(range(4), 2):
        weights[:, i] *= (t - knots[:, j]) / (knots[:, i] - knots[:, j])
    return indices, weights
