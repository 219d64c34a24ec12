"""Tests of perfectly conducting walls against formulas that share no code with the solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special

from tests.helpers import (
    CIRCLE,
    ELLIPSE,
    MAIN_COMPONENTS,
    POINT,
    RECTANGLE,
    STEPPED,
    compute_impedance_scale,
    compute_kappa,
    compute_round_indirect,
    solve,
)

FREQUENCIES = np.array([1e3, 1e10, 1e12, 1.8e12])
KAPPA = compute_kappa(FREQUENCIES, 100)


@pytest.mark.parametrize(
    ("method", "tolerance"), [("pinn", 1e-6), ("bem", 1e-9), ("fd", 1e-4), ("analytic", 1e-10)]
)
def test_round_pipe_matches_bessel_ratios_within_error_bound(method, tolerance):
    result = solve(CIRCLE, POINT, FREQUENCIES, MAIN_COMPONENTS[:2], method=method, tolerance=tolerance)
    for m, name in enumerate(MAIN_COMPONENTS[:2]):
        expected = compute_round_indirect(FREQUENCIES, 100, 0.005, m)
        assert_allclose(result[name].total, expected, rtol=tolerance)
        assert (abs(result[name].total - expected) <= result[name].error).all()


@pytest.mark.parametrize("method", ["pinn", "bem", "analytic"])
@pytest.mark.parametrize("observe", ["centre", "average"])
@pytest.mark.parametrize("profile", ["uniform", "ring", "gaussian"])
def test_round_beam_equals_point_charge_times_form_factor(profile, observe, method):
    x = KAPPA * (0.002 if profile != "gaussian" else 0.0005)
    factor = {"uniform": 2 * special.i1(x) / x, "ring": special.i0(x), "gaussian": np.exp(x**2 / 2)}[profile]
    size = {"sigma": 0.0005} if profile == "gaussian" else {"radius": 0.002}
    beam = {"profile": profile, "gamma": 100} | size
    result = solve(CIRCLE, beam, FREQUENCIES, MAIN_COMPONENTS[:2], {"observe": observe}, method=method)
    for m, name in enumerate(MAIN_COMPONENTS[:2]):
        expected = compute_round_indirect(FREQUENCIES, 100, 0.005, m) * factor ** (
            2 if observe == "average" else 1
        )
        assert_allclose(result[name].indirect, expected, rtol=1e-6)


@pytest.mark.parametrize("method", ["pinn", "bem", "analytic"])
@pytest.mark.parametrize("observe", ["centre", "average"])
def test_charge_outside_wall_is_excluded(method, observe):
    b, sigma = 0.005, 0.0016

    def compute_enclosed_charge(r):
        return 1 - np.exp(-(r**2) / (2 * sigma**2))

    witness_weight = (lambda r: 1) if observe == "centre" else compute_enclosed_charge
    u = integrate.quad(lambda r: compute_enclosed_charge(r) * witness_weight(r) / (2 * np.pi * r), 0, b)[
        0
    ]  # Gauss's law.
    result = solve(CIRCLE, {"sigma": sigma, "gamma": 100}, [1e6], output={"observe": observe}, method=method)
    assert_allclose(result["longitudinal"].total, u * compute_impedance_scale(1e6, 100), rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "formulation"),
    [("pinn", "scattered"), ("pinn", "total"), ("bem", "scattered"), ("analytic", "scattered")],
)
def test_rectangle_matches_double_sine_series(method, formulation):
    sigma, frequency = 6e-4, np.array([1e9, 1e12, 1e13])
    odd_multiples_of_pi = np.arange(1, 200, 2) * np.pi
    eigenvalues = (odd_multiples_of_pi[:, None] / 0.018) ** 2 + (odd_multiples_of_pi / 0.01) ** 2
    u = [
        4 / 0.018 / 0.01 * np.sum(np.exp(-eigenvalues * sigma**2 / 2) / (eigenvalues + k**2))
        for k in compute_kappa(frequency, 100)
    ]
    table = solve(
        RECTANGLE, {"sigma": sigma, "gamma": 100}, frequency, method=method, formulation=formulation
    )["longitudinal"]
    assert (abs(table.total - u * compute_impedance_scale(frequency, 100)) <= table.error).all()
    assert (table.error <= 1e-6 * abs(table.total)).all()


@pytest.mark.parametrize("method", ["pinn", "bem"])
def test_transverse_terms_satisfy_reciprocity_and_sum_rule(method):
    beam = POINT | {"offset": [0.001, -0.002]}
    result = solve(
        STEPPED, beam, [1e12], [*MAIN_COMPONENTS, "dipolar_xy", "dipolar_yx"], method=method, tolerance=1e-5
    )
    z = {name: result[name].total[0] for name in result.components}
    tolerance = 2e-5 * abs(z["dipolar_y"])
    assert abs(z["dipolar_xy"]) > 100 * tolerance > 100 * abs(z["dipolar_xy"] - z["dipolar_yx"])
    assert (
        abs(z["quadrupolar_x"] + z["quadrupolar_y"] - compute_kappa(1e12, 100) / 100 * z["longitudinal"])
        < tolerance
    )


def test_constant_term_equals_half_slope_of_longitudinal_term():
    def solve_with_offset(y):
        return solve(
            ELLIPSE,
            POINT | {"offset": [0.002, y]},
            [1e11],
            ["longitudinal", "constant_y"],
            method="bem",
            tolerance=1e-10,
        )

    slope = (
        solve_with_offset(0.001 + 1e-6)["longitudinal"].total
        - solve_with_offset(0.001 - 1e-6)["longitudinal"].total
    ) / 2e-6
    assert_allclose(
        solve_with_offset(0.001)["constant_y"].total, slope / 2 / (compute_kappa(1e11, 100) * 100), rtol=1e-6
    )


def test_boundary_elements_are_accurate_from_static_limit_to_underflow():
    frequency = np.array([1e-14, 30, 300, 1e6]) / (compute_kappa(1, 100) * 0.005)
    table = solve(CIRCLE, POINT, frequency, method="bem", tolerance=1e-9)["longitudinal"]
    assert_allclose(table.total[0], compute_round_indirect(frequency[0], 100, 0.005), rtol=1e-9)
    assert_allclose(table.total[1:3], compute_round_indirect(frequency[1:3], 100, 0.005), rtol=1e-6)
    assert table.total[3] == 0
