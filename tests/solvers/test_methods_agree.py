"""Comparisons of the network, boundary elements, finite differences and mode series with each reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from benchmarks.survey import measure_errors
from tests.helpers import (
    CIRCLE,
    COPPER_SURFACE,
    ELLIPSE,
    GAUSSIAN,
    MAIN_COMPONENTS,
    POINT,
    RECTANGLE,
    STEPPED,
    assert_within_errors,
    create_case,
    solve,
)

# Order-9 finite elements, at 10 GHz, 1 THz and 10 THz.
PAPER_REFERENCE_VALUES = {
    "ellipse": [-2.1741491195, -182.53312197, -211.17813955],
    "rectangle": [-2.2358361318, -185.19340539, -211.17814052],
}


@pytest.mark.parametrize("chamber", [ELLIPSE, RECTANGLE], ids=["ellipse", "rectangle"])
@pytest.mark.parametrize("formulation", ["total", "scattered"])
def test_methods_agree_on_impedance_and_field_of_paper_chambers(chamber, formulation):
    base_case = create_case(
        chamber, GAUSSIAN, [1e10, 1e12, 1e13], output={"fields": [1e12]}, formulation=formulation
    )
    network, elements, differences = (
        xde.solve(base_case.replace(solver={"method": method})) for method in ("pinn", "bem", "fd")
    )
    assert_allclose(network["longitudinal"].total.imag, PAPER_REFERENCE_VALUES[chamber["shape"]], rtol=1e-6)
    assert_allclose(
        differences["longitudinal"].total.imag, PAPER_REFERENCE_VALUES[chamber["shape"]], rtol=1e-4
    )
    for reference in (elements, differences):
        assert_within_errors(network, reference)
        network_field, reference_field = network.fields[0].ez, reference.fields[0].ez
        assert np.array_equal(np.isnan(network_field), np.isnan(reference_field))
        assert np.nanmax(abs(network_field - reference_field)) < 1e-3 * np.nanmax(abs(reference_field))


ANGLES = 2 * np.pi * np.arange(90) / 90
DIFFICULT_CHAMBERS = {
    "slot": (
        {
            "shape": "polygon",
            "unit": "mm",
            "vertices": [[8, -5], [8, -1], [14, -1], [14, 1], [8, 1], [8, 5], [-8, 5], [-8, -5]],
        },
        POINT,
    ),
    "near the wall": (ELLIPSE, POINT | {"offset": [0, 0.004]}),
    "ninety corners": (
        {
            "shape": "polygon",
            "unit": "mm",
            "vertices": np.column_stack([9 * np.cos(ANGLES), 5 * np.sin(ANGLES)]).tolist(),
        },
        GAUSSIAN,
    ),
    "tall": (ELLIPSE | {"width": 0.01, "height": 0.1}, {"sigma": 5e-6, "gamma": 1.05}),
    "octagon": (
        RECTANGLE | {"shape": "octagon", "corner_cut": [0.003, 0.002]},
        {"sigma": [1e-3, 3e-4], "gamma": 30},
    ),
}


@pytest.mark.parametrize("name", DIFFICULT_CHAMBERS)
def test_network_matches_bem_on_difficult_chambers(name):
    chamber, beam = DIFFICULT_CHAMBERS[name]
    network = solve(chamber, beam, [1e6, 3e9], MAIN_COMPONENTS)
    assert_within_errors(
        network, solve(chamber, beam, [1e6, 3e9], MAIN_COMPONENTS, method="bem", tolerance=1e-8)
    )


def test_network_matches_bem_for_surface_impedance_with_reentrant_corners():
    results = [
        solve(STEPPED, POINT, [1e8], MAIN_COMPONENTS[:2], wall=COPPER_SURFACE, method=method, tolerance=1e-4)
        for method in ("pinn", "bem")
    ]
    assert_within_errors(*results)
    assert_allclose(results[0]["longitudinal"].wall, results[1]["longitudinal"].wall, rtol=2e-4)


@pytest.mark.parametrize("seed", range(14))
def test_error_bounds_hold_on_random_cases(seed):
    report = measure_errors(seed)
    assert report["converged"]
    assert report["over_error"] <= 1
    assert report["over_tolerance"] <= 1


def test_mode_series_resolves_flat_beam_tail_on_wall():
    beam, output = {"sigma": [5e-4, 1e-5], "gamma": 2, "offset": [0.00275, 0.00125]}, {"observe": "average"}
    assert_within_errors(
        *(
            solve(CIRCLE, beam, [1e9], MAIN_COMPONENTS[:2], output, method=method)
            for method in ("analytic", "bem")
        )
    )
