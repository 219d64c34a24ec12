"""Field matching in the round pipe."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from tests.helpers import (
    CIRCLE,
    MAIN_COMPONENTS,
    POINT,
    THIN_STEEL,
    create_case,
    solve,
)


@pytest.mark.parametrize("conductivity", [0, 1e-3, 1e6, 1e18])
@pytest.mark.parametrize("gamma", [1.05, 1e5])
def test_field_matching_is_passive_and_finite_for_any_wall(conductivity, gamma):
    layers = [
        {"conductivity": conductivity, "permittivity": 9, "thickness": 10},
        {"conductivity": 1e6, "thickness": 1e-9},
    ]
    table = solve(
        CIRCLE,
        POINT | {"gamma": gamma},
        np.geomspace(1e-2, 1e15, 35),
        wall={"layers": layers},
        method="analytic",
    )["longitudinal"]
    assert np.isfinite(table.total).all()
    assert (table.wall.real >= -1e-7 * abs(table.wall)).all()


def test_transparent_wall_cancels_indirect_part():
    wall = {"layers": [{"conductivity": 1e-30, "thickness": 0.01}]}
    transparent_pipe = create_case(
        CIRCLE,
        POINT | {"gamma": 1e4, "offset": [0.002, 0]},
        [1e3, 1e13],
        MAIN_COMPONENTS,
        wall=wall,
        method="analytic",
    )
    result = xde.solve(transparent_pipe, strict=False)  # No relative tolerance can hold for a total of zero.
    for name in MAIN_COMPONENTS:
        assert_allclose(result[name].wall, -result[name].indirect, rtol=1e-6)


def test_splitting_layer_preserves_impedance():
    split_wall = {"layers": [THIN_STEEL["layers"][0] | {"thickness": 1e-4}] * 2}
    single_layer, split_layer = (
        solve(CIRCLE, POINT, [1, 1e4, 1e8], MAIN_COMPONENTS[:2], wall=wall, method="analytic")
        for wall in (THIN_STEEL, split_wall)
    )
    for name in MAIN_COMPONENTS[:2]:
        assert_allclose(single_layer[name].wall, split_layer[name].wall, rtol=1e-9)
