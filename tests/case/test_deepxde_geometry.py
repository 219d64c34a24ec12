"""DeepXDE geometries as chambers, against the standard shapes and closed-form areas."""

import json
import subprocess
import sys

import numpy as np
import pytest

import impedance_xde as xde
from impedance_xde.case.readers import contours
from impedance_xde.geometry.curves import compute_signed_distance
from impedance_xde.solvers.pinn.backend import dde
from impedance_xde.solvers.pinn.geometry import build_geometry
from tests.helpers import (
    BOX,
    CIRCLE,
    ELLIPSE,
    GAUSSIAN,
    MAIN_COMPONENTS,
    POINT,
    RECTANGLE,
    ROOT,
    assert_within_errors,
    build_case_tables,
    create_case,
    solve,
)

MM = 1e-3
geometry = dde.geometry


@pytest.fixture(autouse=True)
def _use_float32(monkeypatch):
    """Store coordinates as DeepXDE does by default."""
    monkeypatch.setattr(dde.config, "real", type(dde.config.real)(32))


def build_disk(x, y, radius):
    return geometry.Disk([x * MM, y * MM], radius * MM)


def build_ellipse(x, y, a, b, angle=0):
    return geometry.Ellipse([x * MM, y * MM], a * MM, b * MM, angle)


def build_rectangle(left, bottom, right, top):
    return geometry.Rectangle([left * MM, bottom * MM], [right * MM, top * MM])


def build_racetrack():
    return build_rectangle(-4, -5, 4, 5) | build_disk(-4, 0, 5) | build_disk(4, 0, 5)


def build_rotated_racetrack():
    points = np.array([-4 - 5j, 4 - 5j, 4 + 5j, -4 + 5j, -4, 4]) * np.exp(0.4j) * MM
    *corners, left, right = np.c_[points.real, points.imag]
    return geometry.Polygon(corners) | geometry.Disk(left, 5 * MM) | geometry.Disk(right, 5 * MM)


def build_star(x=0):
    return geometry.StarShaped([x * MM, 0], 7 * MM, [0, MM, 0, 0.3 * MM], [0, 0, 0, 0])


def compute_area(outline):
    """The area in mm² of an outline of lines and elliptic arcs."""
    polygon_area = (outline.start.conj() * outline.end).imag.sum() / 2
    arcs = outline[outline.sweep > 0]
    semi_axis_products = (arcs.velocity.conj() * arcs.acceleration).imag / arcs.sweep**3
    segment_areas = semi_axis_products * (arcs.sweep - np.sin(arcs.sweep)) / 2
    return (polygon_area + segment_areas.sum()) / MM**2


def compute_impedance(chamber, offset=(MM, 0.5 * MM)):
    result = solve(chamber, GAUSSIAN | {"offset": offset}, method="bem", tolerance=1e-7)
    return result["longitudinal"].total


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: geometry.Disk([0, 0], np.float32(0.005)), CIRCLE),
        (lambda: geometry.Rectangle([-0.009, -0.005], [0.009, 0.005]), RECTANGLE),
        (lambda: geometry.Ellipse([0, 0], 0.009, 0.005), ELLIPSE),
        (
            lambda: geometry.Ellipse([0, 0], 0.009, 0.005, np.pi / 2),
            ELLIPSE | {"width": 0.01, "height": 0.018},
        ),
    ],
)
def test_centred_primitive_becomes_standard_shape(build, expected):
    assert create_case(build()).to_json()["chamber"] == expected


@pytest.mark.parametrize(
    ("build", "keys"),
    [
        (
            lambda: build_disk(0, 0, 9) & build_rectangle(-8, -5, 8, 5),
            {"shape": "rectellipse", "width": 0.016, "height": 0.01}
            | {"ellipse_width": 0.018, "ellipse_height": 0.018},
        ),
        (build_racetrack, ELLIPSE | {"shape": "racetrack", "corner_radius": 0.005}),
        (
            lambda: build_rectangle(-9, -5, 9, 5) - build_rectangle(5, 3, 10, 5),
            {
                "shape": "polygon",
                "unit": "mm",
                "vertices": [[-9, -5], [9, -5], [9, 3], [5, 3], [5, 5], [-9, 5]],
            },
        ),
    ],
)
def test_csg_impedance_matches_equivalent_shape(build, keys):
    assert compute_impedance(build()) == pytest.approx(compute_impedance(keys), rel=1e-7)


