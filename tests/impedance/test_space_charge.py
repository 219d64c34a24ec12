"""The g-factor, Z/n and Laslett coefficients, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import (
    CIRCLE,
    ELLIPSE,
    MAIN_COMPONENTS,
    POINT,
    RECTANGLE,
    Z_0,
    compute_round_indirect,
    solve,
)


@pytest.mark.parametrize(
    ("profile", "observe", "offset"),
    [("uniform", "centre", 1), ("uniform", "average", 0.5), ("ring", "centre", 0)],
)
def test_g_factor_of_round_beam_matches_closed_form(profile, observe, offset):
    beam = {"profile": profile, "radius": 0.001, "beta": 0.6}
    result = solve(CIRCLE, beam, [1e3], output={"observe": observe, "length": 7}, method="bem")
    g = offset + 2 * np.log(5)
    assert_allclose(result.g_factor(), g, rtol=1e-7)
    assert_allclose(result.z_over_n(), -Z_0 * g / (2 * 0.6 * 1.25**2), rtol=1e-7)


@pytest.mark.parametrize("method", ["pinn", "bem"])
@pytest.mark.parametrize(
    ("chamber", "expected"),
    [
        (ELLIPSE, [0.53806, 0.86142, -0.32336, 0.32336]),
        (RECTANGLE | {"width": 0.1}, np.pi**2 / np.array([24, 12, -24, 24])),
    ],
    ids=["ellipse", "plates"],
)
def test_laslett_coefficients_match_published_values(chamber, expected, method):
    result = solve(chamber, POINT, [1e3], MAIN_COMPONENTS[1:], method=method)
    ratios = [
        result[name].total[0] / compute_round_indirect(1e3, 100, 0.005, 1) for name in MAIN_COMPONENTS[1:]
    ]
    assert_allclose(ratios, expected, atol=1e-5)
    laslett = result.shape_factors().laslett
    assert_allclose(
        [laslett["epsilon1_y"], laslett["xi1_y"]],
        [expected[3] / 2, (expected[1] + expected[3]) / 2],
        atol=1e-5,
    )
