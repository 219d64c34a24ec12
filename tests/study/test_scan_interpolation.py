"""Which keys of a scan are interpolated, and whether their errors cover the directly solved values."""

import numpy as np
import pytest

import impedance_xde as xde
from impedance_xde.case.build_scan import build_scan
from tests.helpers import CIRCLE, COPPER, ELLIPSE, POINT, assert_within_errors, create_case

COMPONENTS = ["longitudinal", "dipolar_y"]
PROFILE_SIZE_KEYS = np.geomspace(0.01, 0.016, 12)
THICKNESSES = {"wall.layers.0.thickness": np.geomspace(1e-7, 1e-5, 12)}
COATED = {"layers": [{"conductivity": 1e5, "thickness": 1e-6}, {"material": "copper"}]}
PATCHED = COPPER | {
    "patches": [{"shape": "circle", "radius": 1e-3, "centre": [0, 5e-3], "layers": [{"material": "steel"}]}]
}


@pytest.mark.parametrize(
    ("changes", "scan", "expected"),
    [
        ({}, {"chamber.height": PROFILE_SIZE_KEYS}, True),
        ({"wall": COATED}, THICKNESSES, True),
        ({"wall": COATED, "frequency": [1e12]}, THICKNESSES, False),
        ({"wall": {"layers": [{"material": "alumina", "thickness": 1e-3}]}}, THICKNESSES, False),
        ({"wall": PATCHED}, {"wall.patches.0.centre.0": np.linspace(1e-4, 2e-3, 12)}, False),
        ({"wall": PATCHED}, {"chamber.width": 2 * PROFILE_SIZE_KEYS}, False),
        ({"wall": COATED}, {"wall.layers.1.temperature": np.linspace(2, 300, 12)}, False),
        ({}, {"beam.offset.1": PROFILE_SIZE_KEYS / 10}, False),
        ({"beam": POINT | {"offset": [0, 0.004]}}, {"chamber.height": PROFILE_SIZE_KEYS}, False),
        (
            {"chamber": ELLIPSE | {"shape": "rectellipse", "ellipse_width": 0.02, "ellipse_height": 0.013}},
            {"chamber.height": PROFILE_SIZE_KEYS},
            False,
        ),
    ],
)
def test_only_smooth_keys_are_interpolated(changes, scan, expected):
    options = {"beam": POINT, "frequency": [1e8], "wall": COPPER} | changes
    assert bool(build_scan(create_case(**options).replace(scan=scan)).scan.interpolation_axes) == expected


def test_temperature_is_solved_at_every_value_beside_interpolated_radius():
    temperatures = np.linspace(2, 300, 9)
    scan = {"wall.layers.0.temperature": temperatures, "chamber.radius": np.geomspace(0.02, 0.03, 12)}
    result = xde.solve(
        create_case(CIRCLE, POINT, [1e4], wall={"layers": [{"material": "copper"}]}).replace(scan=scan)
    )
    solved = result["scan"].solved.reshape(9, 12)
    assert solved[:, 0].all() and not solved.all()


@pytest.mark.parametrize("seed", range(6))
def test_errors_of_random_scan_cover_solved_values(seed):
    random = np.random.default_rng(seed)
    conductivity, thickness, radius, gamma, span = 10 ** random.uniform(
        [5, -7, -2.5, 0.1, 1], [8, -4, -1.5, 3, 2]
    )
    key, start = [
        ("wall.layers.0.thickness", thickness),
        ("wall.layers.0.conductivity", conductivity),
        ("beam.gamma", gamma),
    ][seed % 3]
    wall = {"layers": [{"conductivity": conductivity, "thickness": thickness}, {"material": "steel"}]}
    frequency = 10 ** random.uniform(2, 10, 3)
    scan = create_case(
        CIRCLE | {"radius": radius}, POINT | {"gamma": gamma}, frequency, COMPONENTS, wall=wall
    )
    scan = scan.replace(scan={key: np.geomspace(start, span * start, 30)})
    result = xde.solve(scan)
    assert not result["scan"].solved.all()
    assert_within_errors(result, xde.solve(scan.replace(solver={"interpolate": False, "tolerance": 1e-9})))
