"""Tests of the Fourier integrals for parallel plates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from tests.helpers import (
    COPPER,
    MAIN_COMPONENTS,
    MU_0,
    POINT,
    THIN_STEEL,
    Z_0,
    C,
    compute_round_indirect,
    solve,
)

PLATES = {"shape": "plates", "height": 0.01}
RELATIVISTIC_BEAM = POINT | {"gamma": 1e5}
GOOD_CONDUCTOR = {"layers": [{"conductivity": 1e20}]}
SURFACE_IMPEDANCE = (1 + 1j) * np.sqrt(np.pi * 1e9 * MU_0 / 1e20)  # In Ω, at 1 GHz.


def test_good_conductor_gives_yokoya_factors():
    result = solve(PLATES, RELATIVISTIC_BEAM, [1e9], MAIN_COMPONENTS, wall=GOOD_CONDUCTOR)
    round_pipe = SURFACE_IMPEDANCE / (2 * np.pi * 0.005) * np.array([1, *[C / (np.pi * 1e9 * 0.005**2)] * 4])
    factors = [1, np.pi**2 / 24, np.pi**2 / 12, -(np.pi**2) / 24, np.pi**2 / 24]
    assert_allclose([result[name].wall[0] for name in MAIN_COMPONENTS], factors * round_pipe, rtol=1e-5)


def test_perfectly_conducting_plates_give_laslett_coefficients():
    result = solve(PLATES, POINT, [1e6], MAIN_COMPONENTS, method="analytic")
    unit = 2 * compute_round_indirect(1e6, 100, 0.005, 1)
    assert_allclose(result["quadrupolar_y"].indirect / unit, np.pi**2 / 48, rtol=1e-6)
    assert_allclose(result["dipolar_y"].indirect / unit, np.pi**2 / 24, rtol=1e-6)


def test_single_plate_carries_total_image_current():
    """∫J² of a line charge at h from a plane is 1/2πh."""
    result = solve(
        PLATES, RELATIVISTIC_BEAM, [1e9], wall=GOOD_CONDUCTOR | {"lower_layers": [{"material": "vacuum"}]}
    )
    assert_allclose(result["longitudinal"].wall, SURFACE_IMPEDANCE / (2 * np.pi * 0.005), rtol=1e-5)


def test_swapping_plates_mirrors_result():
    components = [*MAIN_COMPONENTS, "constant_y"]
    original, swapped = (
        solve(
            PLATES,
            POINT | {"offset": [0, y]},
            [1e2, 1e6, 1e10],
            components,
            wall=upper | {"lower_layers": lower["layers"]},
        )
        for y, upper, lower in ((0.002, COPPER, THIN_STEEL), (-0.002, THIN_STEEL, COPPER))
    )
    for name in components:
        assert_allclose(
            original[name].wall, swapped[name].wall * (-1 if name == "constant_y" else 1), rtol=1e-4
        )


def test_wake_at_zero_distance_depends_only_on_gap():
    """W(0⁺) = π²/16 Z₀c/πb² (Bane and Stupakov, Phys. Rev. ST Accel. Beams 6, 024401, 2003)."""
    result = solve(PLATES, POINT | {"gamma": 1e7}, [1e9], wall=COPPER, wake={"values": [5e-16]})
    assert_allclose(result["wake_longitudinal"].wall, np.pi / 16 * Z_0 * C / 0.005**2, rtol=5e-3)


def test_bem_rejects_plates_and_suggests_analytic_method():
    with pytest.raises(xde.InputError, match='method = "analytic"'):
        solve(PLATES, POINT, wall=COPPER, method="bem")
