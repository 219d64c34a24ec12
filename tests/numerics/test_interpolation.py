"""Piecewise polynomials and their error estimate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BarycentricInterpolator

from impedance_xde.numerics.interpolation import Interpolant, build_cubic_stencils


@pytest.mark.parametrize("seed", range(20))
def test_interpolant_bounds_error_near_pole_with_noisy_values(seed):
    rng = np.random.default_rng(seed)
    pole, nodes = (
        rng.uniform(-1, 1) + 1j * rng.uniform(0.3, 1),
        np.linspace(-2, 2, 40) + rng.uniform(-0.02, 0.02, 40),
    )
    noise = np.full((40, 1), 10 ** rng.uniform(-12, -5))
    interpolant = Interpolant(
        nodes, 1 / (nodes[:, None] - pole) + noise * rng.uniform(-1, 1, (40, 1)), noise, np.ones((40, 1))
    )
    t = rng.uniform(nodes[0], nodes[-1], 500)
    assert (
        abs(interpolant(t) - 1 / (t[:, None] - pole))
        <= (interpolant.truncation + interpolant.noise)[interpolant.find_intervals(t)]
    ).all()


def test_interpolant_reproduces_cubic_and_nodal_values():
    rng = np.random.default_rng(0)
    nodes, t = np.cumsum(rng.uniform(0.1, 0.3, 12)), np.linspace(0.3, 1.2, 50)
    cubic = np.polynomial.Polynomial([1, -2, 0.5, 3])
    values = np.column_stack([cubic(nodes), np.sin(nodes)])
    interpolant = Interpolant(nodes, values, np.zeros((12, 2)), np.ones((12, 2)))
    assert_allclose(interpolant(t)[:, 0], cubic(t), rtol=1e-11)
    assert_allclose(interpolant(nodes), values, rtol=1e-11)


def test_cubic_weights_match_scipy_on_nearest_nodes():
    nodes = np.array([0, 0.5, 0.7, 1.5, 2, 3.0])
    t = np.array([0.1, 1.0, 2.9])
    indices, weights = build_cubic_stencils(nodes, t)
    assert indices.tolist() == [[0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5]]
    expected = [BarycentricInterpolator(nodes[row], np.eye(4))(x) for row, x in zip(indices, t, strict=True)]
    assert_allclose(weights, expected, atol=1e-13)
