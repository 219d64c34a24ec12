"""Interpolated sweeps and energy ramps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import (
    CIRCLE,
    COPPER,
    COPPER_SURFACE,
    ELLIPSE,
    GAUSSIAN,
    MAIN_COMPONENTS,
    POINT,
    compute_round_indirect,
    solve,
)

DENSE = {"start": 1e7, "stop": 1e13, "points": 5000}


@pytest.mark.parametrize("method", ["pinn", "bem"])
@pytest.mark.parametrize(
    ("frequency", "beam", "wall", "tolerance"),
    [
        (DENSE, GAUSSIAN, None, 1e-6),
        (DENSE | {"spacing": "linear"}, GAUSSIAN, None, 1e-6),
        (DENSE, POINT | {"gamma": 6000}, COPPER_SURFACE, 1e-4),
    ],
    ids=["log", "linear", "through the resonance"],
)
def test_random_rows_of_dense_sweep_meet_tolerance(frequency, beam, wall, tolerance, method):
    dense = solve(
        ELLIPSE, beam, frequency, MAIN_COMPONENTS[:3], wall=wall, method=method, tolerance=tolerance
    )
    assert len(dense.trained) < 100
    rows = np.random.default_rng(0).choice(5000, 25)
    solved = solve(
        ELLIPSE,
        beam,
        dense.frequency[rows],
        MAIN_COMPONENTS[:3],
        wall=wall,
        method="bem",
        tolerance=tolerance / 100,
        interpolate=False,
    )
    for component in dense.components:
        difference = abs(dense[component].total[rows] - solved[component].total)
        assert (difference <= dense[component].error[rows] + solved[component].error).all()
        assert (difference <= tolerance * abs(solved[component.replace("_x", "_y")].total)).all()


def test_ramp_with_perfect_walls_uses_one_kappa_sweep():
    gammas = np.geomspace(1.1, 1000, 40)
    result = solve(CIRCLE, POINT | {"gamma": gammas}, {"start": 1e6, "stop": 3e9, "points": 50}, method="bem")
    table = result["longitudinal"]
    assert len(result.trained) < 40
    assert np.array_equal(table.gamma, np.repeat(gammas, 50))
    assert_allclose(table.total, compute_round_indirect(table.frequency_hz, table.gamma, 0.005), rtol=1e-6)


def test_ramp_with_resistive_walls_matches_single_energy_runs():
    ramp = solve(CIRCLE, POINT | {"gamma": [2, 50]}, [1e9, 1e10], wall=COPPER, method="bem")["longitudinal"]
    single_energy_walls = [
        solve(CIRCLE, POINT | {"gamma": gamma}, [1e9, 1e10], wall=COPPER, method="bem")["longitudinal"].wall
        for gamma in (2, 50)
    ]
    assert_allclose(ramp.wall, np.concatenate(single_energy_walls), rtol=2e-6)


def test_rows_keep_the_order_requested_and_field_frequencies_are_solved():
    frequency = [*np.geomspace(1e12, 1e9, 100), 1e12]
    result = solve(CIRCLE, POINT, frequency, output={"fields": [1.234e10]}, method="bem")
    assert np.array_equal(result.frequency, frequency)
    assert_allclose(result["longitudinal"].total, compute_round_indirect(frequency, 100, 0.005), rtol=1e-6)
    assert 1.234e10 in [entry["frequency_hz"] for entry in result.trained]


def test_without_interpolation_every_frequency_is_solved():
    assert len(solve(frequency=DENSE | {"points": 70}, method="bem", interpolate=False).trained) == 70
