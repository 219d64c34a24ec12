"""Tests of walls with finite conductivity and with coatings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from tests.helpers import (
    CIRCLE,
    COPPER,
    COPPER_SURFACE,
    ELLIPSE,
    MAIN_COMPONENTS,
    MU_0,
    POINT,
    RECTANGLE,
    THIN_STEEL,
    Z_0,
    C,
    solve,
)

RELATIVISTIC_BEAM = POINT | {"gamma": 1e4}


def compute_thick_wall_impedance(frequency, conductivity=5.8e7, radius=0.005):
    """Return the longitudinal Z in Ω/method_name of a thick round pipe. Arguments are in SI units."""
    return (1 + 1j) * np.sqrt(np.pi * np.asarray(frequency) * MU_0 / conductivity) / (2 * np.pi * radius)


@pytest.mark.parametrize("method", ["pinn", "bem", "analytic"])
@pytest.mark.parametrize("beta", [0.1, 0.5, 0.9999])
def test_thick_wall_matches_formulas_at_any_beta(beta, method):
    frequency, wall = 3e6, {"layers": [{"conductivity": 1e13}]}
    result = solve(
        CIRCLE,
        {"profile": "point", "beta": beta},
        [frequency],
        MAIN_COMPONENTS[:2],
        wall=wall,
        method=method,
        tolerance=1e-5,
    )
    assert_allclose(result["longitudinal"].wall, compute_thick_wall_impedance(frequency, 1e13), rtol=1e-4)
    assert_allclose(
        result["dipolar_x"].wall,
        compute_thick_wall_impedance(frequency, 1e13) * beta * C / (np.pi * frequency * 0.005**2),
        rtol=1e-4,
    )


@pytest.mark.parametrize("method", ["pinn", "bem"])
def test_round_pipe_reproduces_terahertz_resonance(method):
    frequency = np.geomspace(3e11, 2e13, 7)
    thick_wall = compute_thick_wall_impedance(frequency)
    expected = 1 / (1 / thick_wall + 2j * np.pi**2 * frequency * 0.005**2 / (Z_0 * C))
    result = solve(CIRCLE, POINT | {"gamma": 1e6}, frequency, wall=COPPER, method=method, tolerance=1e-5)
    assert_allclose(result["longitudinal"].wall, expected, rtol=3e-5)


@pytest.mark.parametrize("method", ["pinn", "bem"])
@pytest.mark.parametrize(
    ("chamber", "published"),
    [
        (ELLIPSE, [0.943518, 0.475259, 0.845176, -0.369916, 0.369916]),
        (RECTANGLE | {"width": 0.1}, [1, np.pi**2 / 24, np.pi**2 / 12, -(np.pi**2) / 24, np.pi**2 / 24]),
    ],
    ids=["ellipse", "plates"],
)
def test_yokoya_factors_match_published_values(chamber, published, method):
    wall = {"layers": [{"conductivity": 1e15}]}
    result = solve(
        chamber, RELATIVISTIC_BEAM, [1e9], MAIN_COMPONENTS, wall=wall, method=method, tolerance=1e-4
    )
    round_pipe = compute_thick_wall_impedance(1e9, 1e15) * np.array([1, *[C / (np.pi * 1e9 * 0.005**2)] * 4])
    assert_allclose([result[name].wall[0] for name in MAIN_COMPONENTS] / round_pipe, published, atol=1e-4)
    assert_allclose([result.shape_factors().yokoya[name] for name in MAIN_COMPONENTS], published, atol=1e-5)


def test_passive_wall_has_positive_resistance():
    layers = [{"conductivity": 1e5, "thickness": "1 um"}, {"conductivity": 5.8e7, "relaxation_time": "27 fs"}]
    frequency = {"start": 1e7, "stop": 1e13, "points": 300}
    beam = POINT | {"gamma": 3000, "offset": [0.002, 0.001]}
    result = solve(ELLIPSE, beam, frequency, wall={"layers": layers}, method="bem", tolerance=1e-4)
    assert (result["longitudinal"].total.real > 0).all()


@pytest.mark.parametrize("chamber", [CIRCLE, ELLIPSE], ids=["circle", "ellipse"])
def test_model_error_equals_difference_from_exact_wall(chamber):
    exact, model = (
        solve(chamber, POINT, [1e6, 1e8], MAIN_COMPONENTS[:2], wall=wall, method="bem", tolerance=1e-6)
        for wall in (COPPER, COPPER_SURFACE)
    )
    for name in MAIN_COMPONENTS[:2]:
        difference = abs(model[name].wall - exact[name].wall)
        assert (difference <= model[name].model_error + model[name].error + exact[name].error).all()
        assert (model[name].model_error < 1.05 * difference + 1e-4 * abs(exact[name].total)).all()
        assert not exact[name].model_error.any()


def test_surface_impedance_is_rejected_when_field_penetrates_wall():
    with pytest.raises(xde.InputError, match=r"at 10 Hz a surface impedance is off by .* exact solution"):
        solve(ELLIPSE, POINT, [10, 1e9], wall=THIN_STEEL, method="pinn")


def test_form_factor_model_is_solved_exactly():
    form_factor, exact = (
        solve(ELLIPSE, RELATIVISTIC_BEAM, [10], wall=THIN_STEEL | {"model": model_name})
        for model_name in ("form-factor", "exact")
    )
    assert form_factor["longitudinal"].wall == exact["longitudinal"].wall


@pytest.mark.parametrize("method", ["pinn", "bem"])
def test_offset_beam_with_tails_matches_field_matching(method):
    beam = {"sigma": [1e-3, 6e-4], "gamma": 1.5, "offset": [0.001, 0.0005]}
    components, output = [*MAIN_COMPONENTS, "constant_x", "dipolar_xy"], {"observe": "average"}
    exact, model = (
        solve(CIRCLE, beam, [5e9], components, output, wall, method=method_name, tolerance=1e-5)
        for method_name, wall in (("analytic", COPPER), (method, COPPER_SURFACE))
    )
    for name in components:
        assert abs(model[name].wall - exact[name].wall) < 2 * model[name].model_error
        assert abs(model[name].indirect - exact[name].indirect) < model[name].error
