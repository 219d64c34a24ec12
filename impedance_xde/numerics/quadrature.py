"""Gaussian quadrature rules, and Legendre polynomials on the unit interval."""

from functools import cache

import numpy as np


@cache
def build_gauss_rule(node_count: int, grading: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and weights of the Gauss-Legendre rule with `node_count` nodes on [0, 1].

    The substitution t = s**`grading` clusters the nodes towards 0. The arrays are cached: do not modify them.
    """
    nodes, weights = np.polynomial.legendre.leggauss(node_count)
    nodes = (nodes + 1) / 2
    return nodes**grading, weights / 2 * grading * nodes ** (grading - 1)


@cache
def build_logarithmic_weights(node_count: int) -> np.ndarray:
    """Return `node_count` Gauss-Legendre weights, the first two adjusted to integrate 1 and log t exactly."""
    nodes, weights = build_gauss_rule(node_count)
    correction = (-1 - weights @ np.log(nodes)) / np.log(nodes[0] / nodes[1])
    return weights + np.pad([correction, -correction], (0, node_count - 2))


def build_gauss_nodes(node_count: int) -> np.ndarray:
    """Return the `node_count` Gauss-Legendre nodes on [0, 1]."""
    nodes, _ = build_gauss_rule(node_count)
    return nodes


def evaluate_legendre(t: np.ndarray, order: int) -> np.ndarray:
    """Return the first `order` orthonormal polynomials of [0, 1] at `t`, with shape (*t.shape, order)."""
    return np.polynomial.legendre.legvander(2 * t - 1, order - 1) * np.sqrt(2 * np.arange(order) + 1)


@cache
def build_moment_matrix(node_count: int, order: int) -> np.ndarray:
    """Return the (`node_count`, `order`) matrix that maps values at Gauss nodes to Legendre coefficients."""
    t, weights = build_gauss_rule(node_count)
    return evaluate_legendre(t, order) * weights[:, None]


def build_discrete_gauss_rule(
    positions: np.ndarray, masses: np.ndarray, node_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and weights of the Gauss rule for the discrete measure of `masses` at `positions`.

    The rule has at most `node_count` nodes, and its weights sum to 1 (Golub and Welsch, Math. Comp. 23,
    1969).
    """
    centre = np.average(positions, weights=masses)
    powers = np.vander(positions - centre, min(node_count, len(positions)), increasing=True)
    orthonormal_basis, _ = np.linalg.qr(np.sqrt(masses)[:, None] * powers)
    nodes, eigenvectors = np.linalg.eigh(orthonormal_basis.T * (positions - centre) @ orthonormal_basis)
    return centre + nodes, eigenvectors[0] ** 2
