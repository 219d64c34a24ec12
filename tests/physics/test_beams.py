"""The direct part of each beam, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from tests.helpers import (
    CIRCLE,
    MAIN_COMPONENTS,
    compute_impedance_scale,
    compute_kappa,
    solve,
)


def compute_direct_terms(beam, observe, frequency):
    result = solve(
        CIRCLE, beam | {"gamma": 100}, frequency, MAIN_COMPONENTS, {"observe": observe}, method="bem"
    )
    scale = {
        name: compute_impedance_scale(frequency, 100, name != "longitudinal") for name in MAIN_COMPONENTS
    }
    return {
        name: (result[name].direct / scale[name]).real for name in MAIN_COMPONENTS if "direct" in result[name]
    }


def test_direct_terms_of_hard_edged_beams_are_bessel_products():
    a, frequency = 0.002, [1e11, 3e12]
    kappa = compute_kappa(frequency, 100)
    x, area = kappa * a, np.pi * a**2
    i0, i1, k0, k1 = special.i0(x), special.i1(x), special.k0(x), special.k1(x)
    expected = {
        ("uniform", "centre"): ((1 - x * k1) / (area * kappa**2), x * k1 / (2 * area)),
        ("uniform", "average"): ((1 - 2 * i1 * k1) / (area * kappa**2), i1 * k1 / area),
        ("ring", "centre"): (k0 / (2 * np.pi), -(kappa**2) * k0 / (4 * np.pi)),
    }
    for (profile, observe), (longitudinal, dipolar) in expected.items():
        terms = compute_direct_terms({"profile": profile, "radius": a}, observe, frequency)
        assert_allclose(terms["longitudinal"], longitudinal, rtol=1e-10)
        assert_allclose([terms["dipolar_y"], -terms["quadrupolar_y"]], [dipolar, dipolar], rtol=1e-10)
    averaged_ring_terms = compute_direct_terms({"profile": "ring", "radius": a}, "average", frequency)
    assert_allclose(averaged_ring_terms.pop("longitudinal"), i0 * k0 / (2 * np.pi), rtol=1e-12)
    assert not averaged_ring_terms  # The force is discontinuous there, so no transverse term exists.


@pytest.mark.parametrize(("observe", "variance_factor"), [("centre", 1), ("average", 2)])
def test_direct_terms_of_gaussian_are_exponential_integrals(observe, variance_factor):
    variance, frequency = 1e-6 * variance_factor, [1e2, 1e11, 1e13]
    x = compute_kappa(frequency, 100) ** 2 * variance / 2
    terms = compute_direct_terms({"sigma": 1e-3}, observe, frequency)
    assert_allclose(terms["longitudinal"], np.exp(x) * special.exp1(x) / (4 * np.pi), rtol=1e-12)
    assert_allclose(terms["dipolar_x"], np.exp(x) * special.expn(2, x) / (4 * np.pi * variance), rtol=1e-12)


def test_flat_beam_static_force_matches_bassetti_erskine():
    terms = compute_direct_terms({"sigma": [1e-3, 2e-4]}, "centre", [1.0])
    assert_allclose(terms["dipolar_x"], 1 / (2 * np.pi * 1e-3 * 1.2e-3), rtol=1e-10)
    assert_allclose(terms["dipolar_y"], 1 / (2 * np.pi * 2e-4 * 1.2e-3), rtol=1e-10)
