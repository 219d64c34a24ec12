"""Dielectric linings, whose modes are far narrower than any grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import impedance_xde as xde
from tests.helpers import (
    CIRCLE,
    COPPER,
    MAIN_COMPONENTS,
    POINT,
    Z_0,
    C,
    assert_within_errors,
    create_case,
    solve,
)

RADIUS, RELATIVISTIC_BEAM = 0.01, POINT | {"gamma": 1e4}
PIPE = CIRCLE | {"radius": RADIUS}


def build_lined_wall(thickness, conductivity=5.8e7):
    return {
        "layers": [
            {"conductivity": 0, "permittivity": 4, "thickness": thickness},
            {"conductivity": conductivity},
        ]
    }


def compute_lining_modes(thickness, mode_count):
    """Return ω in rad/s and the wake amplitudes of a lining on a perfect conductor, at v = c.

    With ε = 4 and F(r) = J₀(sr)Y₀(sb) - Y₀(sr)J₀(sb) in the lining, 1/Z = 2πa jωε₀ (a/2 + εF'/s²F).
    """
    outer = RADIUS + thickness

    def evaluate_mode_functions(s):
        j, y = special.j0(s * outer), special.y0(s * outer)
        value = special.j0(s * RADIUS) * y - special.y0(s * RADIUS) * j
        slope = special.y1(s * RADIUS) * j - special.j1(s * RADIUS) * y
        return value, RADIUS / 2 * value + 4 * slope / s

    grid = np.linspace(1e-3, mode_count * np.pi, 40 * mode_count) / thickness
    sign_changes = np.flatnonzero(np.diff(np.sign(evaluate_mode_functions(grid)[1])))
    s = np.array(
        [optimize.brentq(lambda s: evaluate_mode_functions(s)[1], *grid[i : i + 2]) for i in sign_changes]
    )
    step = 1e-5 / thickness
    derivative = (evaluate_mode_functions(s + step)[1] - evaluate_mode_functions(s - step)[1]) / (2 * step)
    return s * C / np.sqrt(3), Z_0 * C * evaluate_mode_functions(s)[0] / (np.pi * RADIUS * s * derivative)


@pytest.mark.parametrize(
    "times", [np.linspace(0, 1e-10, 41), np.geomspace(1e-14, 1e-9, 20)], ids=["even", "log"]
)
def test_lossless_lining_wake_equals_mode_sum(times):
    omega, amplitudes = compute_lining_modes(1e-3, 3000)
    assert_allclose(amplitudes.sum(), Z_0 * C / (np.pi * RADIUS**2), rtol=1e-3)  # The sum rule.
    expected = np.cos(np.outer(times, omega)) @ amplitudes * np.where(times, 1, 0.5)
    beam = RELATIVISTIC_BEAM | {"gamma": 1e7}
    wake = solve(PIPE, beam, wall=build_lined_wall(1e-3, 1e20), wake={"values": times}, method="analytic")[
        "wake_longitudinal"
    ]
    assert (abs(wake.total - expected) <= wake.error).all()
    assert (wake.error < 0.01 * amplitudes.sum()).all()


def test_lining_loss_factor_and_late_wake_match_contour_integrals():
    """The values are from integrals along a path below the real axis."""
    result = solve(
        PIPE, RELATIVISTIC_BEAM | {"bunch_length": 1e-4}, wall=build_lined_wall(1e-3), method="analytic"
    )
    loss = result.bunch_factors["longitudinal"]
    assert_allclose(loss["total"], 1.707e14, rtol=4e-4)
    assert loss["error"] < 3e-3 * loss["total"]
    late = solve(
        PIPE, RELATIVISTIC_BEAM, wall=build_lined_wall(1e-4), wake={"values": [25e-9]}, method="analytic"
    )["wake_longitudinal"]
    assert_allclose(late.total, -1.9e10, rtol=0.03)
    assert late.error < 1e-3 * abs(late.total)


def test_slow_beam_wakes_of_lossy_lining_match_direct_quadrature():
    wall = {"layers": [{"conductivity": 0.02, "permittivity": 9, "thickness": 2e-3}, *COPPER["layers"]]}
    times, frequency = np.array([-2e-11, 0, 3e-11, 1e-9, 5e-9]), (np.arange(40_000) + 0.5) * 4e6
    beam = POINT | {"gamma": 2}
    result = solve(
        PIPE,
        beam,
        frequency,
        MAIN_COMPONENTS[:2],
        wall=wall,
        wake={"values": times},
        method="analytic",
        tolerance=1e-5,
    )
    for component, phase in zip(MAIN_COMPONENTS, (1, -1j), strict=False):
        integral = (
            2 * 4e6 * (np.exp(2j * np.pi * np.outer(times, frequency)) @ result[component].wall * phase).real
        )
        assert_allclose(result[f"wake_{component}"].wall, integral, atol=1e-3 * abs(integral).max())


def test_sweep_resolves_weak_resonance_behind_copper_film():
    layers = [
        COPPER["layers"][0] | {"thickness": 2e-6},
        {"conductivity": 0, "permittivity": 9, "thickness": 5e-3},
    ]
    frequency = {"start": 1e8, "stop": 2e10, "points": 2100, "spacing": "linear"}
    shielded_case = create_case(
        PIPE, POINT | {"gamma": 1.5}, frequency, wall={"layers": layers + COPPER["layers"]}, method="analytic"
    )
    swept, solved = xde.solve(shielded_case), xde.solve(shielded_case.replace(solver={"interpolate": False}))
    assert len(swept.trained) < 300
    assert_within_errors(swept, solved)
