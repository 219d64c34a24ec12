"""Tests of the bases, quadrature rules and operators of both boundary-element formulations.

On the unit circle, the operators are diagonal in the modes cos mθ, with the eigenvalues I_m(ν) K_m(ν) for V
and ν I_m′(ν) K_m(ν) - ½ for K.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from impedance_xde.geometry.curves import Curves
from impedance_xde.geometry.outline import Outline
from impedance_xde.numerics.quadrature import build_gauss_nodes, build_moment_matrix, evaluate_legendre
from impedance_xde.solvers.bem.mesh import WallMesh
from impedance_xde.solvers.bem.near_field import Singularity, build_cell_rule
from impedance_xde.solvers.bem.operators import WallOperators, assemble_single_layer, compute_green_function
from impedance_xde.solvers.bem.regions.boundary import MediumBoundary, QuadratureSettings
from impedance_xde.solvers.bem.regions.potentials import (
    DOUBLE_LAYER,
    NORMAL_NORMAL,
    SINGLE_LAYER,
    LayerPotentials,
    Targets,
    WavenumberBand,
)
from impedance_xde.solvers.bem.shape_functions import compute_shape_functions
from impedance_xde.solvers.bem.surface_impedance import assemble_mass_matrix, build_continuous_basis
from impedance_xde.solvers.symmetry import unfold_outline

ORDER = 8
PANEL_LENGTH = np.pi / 6
QUARTER_CIRCLE = Outline.join(
    Outline.from_arc(0, 1, 1j, i * PANEL_LENGTH, (i + 1) * PANEL_LENGTH) for i in range(3)
)
CIRCLE = unfold_outline(QUARTER_CIRCLE, (True, True))


def project_cosine(panels, m):
    """Return the Legendre coefficients of cos mθ on `panels`, with shape (panel, degree)."""
    return np.cos(m * np.angle(panels.evaluate(build_gauss_nodes(20)))) @ build_moment_matrix(20, ORDER)


def compute_circle_eigenvalues(nu, m):
    """Return the eigenvalues of V, K and N for cos mθ on the unit circle."""
    single_layer = special.iv([m - 1, m, m + 1], nu) * special.kv([m - 1, m, m + 1], nu)
    double_layer = nu * special.ivp(m, nu) * special.kv(m, nu) - 0.5
    return single_layer[1], double_layer, (single_layer[0] + single_layer[2]) / 2


def compute_rayleigh_quotient(matrix, coefficients):
    return coefficients @ matrix @ coefficients / (coefficients @ coefficients)


def test_green_function_matches_scipy():
    distance = np.geomspace(1e-12, 50, 500)
    assert_allclose(
        compute_green_function(2.5, distance), special.k0(2.5 * distance) / (2 * np.pi), rtol=2e-13
    )


def test_shape_functions_are_hats_and_bubbles_with_matching_derivatives():
    values, derivatives = compute_shape_functions(ORDER)
    assert_allclose(evaluate_legendre(np.array([0.0, 1.0]), ORDER) @ values, np.eye(2, ORDER), atol=1e-15)
    normalisation = np.sqrt(2 * np.arange(ORDER) + 1)[:, None]
    expected = np.polynomial.legendre.legder(normalisation * values, scl=2)
    assert_allclose((normalisation * derivatives)[:-1], expected, atol=1e-14)


@pytest.mark.parametrize("order", [2, 5])
def test_continuous_basis_has_no_jumps_between_panels(order):
    basis, derivatives = build_continuous_basis(CIRCLE, order)
    weights = np.random.default_rng(0).normal(size=basis.shape[1])
    starts, ends = evaluate_legendre(np.array([0.0, 1.0]), order) @ (basis @ weights).reshape(order, -1)
    assert_allclose(ends, np.roll(starts, -1), atol=1e-14)
    assert_allclose((derivatives @ weights)[: len(CIRCLE)], ends - starts, atol=1e-14)


def test_mass_matrix_of_circle_is_panel_length_times_identity():
    assert_allclose(assemble_mass_matrix(CIRCLE, 4).toarray(), PANEL_LENGTH * np.eye(48), atol=1e-14)


@pytest.mark.parametrize(
    ("singularity", "kernel", "expected"),
    [
        (Singularity.NONE, lambda s, s_minus_t: np.exp(s_minus_t), (np.e - 1) ** 2 / np.e),
        (Singularity.CORNER, lambda s, s_minus_t: np.log(2 * s - s_minus_t), np.log(2) - 3 / 4),
        (Singularity.DIAGONAL, lambda s, s_minus_t: np.log(s_minus_t), -3 / 4),
    ],
)
def test_cell_rule_matches_closed_form_integral(singularity, kernel, expected):
    s, s_minus_t, weights = build_cell_rule(12, 1, singularity)
    assert_allclose(kernel(s, s_minus_t) @ weights, expected, rtol=1e-11)


@pytest.mark.parametrize("kappa", [1e-4, 1.0, 30.0])
@pytest.mark.parametrize("m", [0, 1, 2])
def test_wall_operators_match_circle_eigenvalues(kappa, m):
    operators = WallOperators.assemble(WallMesh(CIRCLE, ORDER, 1e-12, True, (False, False)), kappa)
    coefficients = project_cosine(CIRCLE, m).T.ravel()
    matrices = (
        PANEL_LENGTH * operators.single_layer,
        operators.double_layer,
        operators.normal_normal / PANEL_LENGTH,
    )
    actual = [compute_rayleigh_quotient(matrix, coefficients) for matrix in matrices]
    assert_allclose(actual, compute_circle_eigenvalues(kappa, m), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("m", [0, 1, 2, 3])
def test_symmetry_reduced_single_layer_matches_circle_eigenvalues(m):
    (matrix,) = assemble_single_layer(WallMesh(CIRCLE, ORDER, 1e-12, False, (True, True)), 1.0, [(m % 2, 0)])
    actual = PANEL_LENGTH * compute_rayleigh_quotient(matrix, project_cosine(QUARTER_CIRCLE, m).T.ravel())
    assert_allclose(actual, special.iv(m, 1) * special.kv(m, 1), rtol=1e-9)


@pytest.mark.parametrize("nu", [0.5, 40 + 40j, 0.1 + 6j], ids=["vacuum", "metal", "dielectric"])
@pytest.mark.parametrize("m", [0, 1, 2])
def test_medium_operators_match_circle_eigenvalues(nu, m):
    quadrature = QuadratureSettings(inner_digits=10.0, extra_outer_points=4)
    boundary = MediumBoundary(
        Curves.from_outline(QUARTER_CIRCLE), np.ones(3), (True, True), ORDER, quadrature
    )
    (operators,) = boundary.assemble_operators(nu, [(m % 2, 0)]).values()
    coefficients = project_cosine(QUARTER_CIRCLE, m).ravel()
    matrices = (
        PANEL_LENGTH * operators[SINGLE_LAYER],
        operators[DOUBLE_LAYER],
        operators[NORMAL_NORMAL] / PANEL_LENGTH,
    )
    actual = [compute_rayleigh_quotient(matrix, coefficients) for matrix in matrices]
    assert_allclose(actual, compute_circle_eigenvalues(nu, m), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("distance", [1e-7, 1e-4, 1e-3])
def test_graded_rule_matches_infinite_plane_within_skin_depth(distance):
    """The potentials of a uniform density on an infinite line are exp(-νy)/2ν and -exp(-νy)/2."""
    nu = 1e3 * (1 + 1j)
    panel = Curves.from_outline(Outline.from_lines(np.array([0j]), np.array([1 + 0j])))
    targets = Targets(np.array([0.4 + 1j * distance]), np.ones(1, complex), np.array([-1]), np.zeros(1))
    band = WavenumberBand.from_wavenumber(nu, 1.0, 0.0, 10.0)
    potentials = LayerPotentials(targets, panel, np.ones(1), 1, band, 10.0).evaluate(nu).ravel()
    expected = np.exp(-nu * distance) / 2 * np.array([1 / nu, -1])
    assert_allclose(potentials[[SINGLE_LAYER, DOUBLE_LAYER]], expected, rtol=1e-7)
