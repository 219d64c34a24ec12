"""The boundary integral operators of -∇² + κ² for real κ, whose Green's function is K₀(κr)/2π."""

from typing import NamedTuple

import numpy as np

from ...geometry.outline import Outline, cross
from ...numerics.bessel import compute_scaled_bessel
from ...numerics.quadrature import build_gauss_rule, evaluate_legendre
from ...numerics.underflow import MAX_EXPONENT_ARGUMENT
from ..symmetry import Parity, build_sign_matrix
from .mesh import WallMesh
from .near_field import PointPairs

MAX_DECAY_EXPONENT = 0.9 * MAX_EXPONENT_ARGUMENT  # Prevents subnormal numbers, whose arithmetic is slow.
FIELD_POINT_CHUNK_SIZE = 200


def compute_green_function(kappa: float, distance: np.ndarray) -> np.ndarray:
    """Return K₀(`kappa` `distance`)/2π, with the shape of `distance`."""
    x = kappa * distance
    (scaled_k0,) = compute_scaled_bessel(np.log(x), 1)
    return scaled_k0 * _compute_decay_factor(x)


def _compute_decay_factor(x: np.ndarray) -> np.ndarray:
    """Return exp(-`x`)/2π, with `x` limited to MAX_DECAY_EXPONENT."""
    return np.exp(-np.minimum(x, MAX_DECAY_EXPONENT)) / (2 * np.pi)


def assemble_single_layer(mesh: WallMesh, kappa: float, parities: list[Parity]) -> list[np.ndarray]:
    """Return the symmetric Galerkin matrix of V on `mesh`, for densities of each of `parities`."""
    (halves,) = mesh.assemble_half_matrices(lambda pairs: [compute_green_function(kappa, pairs.distance)], 1)
    is_reduced = len(halves) > 1
    matrices = np.tensordot(build_sign_matrix(mesh.mirrors, parities), halves, 1) if is_reduced else halves
    for matrix in matrices:
        matrix += matrix.T
    return list(matrices)


class WallOperators(NamedTuple):
    """Galerkin matrices of shape (unknown, unknown). The outward normal is n and the tangent is τ."""

    single_layer: np.ndarray  # V
    double_layer: np.ndarray  # K
    normal_normal: np.ndarray  # n·V n, which equals τ·V τ.
    tangent_normal: np.ndarray  # τ·V n, which equals -n·V τ.

    @classmethod
    def assemble(cls, mesh: WallMesh, kappa: float) -> WallOperators:
        """Assemble all four at `kappa`. The `mesh` must have tangents, and no mirrors."""

        def evaluate_kernels(pairs: PointPairs) -> list[np.ndarray]:
            x = kappa * pairs.distance
            green, gradient_factor = np.array(compute_scaled_bessel(np.log(x), 2)) * _compute_decay_factor(x)
            gradient_factor /= pairs.distance**2  # It is now -(dG/dr)/r.
            tangent_product = pairs.tangent_x.conj() * pairs.tangent_y
            return [
                green,
                gradient_factor * cross(pairs.displacement, pairs.tangent_y),
                gradient_factor * cross(pairs.tangent_x, pairs.displacement),
                green * tangent_product.real,
                green * tangent_product.imag,
            ]

        single_layer, double_layer, adjoint_double_layer, normal_normal, tangent_normal = (
            half for (half,) in mesh.assemble_half_matrices(evaluate_kernels, 5)
        )
        return cls(
            single_layer + single_layer.T,
            double_layer + adjoint_double_layer.T,
            normal_normal + normal_normal.T,
            tangent_normal - tangent_normal.T,
        )


def evaluate_single_layer(panels: Outline, density: np.ndarray, kappa: float, z: np.ndarray) -> np.ndarray:
    """Return the single-layer potential of `density`, of shape (degree, panel), at the points `z`.

    The accuracy is sufficient for a field map. Points near the wall use a composite Gauss rule.
    """
    order = len(density)
    node_count = int(np.clip(500 // len(panels), order, 20))
    nodes, weights = build_gauss_rule(node_count)
    is_near = panels.compute_distance(z) < 2 * panels.lengths.max() / node_count
    field = np.empty(len(z), complex)
    for is_selected, interval_count in ((~is_near, 1), (is_near, max(1, 1000 // len(panels) // 3))):
        t = (np.arange(interval_count)[:, None] + nodes).ravel() / interval_count
        charges = (
            density.T @ evaluate_legendre(t, order).T * np.tile(weights, interval_count) / interval_count
        )
        positions = panels.evaluate(t).ravel()
        chunk_count = is_selected.sum() // FIELD_POINT_CHUNK_SIZE + 1
        for rows in np.array_split(np.flatnonzero(is_selected), chunk_count):
            field[rows] = compute_green_function(kappa, abs(z[rows, None] - positions)) @ charges.ravel()
    return field
