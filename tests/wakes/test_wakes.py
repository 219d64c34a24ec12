"""Wakes, wake potentials, and loss and kick factors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special

import impedance_xde as xde
from tests.helpers import CIRCLE, COPPER, COPPER_SURFACE, ELLIPSE, MAIN_COMPONENTS, POINT, Z_0, C, solve

RADIUS, CONDUCTIVITY = 0.005, 5.8e7
RELATIVISTIC_BEAM = POINT | {"gamma": 1e6}


@pytest.mark.parametrize("method", ["pinn", "bem", "analytic"])
@pytest.mark.parametrize("beta", [0.5, 0.99999])
def test_thick_wall_wakes_scale_with_beta(beta, method):
    times, wall = np.geomspace(1e-8, 1e-6, 5), {"layers": [{"conductivity": 1e12}]}
    result = solve(
        CIRCLE,
        {"profile": "point", "beta": beta},
        [1e8],
        MAIN_COMPONENTS[:2],
        wall=wall,
        wake={"values": times},
        method=method,
        tolerance=1e-4,
    )
    coefficient = np.sqrt(Z_0 / (np.pi * C * 1e12))
    assert_allclose(
        result["wake_longitudinal"].wall, -coefficient / (4 * np.pi * RADIUS) * times**-1.5, rtol=3e-3
    )
    assert_allclose(
        result["wake_dipolar_x"].wall, beta * C * coefficient / (np.pi * RADIUS**3) * times**-0.5, rtol=3e-3
    )


def test_short_range_wake_matches_bane_sands():
    s = np.array([0.1, 0.5, 1, 2, 4])
    tail = [
        integrate.quad(lambda x, s=distance: x**2 * np.exp(-(x**2) * s) / (x**6 + 8), 0, np.inf)[0]
        for distance in s
    ]
    expected = (
        4
        * Z_0
        * C
        / (np.pi * RADIUS**2)
        * (np.exp(-s) * np.cos(np.sqrt(3) * s) / 3 - np.sqrt(2) / np.pi * np.array(tail))
    )
    times = s * (2 * RADIUS**2 / (Z_0 * CONDUCTIVITY)) ** (1 / 3) / C
    wake = solve(
        CIRCLE, RELATIVISTIC_BEAM, wall=COPPER, wake={"values": times}, method="bem", tolerance=1e-5
    )["wake_longitudinal"]
    assert (abs(wake.total - expected) < wake.error + 1e-4 * expected[0]).all()
    assert (wake.error < 1e-3 * expected[0]).all()


def test_indirect_wakes_match_mode_sum_on_both_sides_of_source():
    beta_gamma, zeros = np.sqrt(3), special.jn_zeros(0, 200)
    x = np.array([0.3, 1.0, 2.5])  # γz/b
    times = np.r_[x, -x] * RADIUS / (beta_gamma * C)
    result = solve(
        CIRCLE, POINT | {"gamma": 2}, [1e9], MAIN_COMPONENTS[:2], wake={"values": times}, method="bem"
    )
    in_pipe = (np.exp(-np.outer(x, zeros)) / special.j1(zeros) ** 2).sum(axis=1)
    images = Z_0 * C / (4 * np.pi * RADIUS**2) * (2 * in_pipe - 1 / x**2)
    wake = result["wake_longitudinal"]
    assert (abs(wake.total - np.r_[images, -images]) <= wake.error).all()
    assert (wake.error < 1e-3 * abs(images).max()).all()
    assert_allclose(*np.split(result["wake_dipolar_x"].total, 2), rtol=1e-9)


def test_wakes_satisfy_panofsky_wenzel():
    times, beam = np.linspace(1e-13, 2e-13, 41), POINT | {"gamma": 1e4}

    def solve_at_offset(y):
        names = ["longitudinal", "constant_y"]
        return solve(
            ELLIPSE,
            beam | {"offset": [0, y]},
            [1e9],
            names,
            wall=COPPER,
            wake={"values": times},
            method="bem",
            tolerance=1e-5,
        )

    gradient = (
        (
            solve_at_offset(1.02e-3)["wake_longitudinal"].total
            - solve_at_offset(0.98e-3)["wake_longitudinal"].total
        )
        / 4e-5
        / 2
    )
    kick = solve_at_offset(1e-3)["wake_constant_y"].total
    assert_allclose(kick[-1] - kick[0], C * integrate.simpson(gradient, x=times), rtol=3e-3)


def test_gaussian_bunch_factors_match_closed_forms_and_potential():
    duration, times = 0.03 / C, {"start": "-15 cm", "stop": "15 cm", "points": 101, "spacing": "linear"}
    result = solve(
        CIRCLE,
        RELATIVISTIC_BEAM | {"bunch_length": 0.03},
        [1e9],
        MAIN_COMPONENTS[:2],
        wall=COPPER,
        wake=times,
        method="bem",
    )
    coefficient = np.sqrt(Z_0 / (2 * CONDUCTIVITY * C))
    loss = special.gamma(0.75) * coefficient / (4 * np.pi**2 * RADIUS * duration**1.5)
    assert_allclose(result.bunch_factors["longitudinal"]["wall"], loss, rtol=2e-3)
    kick = special.gamma(0.25) * C * coefficient / (2 * np.pi**2 * RADIUS**3 * duration**0.5)
    assert_allclose(result.bunch_factors["dipolar_x"]["wall"], kick, rtol=3e-3)
    potential = result["potential_longitudinal"]
    bunch = np.exp(-((potential.time_s / duration) ** 2) / 2)
    assert_allclose(
        potential.wall @ bunch / bunch.sum(), result.bunch_factors["longitudinal"]["wall"], rtol=1e-4
    )


def test_late_wakes_of_surface_impedance_are_rejected():
    with pytest.raises(xde.InputError, match=r"wake: at 1 s a surface impedance is off by"):
        solve(
            CIRCLE,
            POINT,
            [1e9],
            MAIN_COMPONENTS[:2],
            wall=COPPER_SURFACE,
            method="bem",
            wake={"values": [1e-9, 1]},
        )


def test_slow_bunch_loss_factor_error_excludes_reactive_part():
    beam = {"profile": "point", "beta": 0.6, "bunch_length": 0.06}
    wall = {"layers": [{"conductivity": 3.5e7}], "model": "surface-impedance"}
    loss = solve(CIRCLE | {"radius": 0.02}, beam, wall=wall, method="bem", tolerance=1e-4).bunch_factors[
        "longitudinal"
    ]
    assert abs(loss["total"] - 3.325702e7) < loss["error"] + loss["model_error"] < 3e-4 * loss["total"]


def test_wake_tail_after_copper_resonance_meets_tolerance():
    """A relaxation time adds a terahertz oscillation, a thousand times the thick wall's tail."""
    wall = {"layers": [{"conductivity": CONDUCTIVITY, "relaxation_time": 27e-15}]}
    wake = {"start": 1e-12, "stop": 1e-9, "points": 50}
    table = solve(CIRCLE, RELATIVISTIC_BEAM, [1e9], wall=wall, wake=wake)["wake_longitudinal"]
    times = table.time_s[10:]
    tail = -np.sqrt(Z_0 / (np.pi * C * CONDUCTIVITY)) / (4 * np.pi * RADIUS) * times**-1.5
    assert (table.error < 0.003 * abs(table.total)).all()
    assert_allclose(table.wall[10:], tail * (1 - 0.75 * 27e-15 / times), rtol=1e-3)
