"""The longitudinal field on a wall with a surface impedance.

The wall adds a transverse field p. With e = div p and h = curl p, its two boundary conditions become

    e - η ∂ₙe + (a + ηκ²) pₙ = J        ∂ₙh - ηκ² h = -∂_τe

where J is the image current, a = jk₀ζ, η = jζ/k₀, and ζ is the surface impedance over Z₀. The expression
pₙ = (∂ₙe - ∂_τh)/κ² would suffer from cancellation at high γ, so pₙ comes from the representation
p = V[e n + h τ] + ∇V[pₙ] - curl V[ηh], where V is the single layer. Both e and h are continuous on the wall.
"""

import numpy as np
from scipy import linalg, sparse

from ...geometry.outline import Outline
from ...numerics.quadrature import build_gauss_nodes, build_moment_matrix, evaluate_legendre
from ...physics.operating_point import OperatingPoint
from .operators import WallOperators
from .shape_functions import compute_shape_functions


def solve_wall_field(
    operators: WallOperators | None, panels: Outline, operating_point: OperatingPoint, currents: np.ndarray
) -> np.ndarray:
    """Return the Legendre coefficients of e for the image `currents`. Both have shape (unknown, source term).

    The order of `currents` may be lower than that of `operators`. If `operators` is None, the result is that
    of the limit ζ → 0, where e = J.
    """
    unknown_count = len(currents)
    order = unknown_count // len(panels)
    mass = assemble_mass_matrix(panels, order)
    if operators is None:
        return sparse.linalg.spsolve(mass, currents).reshape(currents.shape)
    eta = operating_point.eta
    kappa_squared = operating_point.kappa**2
    single_layer, double_layer, normal_normal, tangent_normal = (
        matrix[:unknown_count, :unknown_count] for matrix in operators
    )
    basis, basis_derivatives = build_continuous_basis(panels, order)
    weighted_basis = mass @ basis
    gram, normal_normal, tangent_normal = (
        basis.T @ matrix @ basis for matrix in (mass, normal_normal, tangent_normal)
    )
    gram = gram.toarray()

    # The symmetric form of the Dirichlet-to-Neumann map converges at twice the order.
    half_plus_k = double_layer @ basis + basis / 2
    derivative_single_layer = basis_derivatives.T @ single_layer
    dirichlet_to_neumann = derivative_single_layer @ basis_derivatives + kappa_squared * normal_normal
    dirichlet_to_neumann += half_plus_k.T @ linalg.cho_solve(linalg.cho_factor(single_layer), half_plus_k)

    # The mean of h drops out of its equation as κ → 0. The mean of the representation of p_τ determines it.
    half_minus_k = gram - weighted_basis.T @ half_plus_k
    constant = np.arange(len(gram)) < len(panels)  # The hat functions sum to 1.
    basis_integrals = gram @ constant
    mean_constraint = constant @ normal_normal - eta * (half_minus_k @ constant)
    e_to_h = np.linalg.solve(
        dirichlet_to_neumann - kappa_squared * eta * gram + np.outer(basis_integrals, mean_constraint),
        -(basis.T @ basis_derivatives) - np.outer(basis_integrals, constant @ tangent_normal),
    )
    p_sources = normal_normal + (eta * (derivative_single_layer @ weighted_basis) - tangent_normal) @ e_to_h
    e_to_p_normal = np.linalg.solve(half_minus_k, gram).T @ p_sources
    system = (
        gram
        - eta * dirichlet_to_neumann
        + (operating_point.surface_coupling + eta * kappa_squared) * e_to_p_normal
    )
    return basis @ np.linalg.solve(system, basis.T @ currents)


def build_continuous_basis(panels: Outline, order: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the Legendre coefficients of a continuous basis on the closed `panels`, and of its derivatives.

    Both have shape (`order` × panel, function). The hat functions come first, one for the start of each
    panel, and the bubble functions follow. Derivatives are with respect to t.
    """
    panel_count = len(panels)
    identity = sparse.eye_array(panel_count)
    cyclic_shift = sparse.eye_array(panel_count, k=1) + sparse.eye_array(panel_count, k=1 - panel_count)

    def assemble_basis(coefficients: np.ndarray) -> sparse.csr_array:
        # The hat function at the end of a panel is the one at the start of the next.
        end_hat = np.pad(coefficients[:, 1:2], ((0, 0), (0, order - 2)))
        remaining_functions = np.delete(coefficients, 1, axis=1)
        return sparse.csr_array(
            sparse.kron(remaining_functions, identity) + sparse.kron(end_hat, cyclic_shift)
        )

    values, derivatives = compute_shape_functions(order)
    return assemble_basis(values), assemble_basis(derivatives)


def assemble_mass_matrix(panels: Outline, order: int) -> sparse.csr_array:
    """Return the integrals over arc length of the products of `order` polynomials on each of `panels`."""
    t = build_gauss_nodes(order + 2)
    panel_count = len(panels)
    blocks = build_moment_matrix(order + 2, order).T @ (
        abs(panels.evaluate_tangent(t))[..., None] * evaluate_legendre(t, order)
    )
    index = np.arange(order) * panel_count + np.arange(panel_count)[:, None]
    rows, columns = np.broadcast_arrays(index[:, :, None], index[:, None, :])
    return sparse.csr_array((blocks.ravel(), (rows.ravel(), columns.ravel())))
