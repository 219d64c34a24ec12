"""Tests of the boundary elements on material interfaces, against closed forms and the power balance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from benchmarks.survey import measure_errors
from tests.helpers import (
    CIRCLE,
    COPPER,
    ELLIPSE,
    MAIN_COMPONENTS,
    POINT,
    RECTANGLE,
    THIN_STEEL,
    Z_0,
    C,
    assert_within_errors,
    build_pipe_and_solver,
    create_case,
    solve,
)

FERRITE = {"conductivity": 1e-6, "permittivity": 12, "permeability": 461, "permeability_cutoff": 2e7}
CERAMIC = [
    {"conductivity": 2.4e6, "thickness": 2e-6},
    {"permittivity": 9.3, "loss_tangent": 1e-3, "thickness": 1e-3},
]


def solve_with_regions(regions, *args, **kwargs):
    return xde.solve(create_case(*args, **kwargs).replace(regions=regions))


@pytest.mark.parametrize(
    ("layers", "gamma", "frequency"),
    [
        (COPPER["layers"], 1e5, [1, 1e4, 1e9, 1e13]),
        (THIN_STEEL["layers"], 1.05, [1, 1e3, 1e6, 1e9]),
        ([*THIN_STEEL["layers"], {"material": "perfect"}], 30, [1e2, 1e6]),
        (CERAMIC, 5000, [1e3, 1e7, 3e10]),
        ([FERRITE | {"thickness": 2e-3}, {"conductivity": 1e6}], 2, [1e3, 1e7, 1e9]),
    ],
    ids=["copper", "thin", "backed", "ceramic", "ferrite"],
)
def test_round_pipe_matches_field_matching(layers, gamma, frequency):
    beam = {"profile": "point", "gamma": gamma, "offset": [0.001, 0.0005]}
    components = [*MAIN_COMPONENTS, "constant_y", "dipolar_xy"]
    actual, expected = (
        solve(
            CIRCLE, beam, frequency, components, wall={"layers": layers}, method=method, tolerance=tolerance
        )
        for method, tolerance in (("bem", 1e-4), ("analytic", 1e-7))
    )
    assert_within_errors(actual, expected)
    for name in MAIN_COMPONENTS[:3]:
        assert_allclose(actual[name].wall, expected[name].wall, rtol=1e-4)


def test_gaussian_tails_match_field_matching():
    beam = {"sigma": [1.3e-3, 6e-4], "gamma": 1.5, "offset": [0.001, 0.0005]}
    assert_within_errors(
        *(
            solve(
                CIRCLE,
                beam,
                [1e4, 5e9],
                MAIN_COMPONENTS,
                {"observe": "average"},
                THIN_STEEL,
                method=method,
                tolerance=1e-5,
            )
            for method in ("bem", "analytic")
        )
    )


@pytest.mark.parametrize(("gamma", "frequency"), [(100, 1e6), (1.2, 5e9)])
def test_wide_rectangle_matches_plates(gamma, frequency):
    """Plates also guide a wave sideways. For these beams it is weak, or decays before the side walls."""
    wall = {"layers": [{"conductivity": 1e5, "thickness": 2e-5}, {"conductivity": 5.8e7}]}
    beam = POINT | {"gamma": gamma, "offset": [0, 0.001]}
    box, plates = (
        solve(chamber, beam, [frequency], [*MAIN_COMPONENTS, "constant_y"], wall=wall, tolerance=1e-5)
        for chamber in (RECTANGLE | {"width": 0.1}, {"shape": "plates", "height": 0.01})
    )
    for name in box.components:
        assert_allclose(box[name].wall, plates[name].wall, rtol=2e-5)


def compute_tsutsui_impedance(frequency, a, b, d):
    """Return Z in Ω/m for ferrite in `b` < |y| < `d` of a box of half-width `a`, in metres, at β = 1.

    The series is from H. Tsutsui, CERN-SL-2000-004.
    """
    k = 2 * np.pi * frequency / C
    epsilon = 12 - 1j * 1e-6 * Z_0 / k
    mu = 1 + 460 / (1 + 1j * frequency / 2e7)
    kx = (2 * np.arange(60) + 1) * np.pi / (2 * a)
    ky = np.sqrt((epsilon * mu - 1) * k**2 - kx**2)
    sh, ch, tn = np.sinh(kx * b), np.cosh(kx * b), np.tan(ky * (b - d))
    denominator = kx / k * (1 + epsilon * mu) * sh * ch + ky / k * (mu * sh**2 * tn - epsilon * ch**2 / tn)
    return 1j * Z_0 / (2 * a) * (1 / (denominator / (epsilon * mu - 1) - k / kx * sh * ch)).sum()


def test_ferrite_kicker_matches_tsutsui_series():
    frequency = [3e5, 3e7, 1e9]
    blocks = [
        FERRITE | {"shape": "rectangle", "width": 0.12, "height": 0.05, "centre": [0, y]}
        for y in (0.045, -0.045)
    ]
    box = {"shape": "rectangle", "width": 0.12, "height": 0.14}
    table = solve_with_regions(blocks, box, POINT | {"gamma": 1e5}, frequency)["longitudinal"]
    expected = [compute_tsutsui_impedance(f, 0.06, 0.02, 0.07) for f in frequency]
    assert (abs(table.total - expected) <= table.error).all()
    assert_allclose(table.total, expected, rtol=1e-4)


def test_absorbed_power_equals_real_part_of_impedance():
    jaw = {"shape": "rectangle", "width": 0.006, "height": 0.001, "centre": [0, 0.003], "conductivity": 1e5}
    bead = FERRITE | {"shape": "circle", "radius": 0.001, "centre": [0, -0.003]}
    region_case = create_case(ELLIPSE, POINT, [1e5, 1e8], wall=THIN_STEEL).replace(regions=[jaw, bead])
    _, solver = build_pipe_and_solver(region_case, "bem")
    result = xde.solve(region_case)
    table = result["longitudinal"]
    for stored, total, wall in zip(result.solutions, table.total, table.wall, strict=True):
        solution = solver.solve(stored.operating_point, abs, stored.state)
        absorption = solution.absorption()
        ohms_per_unit_u = (wall / solution.values[1, 0] * 1j).real
        resistances = [
            ohms_per_unit_u * power
            for material, power in absorption.by_material.items()
            if material.conductivity
        ]
        assert len(resistances) == 3
        assert min(resistances) > 0
        assert_allclose(sum(resistances), total.real, rtol=2e-4)
        assert_allclose(ohms_per_unit_u * absorption.power_fractions.sum(), total.real, rtol=2e-4)


def test_thin_film_with_small_skin_depth_needs_few_panels():
    chamber = {"shape": "racetrack", "width": 0.034, "height": 0.025, "corner_radius": [0.012, 0.007]}
    wall = {"layers": [{"conductivity": 1e4, "thickness": 1e-6}, {"conductivity": 4e7}]}
    (solution,) = solve(chamber, POINT, [1e9], wall=wall, tolerance=3e-6).solutions
    assert len(solution.state) < 60


def test_annular_region_matches_equivalent_layer():
    metal = {"shape": "circle", "radius": 0.0052, "conductivity": 1.35e6}
    bore = {"shape": "circle", "radius": 0.005, "material": "vacuum"}
    annulus = solve_with_regions(
        [metal, bore], CIRCLE | {"radius": 0.008}, POINT, [1e3, 1e7], MAIN_COMPONENTS[:2]
    )
    layers = [*THIN_STEEL["layers"], {"material": "vacuum", "thickness": 0.0028}, {"material": "perfect"}]
    assert_within_errors(
        annulus, solve(CIRCLE, POINT, [1e3, 1e7], MAIN_COMPONENTS[:2], wall={"layers": layers})
    )


def test_field_map_of_offset_beam_matches_field_matching():
    beam = {"sigma": 5e-4, "gamma": 100, "offset": [0.002, -0.001]}
    actual, expected = (
        solve(CIRCLE, beam, [1e5], output={"fields": [1e5]}, wall=THIN_STEEL, method=method).fields[0].ez
        for method in ("bem", "analytic")
    )
    assert_allclose(actual, expected, atol=1e-3 * np.nanmax(abs(expected)))


def test_patch_contributes_in_proportion_to_arc_length():
    """The image current is uniform, so for small skin depths the surface impedances average over the arc."""
    upper_half = {"shape": "rectangle", "width": 0.02, "height": 0.01, "centre": [0, 0.005]}
    wall = {"layers": [{"conductivity": 4e9}], "patches": [upper_half | {"layers": [{"conductivity": 1e9}]}]}
    mixed, uniform_wall = (
        solve(CIRCLE, POINT, [1e9], wall=variant) for variant in (wall, wall | {"patches": []})
    )
    assert_allclose(mixed["longitudinal"].wall, 1.5 * uniform_wall["longitudinal"].wall, rtol=2e-4)


def test_perfectly_conducting_region_matches_smaller_chamber():
    floor = {
        "shape": "rectangle",
        "width": 0.03,
        "height": 0.01,
        "centre": [0, -0.008],
        "material": "perfect",
    }
    with_floor = solve_with_regions([floor], RECTANGLE, POINT, [1e9], MAIN_COMPONENTS)
    smaller = solve(
        RECTANGLE | {"height": 0.008},
        POINT | {"offset": [0, -0.001]},
        [1e9],
        MAIN_COMPONENTS,
        method="analytic",
    )
    assert_within_errors(with_floor, smaller)


@pytest.mark.parametrize("seed", [0, 2, 3, 4])
def test_error_bounds_hold_on_random_sections(seed):
    report = measure_errors(seed, "bem", materials=True)
    assert report["converged"]
    assert report["over_error"] <= 1
    assert report["over_tolerance"] <= 1


def test_lossless_block_keeps_static_limit_down_to_one_hertz():
    block = {"shape": "ellipse", "width": 0.0366, "height": 0.0149, "centre": [0.048, 0], "permeability": 40}
    chamber = {"shape": "rectangle", "width": 0.12, "height": 0.13}
    base_case = create_case(chamber, POINT | {"gamma": 344}, [1, 2, 6, 1e5], ["dipolar_y"], tolerance=1e-3)
    table = xde.solve(base_case.replace(regions=[block]))["dipolar_y"]
    assert (abs(table.total - table.total[-1]) <= table.error + table.error[-1]).all()
