"""The derivatives of the networks, against closed forms and finite differences."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose
from scipy import special

from impedance_xde.solvers.pinn.autodiff import list_orders
from impedance_xde.solvers.pinn.network.basis import Basis
from impedance_xde.solvers.pinn.network.network import Network
from impedance_xde.solvers.pinn.weights import Feature, MultipoleCenters, Weights
from tests.helpers import MAIN_COMPONENTS, build_pipe_and_solver, create_case

Z = np.array([0.3 + 0.1j, -0.7 + 0.4j, 0.2 - 0.6j])
STEP = 1e-5
CENTERS = MultipoleCenters(np.array([2.5 + 0.5j, 1.6j]), np.array([0.7, 0.6]), 2)


def build_network(weights, **settings):
    _, solver = build_pipe_and_solver(create_case(**settings), "pinn")
    problem = solver.network_problem
    output = np.random.default_rng(0).normal(size=(weights.basis_count, len(problem.output_parities)))
    return Network(problem, weights := replace(weights, output=output)), weights


def test_multipoles_equal_bessel_functions():
    network, weights = build_network(Weights(centers=CENTERS, kappa=1.3), symmetry=False)
    units = Basis(network, Z, 0).evaluate(weights)[0, 0].reshape(2, 5, 3)
    offset, x = Z - CENTERS.positions[:, None], 1.3 * CENTERS.depths[:, None]
    expected = np.exp(x) * x**2 * special.kv(2, 1.3 * abs(offset)) * (offset / abs(offset)) ** 2
    assert_allclose(units[:, 3] + 1j * units[:, 4], expected, rtol=1e-12)


def test_derivatives_of_all_layer_kinds_equal_finite_differences():
    hidden = tuple(np.random.default_rng(1).normal(size=shape) for shape in [(3, 4), (5, 6)])
    features = (Feature(2 + 1j, -1 - 1j, 1j, 1, 0.7, 1, 1),)
    network, weights = build_network(
        Weights(hidden, features=features, centers=CENTERS, kappa=1.3), components=MAIN_COMPONENTS
    )
    derivatives = dict(zip(list_orders(2), Basis(network, Z, 2).differentiate_outputs(weights), strict=True))
    assert_allclose(derivatives[0, 0], network(np.column_stack([Z.real, Z.imag])), atol=1e-12)
    for axis, step in enumerate([STEP, 1j * STEP]):
        ahead, behind = (
            Basis(network, Z + shift, 2).differentiate_outputs(weights) for shift in (step, -step)
        )
        for (x, y), difference in zip(list_orders(1), (ahead - behind) / (2 * STEP), strict=False):
            assert_allclose(derivatives[x + 1 - axis, y + axis], difference, atol=1e-6)


def test_hidden_jacobian_equals_finite_differences():
    rng = np.random.default_rng(2)
    hidden, steps = ([scale * rng.normal(size=shape) for shape in [(3, 4), (5, 6)]] for scale in (1, 1e-6))
    network, weights = build_network(Weights(tuple(hidden)), components=MAIN_COMPONENTS)
    basis, coefficients, odd_output = Basis(network, Z, 2), rng.normal(size=(6, 3)), 3
    jacobian = basis.compute_hidden_jacobian(weights, odd_output, slice(None), coefficients)
    ahead, behind = (
        basis.differentiate_outputs(
            replace(weights, hidden=(hidden[0] + sign * steps[0], hidden[1] + sign * steps[1]))
        )
        for sign in (1, -1)
    )
    expected = (coefficients * (ahead - behind)[..., odd_output]).sum(axis=0) / 2
    assert_allclose(jacobian @ np.r_[steps[0].ravel(), steps[1].ravel()], expected, rtol=1e-6)