def test_shifted_ellipse_matches_opposite_beam_offset():
    expected = compute_impedance(ELLIPSE, (-2 * MM, -MM))
    assert compute_impedance(build_ellipse(2, 1, 9, 5), (0, 0)) == pytest.approx(expected, rel=1e-6)


def test_ellipse_angle_is_clockwise():
    outline = create_case(build_ellipse(0, 0, 9, 5, 0.6)).chamber.outline
    assert outline.contains(8.9 * MM * np.exp([-0.6j, 0.6j])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("build", "area", "tolerance", "mirrors"),
    [
        (lambda: build_rectangle(-9, -5, 2, 5) | build_rectangle(2, -5, 9, 5), 180, 1e-12, (True, True)),
        (build_racetrack, 80 + 25 * np.pi, 1e-12, (True, True)),
        (build_rotated_racetrack, 80 + 25 * np.pi, 1e-6, (False, False)),
        (lambda: build_disk(1, 0, 9), 81 * np.pi, 1e-12, (False, True)),
        (lambda: build_disk(0, 0, 9) | build_disk(0, 0, 9), 81 * np.pi, 1e-12, (True, True)),
        (lambda: build_disk(0, 0, 10) | build_disk(3, 4, 5), 100 * np.pi, 1e-12, (True, True)),
        (
            lambda: build_disk(-5, 0, 10) & build_disk(5, 0, 10),
            200 * np.pi / 3 - 50 * 3**0.5,
            1e-12,
            (True, True),
        ),
        (lambda: build_rectangle(-9, -9, 9, 9) - build_disk(0, 9, 2), 324 - 2 * np.pi, 1e-12, (True, False)),
        (
            lambda: build_disk(0, 0, 9) & build_rectangle(-1e4, -1e4, 1e4, 1e4),
            81 * np.pi,
            1e-12,
            (True, True),
        ),
        (lambda: geometry.Triangle([-0.02, -0.01], [0, 0.02], [0.02, -0.01]), 600, 1e-12, (True, False)),
        (lambda: build_ellipse(0, 1, 9, 6), 54 * np.pi, 1e-6, (True, False)),
        (
            lambda: build_ellipse(0, 0, 9, 5) - build_rectangle(6, -9, 9, 9) | build_ellipse(0, 0, 9, 5),
            45 * np.pi,
            1e-6,
            (True, True),
        ),
        (
            lambda: build_ellipse(0, 0, 9, 5, np.pi / 4) & build_ellipse(0, 0, 9, 5, -np.pi / 4),
            180 * np.arctan(5 / 9),
            1e-6,
            (True, True),
        ),
        (build_star, np.pi * (49 + 1.09 / 2), 1e-6, (True, True)),
    ],
)
def test_area_and_mirror_symmetry(build, area, tolerance, mirrors):
    outline = create_case(build()).chamber.outline
    assert compute_area(outline) == pytest.approx(area, rel=tolerance)
    assert outline.mirrors == mirrors


def test_union_of_mirrored_stars_is_symmetric():
    assert create_case(build_star(-2) | build_star(2)).chamber.outline.mirrors == (True, True)


def test_polygon_recovers_decimal_coordinates():
    vertices = [(-0.009, -0.0051), (0.009, -0.0051), (0.0123, 0.007), (-0.009, 0.0052)]
    assert sorted(create_case(geometry.Polygon(vertices)).chamber.vertices) == sorted(vertices)


def test_replace_and_scan_accept_geometry():
    case = create_case().replace(chamber=build_disk(0, 0, 6), scan={"chamber.radius": [0.007, 0.008]})
    assert case.build_combination([1]).chamber.radius == 0.008
    assert create_case().replace(chamber=build_racetrack()).chamber.shape == "polygon"


