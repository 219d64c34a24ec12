"""Offset curves and their planar arrangements, against closed forms and Shapely."""

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal

from impedance_xde.geometry import shapes
from impedance_xde.geometry.arrangement import build_arrangement, cluster_points
from impedance_xde.geometry.curves import Curves, compute_signed_distance
from impedance_xde.geometry.outline import Outline

RESOLUTION = 1e-10
POINTS = np.random.default_rng(0).uniform(-3, 3, (200, 2)) @ [1, 1j]


@pytest.mark.parametrize(
    "outline", [shapes.build_rectangle(3, 2), shapes.build_ellipse(3, 2), shapes.build_octagon(3, 2, 1, 1)]
)
def test_dilation_of_convex_outline_obeys_steiner_formula(outline: Outline):
    def compute_perimeter(curves: Curves):
        pieces, _, _ = curves.subdivide_arcs()
        return pieces.lengths.sum()

    dilation = Curves.from_dilation(outline, 0.5)
    assert_allclose(
        compute_perimeter(dilation), compute_perimeter(Curves.from_outline(outline)) + np.pi, rtol=1e-13
    )
    assert_allclose(compute_signed_distance(outline, dilation.evaluate(0.3).ravel()), 0.5, rtol=1e-13)


def test_offset_curve_derivatives_match_finite_differences():
    curves, step = Curves.from_outline(shapes.build_ellipse(3, 2), 0.7), 1e-5
    tangents = (curves.evaluate(0.3 + step) - curves.evaluate(0.3 - step)) / (2 * step)
    assert_allclose(curves.evaluate_tangent(0.3), tangents, rtol=1e-9)
    angles = np.angle(curves.evaluate_tangent(0.3 + step) / curves.evaluate_tangent(0.3 - step))
    assert_allclose(curves.compute_curvature(0.3), angles / (2 * step * abs(tangents)), rtol=1e-8)


def test_signed_distance_from_circle_is_exact():
    assert_allclose(compute_signed_distance(shapes.build_ellipse(2, 2), POINTS), abs(POINTS) - 2, atol=1e-13)


def test_signed_distance_from_reentrant_polygon_matches_shapely():
    vertices = [(-2, -2), (2, -2), (-1, -1), (2, 2), (-2, 1)]
    polygon, points = shapely.Polygon(vertices), shapely.points(POINTS.real, POINTS.imag)
    expected = shapely.distance(polygon.exterior, points) * np.where(shapely.contains(polygon, points), -1, 1)
    outline = shapes.build_polygon(np.array(vertices) @ [1, 1j])
    assert_allclose(compute_signed_distance(outline, POINTS), expected, atol=1e-13)


def test_winding_number_is_one_only_inside_annulus():
    annulus = Curves.from_outline(
        Outline.join([shapes.build_ellipse(2, 2), shapes.build_ellipse(1, 1).reverse()])
    )
    assert_array_equal(annulus.compute_winding_numbers(POINTS), (abs(POINTS) > 1) & (abs(POINTS) < 2))


def test_cut_returns_pieces_in_order():
    lines = Curves.from_outline(Outline.from_lines([0, 1j], [4, 4 + 1j]))
    pieces, parent_indices = lines.cut(np.array([1, 0, 0]), np.array([0.5, 0.75, 0.25]))
    assert_allclose(pieces.end, [1, 3, 4, 2 + 1j, 4 + 1j])
    assert_array_equal(parent_indices, [0, 0, 0, 1, 1])


@pytest.mark.parametrize(
    ("outlines", "junctions", "face_count", "total_length"),
    [
        pytest.param(
            [shapes.build_ellipse(1, 1), shapes.build_ellipse(1, 1).transform_coordinates(-1.2, 1)],
            [0.6 - 0.8j, 0.6 + 0.8j],
            3,
            4 * np.pi,
            id="crossing",
        ),
        pytest.param(
            [shapes.build_ellipse(1, 1), shapes.build_rectangle(2, 1)],
            [-1j, 1j],
            3,
            2 * np.pi + 12,
            id="tangent",
        ),
        pytest.param(
            [shapes.build_rectangle(1, 1), shapes.build_rectangle(1, 0.5).transform_coordinates(-2, 1)],
            [1 - 0.5j, 1 + 0.5j],
            2,
            13,
            id="overlapping",
        ),
    ],
)
def test_arrangement_finds_junctions_and_obeys_euler_formula(outlines, junctions, face_count, total_length):
    edges, nodes = build_arrangement(Curves.from_outline(Outline.join(outlines)), RESOLUTION)
    positions = dict(zip(nodes.T.ravel(), np.r_[edges.start, edges.end], strict=True))
    actual_junctions = [positions[node] for node in np.flatnonzero(np.bincount(nodes.ravel()) > 2)]
    assert_allclose(sorted(actual_junctions, key=np.imag), junctions, atol=RESOLUTION)
    assert len(edges) - len(positions) + 1 == face_count
    assert_allclose(edges.lengths.sum(), total_length, rtol=1e-12)


def test_clusters_are_transitive():
    labels = cluster_points(np.array([0, 5j, 0.8, 1.6]), 1.0)
    assert labels[0] == labels[2] == labels[3] != labels[1]
