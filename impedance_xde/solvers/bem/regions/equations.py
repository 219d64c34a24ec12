"""The boundary integral equations of one homogeneous medium.

The medium has relative ε and μ, and ν² = κ² + k₀²(1 - εμ). On its boundary n points out, τ = z × n and
D = ∂/∂τ. With G = K₀(νr)/2π, V is the single layer, K the double layer and K′ its adjoint; N and C have
the kernels G nₓ·n_y and G τₓ·n_y. With e = E_z/k₀, h = H_z/k₀ and H in units of 1/Z₀:

    (½ - K′) H_τ - (j/μ) DVD e - jk₀²ε N e - jkk₀ C h + DV E_τ/(βμ) = 0      tested with e
    (½ - K′) E_τ + (j/ε) DVD h + jk₀²μ N h - jkk₀ C e - DV H_τ/(βε) = 0      tested with h
    (½ + K) e + VD h/(βε) + jν² V H_τ/(k₀²ε) = 0                             tested with H_τ
    (½ + K) h - VD e/(βμ) - jν² V E_τ/(k₀²μ) = 0                             tested with E_τ

Summed over the media, these are the PMCHWT formulation (Harrington, J. Electromagn. Waves Appl. 3, 1,
1989) for fields that vary as exp(-jkz). No 1/ν² appears, so nothing cancels at high γ or low frequency.
"""

from typing import NamedTuple

import numpy as np

from ....physics.materials import Material, compute_radial_wavenumber
from ....physics.operating_point import OperatingPoint
from .potentials import DOUBLE_LAYER, NORMAL_NORMAL, SINGLE_LAYER, TANGENT_NORMAL
from .unknowns import MediumBasis


class MediumParameters(NamedTuple):
    """The relative permittivity and permeability and the radial wavenumber, at one operating point."""

    epsilon: complex
    mu: complex
    nu: complex

    @classmethod
    def from_material(cls, material: Material, operating_point: OperatingPoint) -> MediumParameters:
        epsilon, mu = material.evaluate_properties(np.array(operating_point.frequency))
        nu = compute_radial_wavenumber(
            epsilon, mu, np.array(operating_point.kappa), np.array(operating_point.k0)
        )
        return cls(complex(epsilon), complex(mu), complex(nu))


class MediumOperators(NamedTuple):
    """The Galerkin matrices for sources of one parity. Each outer D is moved onto the test function."""

    single_layer: np.ndarray  # V
    single_layer_d: np.ndarray  # VD
    d_single_layer: np.ndarray  # DV
    d_single_layer_d: np.ndarray  # DVD
    normal_normal: np.ndarray  # N
    tangent_normal: np.ndarray  # C
    half_plus_k: np.ndarray  # ½ + K
    half_minus_k_adjoint: np.ndarray  # ½ - K′

    @classmethod
    def from_legendre_matrices(cls, matrices: np.ndarray, basis: MediumBasis) -> MediumOperators:
        """Transform `matrices`, of shape (operator, test polynomial, trial polynomial), to `basis`."""
        axial, axial_derivative, density = basis.transposes
        v_transposed = (density @ matrices[SINGLE_LAYER]).T.copy()
        dv_transposed = -(axial_derivative @ matrices[SINGLE_LAYER]).T.copy()
        double_layer = (axial @ (density @ matrices[DOUBLE_LAYER]).T).T
        return cls(
            single_layer=(density @ v_transposed).T,
            single_layer_d=(axial_derivative @ v_transposed).T,
            d_single_layer=(density @ dv_transposed).T,
            d_single_layer_d=(axial_derivative @ dv_transposed).T,
            normal_normal=(axial @ (axial @ matrices[NORMAL_NORMAL]).T).T,
            tangent_normal=(axial @ (axial @ matrices[TANGENT_NORMAL]).T).T,
            half_plus_k=basis.mixed_mass / 2 + double_layer,
            # K′ is taken as a transpose, because its outer integrand is logarithmically singular at corners.
            half_minus_k_adjoint=(basis.mixed_mass / 2 - double_layer).T,
        )


def assemble_medium_matrix(
    medium: MediumParameters,
    operating_point: OperatingPoint,
    e_operators: MediumOperators,
    h_operators: MediumOperators,
) -> np.ndarray:
    """Return the matrix of the four equations, acting on (e, h, H_τ, E_τ).

    `e_operators` are for sources with the parity of e, and `h_operators` for those with the parity of h.
    """
    epsilon, mu, nu = medium
    k, k0 = operating_point.k, operating_point.k0
    beta = k0 / k
    nu_factor = 1j * nu**2 / k0**2
    zeros = np.zeros_like(e_operators.single_layer)
    e_rows = [
        -1j / mu * h_operators.d_single_layer_d - 1j * k0**2 * epsilon * e_operators.normal_normal,
        -1j * k * k0 * h_operators.tangent_normal,
        e_operators.half_minus_k_adjoint,
        h_operators.d_single_layer / (beta * mu),
    ]
    h_rows = [
        -1j * k * k0 * e_operators.tangent_normal,
        1j / epsilon * e_operators.d_single_layer_d + 1j * k0**2 * mu * h_operators.normal_normal,
        e_operators.d_single_layer / (-beta * epsilon),
        h_operators.half_minus_k_adjoint,
    ]
    h_tau_rows = [
        e_operators.half_plus_k,
        e_operators.single_layer_d / (beta * epsilon),
        nu_factor / epsilon * e_operators.single_layer,
        zeros,
    ]
    e_tau_rows = [
        h_operators.single_layer_d / (-beta * mu),
        h_operators.half_plus_k,
        zeros,
        -nu_factor / mu * h_operators.single_layer,
    ]
    return np.block([e_rows, h_rows, h_tau_rows, e_tau_rows])
