"""Quadrature rules and Legendre polynomials, against closed forms and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from impedance_xde.numerics.quadrature import (
    build_discrete_gauss_rule,
    build_gauss_rule,
    build_logarithmic_weights,
    build_moment_matrix,
    evaluate_legendre,
)


@pytest.mark.parametrize("node_count", [1, 3, 6])
def test_gauss_rule_has_degree_of_exactness_two_n_minus_one(node_count):
    nodes, weights = build_gauss_rule(node_count)
    degrees = np.arange(2 * node_count + 1)
    errors = abs(weights @ nodes[:, None] ** degrees - 1 / (degrees + 1))
    assert errors[:-1].max() < 1e-14
    assert errors[-1] > 1e-8


def test_graded_rule_integrates_endpoint_singularity():
    nodes, weights = build_gauss_rule(4, 3)
    assert_allclose(weights @ nodes ** (-1 / 3), 3 / 2, rtol=1e-14)


def test_logarithmic_weights_integrate_constant_and_logarithm():
    nodes, _ = build_gauss_rule(8)
    weights = build_logarithmic_weights(8)
    assert_allclose([weights.sum(), weights @ np.log(nodes)], [1, -1], rtol=1e-14)


def test_legendre_polynomials_match_scipy():
    t, degrees = np.linspace(0, 1, 9), np.arange(6)
    expected = special.eval_sh_legendre(degrees, t[:, None]) * np.sqrt(2 * degrees + 1)
    assert_allclose(evaluate_legendre(t, 6), expected, atol=1e-13)


def test_legendre_projection_recovers_coefficients():
    coefficients = np.random.default_rng(0).normal(size=5)
    nodes, _ = build_gauss_rule(7)
    assert_allclose(
        evaluate_legendre(nodes, 5) @ coefficients @ build_moment_matrix(7, 5), coefficients, atol=1e-13
    )


def test_discrete_gauss_rule_recovers_hermite_rule():
    positions, masses = special.roots_hermitenorm(20)
    nodes, weights = build_discrete_gauss_rule(positions + 5, masses, 4)
    expected_nodes, expected_weights = special.roots_hermitenorm(4)
    assert_allclose(nodes, expected_nodes + 5, rtol=1e-12)
    assert_allclose(weights, expected_weights / np.sqrt(2 * np.pi), rtol=1e-12)


def test_discrete_gauss_rule_has_at_most_one_node_per_position():
    nodes, weights = build_discrete_gauss_rule(np.array([1.0, 2.0]), np.array([1.0, 3.0]), 5)
    assert_allclose([nodes, weights], [[1, 2], [0.25, 0.75]], rtol=1e-14)