def test_stored_case_loads_without_deepxde():
    tables = json.dumps(create_case(build_racetrack()).to_json())
    script = (
        "import json, sys, impedance_xde as xde; case = xde.Case(**json.loads(sys.argv[1])); "
        "assert case.chamber.outline.mirrors == (True, True); "
        "assert not {'deepxde', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tables], cwd=ROOT, check=True)


class CustomDisk(geometry.Disk):
    pass


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: build_disk(0, 0, 9) - build_disk(5, 0, 1), "has a hole"),
        (lambda: build_disk(0, 0, 9) - build_disk(7, 0, 2), r"touches itself at \(9, 0\) mm"),
        (lambda: build_disk(0, 0, 5) | build_disk(20, 0, 5), "2 separate pieces"),
        (lambda: build_disk(0, 0, 5) & build_disk(20, 0, 5), "is empty"),
        (lambda: build_disk(0, 0, 5) - build_disk(0, 0, 5), "is empty"),
        (lambda: build_rectangle(-5, -5, 0, 5) & build_rectangle(0, -5, 5, 5), "is empty"),
        (lambda: geometry.Sphere([0, 0, 0], 0.01), "must be 2D"),
        (lambda: geometry.Interval(0, 1), "must be 2D"),
        (lambda: geometry.PointCloud(np.eye(2)), "PointCloud is not supported"),
        (lambda: build_disk(0, 0, 5) | CustomDisk([0, 0], 0.01), "CustomDisk is not supported"),
        (lambda: build_disk(0, 0, -5), "positive size"),
        (lambda: build_disk(np.nan, 0, 5), "finite numbers"),
        (lambda: geometry.StarShaped([0, 0], 0.01, [0.02], [0]), "positive radius"),
        (lambda: geometry.Polygon([[0, 0], [2, 1], [2, 0], [0, 2]]), "crosses or touches itself"),
    ],
)
def test_invalid_geometry_is_rejected(build, message):
    with pytest.raises(xde.InputError, match=f"^chamber: .*{message}"):
        xde.Case(**build_case_tables(build()))


def solve_all_components(chamber, offset=(0, 0), frequency=(1e11,)):
    beam = POINT | {"offset": offset}
    return solve(chamber, beam, frequency, MAIN_COMPONENTS, method="bem", tolerance=1e-9)


def test_rotated_shifted_ellipse_is_exact():
    beam_position = -(2 + 1j) * MM * np.exp(0.6j)
    expected = solve_all_components(ELLIPSE, (beam_position.real, beam_position.imag))["longitudinal"]
    result = solve_all_components(build_ellipse(2, 1, 9, 5, 0.6))
    assert abs(result["longitudinal"].total - expected.total) <= result["longitudinal"].error + expected.error
    assert len(result.case.chamber.vertices) == 4
    assert result.case.chamber.fit_error is None


def test_elliptic_arcs_of_csg_are_exact():
    keys = {"shape": "rectellipse", "width": 0.016, "height": 0.008}
    expected = solve_all_components(keys | {"ellipse_width": 0.018, "ellipse_height": 0.01})
    result = solve_all_components(build_ellipse(0, 0, 9, 5) & build_rectangle(-8, -4, 8, 4))
    assert_within_errors(result, expected)


def test_slightly_rotated_ellipse_keeps_its_wall_points():
    outline = create_case(build_ellipse(0, 0, 9, 5, 0.01)).chamber.outline
    wall = build_geometry(outline).random_boundary_points(50) @ [1, 1j]
    assert abs(compute_signed_distance(outline, wall)).max() < 1e-8


def test_error_covers_fit_of_star(monkeypatch):
    def solve_star():
        star = geometry.StarShaped([0, 0], 7 * MM, [0, MM], [0, 0])
        return solve_all_components(star, frequency=(1e9, 3e12))

    result = solve_star()
    assert 0 < xde.Case(**result.case.to_json()).chamber.fit_error < 1e-6 * 7 * MM
    assert result.converged
    monkeypatch.setattr(contours, "ARC_FIT_TOLERANCE", contours.ARC_FIT_TOLERANCE / 30)
    expected = solve_star()
    for name in MAIN_COMPONENTS:
        assert (abs(result[name].total - expected[name].total) <= result[name].error).all()


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"chamber": {"vertices": [[-9, 0, 1, 0, 0], [9, 0]]}}, "axis ratio.*positive"),
        ({"chamber": {"vertices": [[-9, 0, 1, 0.5], [9, 0]]}}, "2, 3 or 5"),
        (
            {"regions": [{"shape": "polygon", "unit": "mm", "vertices": BOX, "fit_error": 1e-9}]},
            "fit_error.*chamber",
        ),
    ],
)
def test_invalid_polygon_is_rejected(tables, message):
    with pytest.raises(xde.InputError, match=message):
        chamber = {"shape": "polygon", "unit": "mm", "vertices": BOX} | tables.get("chamber", {})
        xde.Case(**build_case_tables() | tables | {"chamber": chamber})
