"""The pole finder and the pole grid, on rational functions with known poles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from impedance_xde.numerics.pole_grid import RELATIVE_STEP, build_pole_grid
from impedance_xde.numerics.poles import build_sample_points, compute_roughness, fit_poles

POSITIONS = np.array([10.4 + 1e-5j, 11.1 + 0.02j, 11.7 + 1e-3j])
RESIDUES = np.array([1, 0.5j, -0.2])


def evaluate_rational_function(x):
    return (RESIDUES / (x[:, None] - POSITIONS)).sum(axis=1) + np.exp(-x / 10)


@pytest.mark.parametrize("noise", [0, 1e-8])
def test_fit_recovers_positions_and_residues(noise):
    x = build_sample_points(9, 12)
    values = evaluate_rational_function(x) + noise * np.random.default_rng(0).uniform(-1, 1, len(x))
    fit = fit_poles(9, 12, values, np.full(len(x), 3 * noise))
    assert fit is not None
    order = np.argsort(fit.poles.positions.real)
    assert_allclose(fit.poles.positions[order], POSITIONS, rtol=0, atol=1e-9 + 10 * noise)
    assert_allclose(fit.poles.residues[order], RESIDUES, rtol=0, atol=1e-9 + 100 * noise)
    assert fit.poles.position_errors.max() < 1e-9 + 10 * noise


def test_fit_returns_none_for_too_many_poles():
    x = build_sample_points(9, 12)
    values = (1 / (x[:, None] - np.linspace(9, 12, 30) - 1e-3j)).sum(axis=1)
    assert fit_poles(9, 12, values, np.zeros(len(x))) is None


def test_fit_returns_no_poles_when_errors_exceed_values():
    values = evaluate_rational_function(build_sample_points(9, 12))
    fit = fit_poles(9, 12, values, np.full(len(values), 2 * abs(values).max()))
    assert fit is not None
    assert len(fit.poles.positions) == 0


def test_pole_indicator_is_large_only_near_unresolved_pole():
    x = np.arange(100.0)
    indicator = compute_roughness(np.column_stack([np.exp(-x / 30), 1 / (x - 50.3 - 1e-6j)]))
    assert indicator.argmax() == 50
    assert indicator[50] > 0.2
    assert indicator[abs(x - 50) > 20].max() < 1e-9


@pytest.mark.parametrize("width", [1e-2, 1e-9])
def test_pole_grid_integrates_lorentzian(width):
    grid = build_pole_grid(np.array([5 + 1j * width]), 1, 9)
    integral = np.trapezoid(width / ((grid - 5) ** 2 + width**2), grid)
    assert_allclose(integral, 2 * np.arctan(4 / width), rtol=2e-3)
    assert {1, 5, 9} <= set(grid)


def test_pole_grid_is_geometric_without_poles():
    grid = build_pole_grid(np.empty(0, complex), 1, 100)
    assert_allclose(grid[:-1], (1 + RELATIVE_STEP) ** np.arange(len(grid) - 1))


def test_pole_grid_terminates_for_real_pole():
    assert len(build_pole_grid(np.array([5 + 0j]), 1, 9)) < 1000
