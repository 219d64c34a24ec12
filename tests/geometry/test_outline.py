"""Outlines and standard shapes, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from impedance_xde.errors import InputError
from impedance_xde.geometry import shapes
from impedance_xde.geometry.outline import Outline, compute_segment_distance, cross
from impedance_xde.numerics.quadrature import build_gauss_rule

L_VERTICES = np.array([0, 2, 2 + 1j, 1 + 1j, 1 + 2j, 2j])


def compute_area(outline: Outline):
    t, weights = build_gauss_rule(20)
    return (cross(outline.evaluate(t), outline.evaluate_tangent(t)) @ weights).sum() / 2


@pytest.mark.parametrize(
    ("outline", "area"),
    [
        (shapes.build_ellipse(3, 2), 6 * np.pi),
        (shapes.build_rectangle(3, 2), 24),
        (shapes.build_racetrack(3, 2, 1, 0.5), 24 - (4 - np.pi) * 0.5),
        (shapes.build_octagon(3, 2, 1, 0.5), 23),
        (shapes.build_rectellipse(3, 1, 2, 2), 4 * np.pi / 3 + 2 * np.sqrt(3)),
        (shapes.build_polygon(L_VERTICES[::-1]), 3),
        (shapes.build_polygon(np.array([1, -1]), np.array([1, 0])), np.pi / 2),
    ],
)
def test_shape_is_closed_anticlockwise_and_has_exact_area(outline: Outline, area):
    assert_allclose(outline.end, np.roll(outline.start, -1), atol=1e-14)
    assert_allclose(compute_area(outline), area, rtol=1e-14)


def test_ellipse_has_exact_perimeter_and_curvature():
    ellipse = shapes.build_ellipse(3, 2).refine(lambda z: np.full(z.shape, 0.5), np.pi / 8)
    assert ellipse.lengths.max() <= 0.5
    assert_allclose(ellipse.lengths.sum(), 12 * special.ellipe(5 / 9), rtol=1e-12)
    z = ellipse.evaluate(0.3)
    assert_allclose(
        ellipse.compute_curvature(0.3), (z.real**2 / 81 + z.imag**2 / 16) ** -1.5 / 36, rtol=1e-13
    )


def test_chord_keeps_relative_precision_for_tiny_step():
    arc = Outline.from_arc(100, 1, 1j, 0, 1)
    assert_allclose(arc.compute_chord(0.5, 1e-14), [[1e-14j * np.exp(0.5j)]], rtol=1e-13)


def test_reversed_subcurve_follows_original_arc():
    t = np.linspace(0, 1, 5)
    theta = 2 * (0.9 - 0.7 * t)
    subcurve = Outline.from_arc(1j, 3, 2j, 0, 2).extract_interval(0.9, 0.2)
    assert_allclose(subcurve.evaluate(t)[0], 1j + 3 * np.cos(theta) + 2j * np.sin(theta), rtol=1e-14)


def test_polyline_area_converges_quadratically():
    ellipse = shapes.build_ellipse(3, 2)
    errors = [
        6 * np.pi - compute_area(Outline.from_vertices(ellipse.build_polyline(n / np.pi))) for n in (15, 31)
    ]
    assert_allclose(errors[0] / errors[1], 4, rtol=0.01)


def test_turning_angle_is_negative_at_reentrant_corner():
    assert_allclose(
        shapes.build_polygon(L_VERTICES).exterior_angles, np.pi / 2 * np.array([1, 1, 1, -1, 1, 1])
    )


def test_nearest_point_of_ellipse_has_exact_distance():
    # From (x, 0) with x < (a² - b²)/a, the distance is b √(1 - x²/(a² - b²)).
    assert_allclose(abs(shapes.build_ellipse(3, 2).find_nearest(1) - 1), 2 * np.sqrt(4 / 5), rtol=1e-14)


@pytest.mark.parametrize(
    ("origin", "expected"),
    [(0, (True, True)), (1, (False, True)), (1j, (True, False)), (1 + 1j, (False, False))],
)
def test_mirror_symmetries_depend_on_origin(origin, expected):
    assert shapes.build_racetrack(3, 2, 1, 1).transform_coordinates(origin, 2).mirrors == expected


def test_fingerprint_ignores_first_vertex_but_not_size():
    fingerprint = shapes.build_polygon(L_VERTICES).fingerprint
    assert shapes.build_polygon(np.roll(L_VERTICES, 2)).fingerprint == fingerprint
    assert shapes.build_polygon(1.000001 * L_VERTICES).fingerprint != fingerprint


def test_segment_distance_clamps_to_endpoints():
    distances = compute_segment_distance(np.array([-3 + 4j, 1 + 2j, 3]), np.array(0j), np.array(2 + 0j))
    assert_allclose(distances, [5, 2, 1])


def test_polygon_rejects_repeated_vertices_with_their_count():
    with pytest.raises(InputError, match="three distinct vertices, but has 2"):
        shapes.build_polygon(np.array([0, 1j, 1j]))


@pytest.mark.parametrize(("begin", "end"), [(0.3, 2.0), (2.0, -1.5)])
def test_arc_parameters_reproduce_elliptic_arc(begin, end):
    arc = Outline.from_arc(1 + 2j, 3 + 1j, -0.5 + 1j, begin, end)
    closed = Outline.join([arc, Outline.from_lines(arc.end, arc.start)])
    rebuilt = Outline.from_vertices(closed.start, *closed.compute_arc_parameters())
    t = np.linspace(0, 1, 7)
    assert abs(rebuilt.evaluate(t) - closed.evaluate(t)).max() < 1e-13


def test_elliptic_and_circular_arcs_of_equal_height_are_not_mirror_images():
    outline = Outline.from_vertices(np.array([-1j, 1j]), np.array([1, 0.5]), np.array([-1 / 3, 0]))
    assert outline.middle == pytest.approx([0.5, -0.5])
    assert outline.mirrors == (False, True)
