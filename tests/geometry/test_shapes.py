"""Impedances of outlines that are equivalent, or that converge to each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from impedance_xde.geometry.shapes import build_ellipse
from tests.helpers import (
    ELLIPSE,
    POINT,
    RECTANGLE,
    compute_off_centre_impedance,
    solve,
)


@pytest.mark.parametrize(
    ("chamber", "equivalent_chamber"),
    [
        (
            {
                "shape": "polygon",
                "unit": "mm",
                "vertices": [[-9, -5], [-9, 5], [0, 5], [0, 5], [9, 5], [9, -5], [-9, -5]],
            },
            RECTANGLE,
        ),
        (RECTANGLE | {"shape": "racetrack", "corner_radius": 0}, RECTANGLE),
        (RECTANGLE | {"shape": "octagon", "corner_cut": [0, 0]}, RECTANGLE),
        (RECTANGLE | {"shape": "rectellipse", "ellipse_width": 1, "ellipse_height": 1}, RECTANGLE),
        (RECTANGLE | {"shape": "racetrack", "corner_radius": [0.009, 0.005]}, ELLIPSE),
        (RECTANGLE | {"shape": "rectellipse", "ellipse_width": 0.018, "ellipse_height": 0.01}, ELLIPSE),
        (
            {"shape": "polygon", "unit": "mm", "vertices": [[5, 0, 1], [-5, 0, 1]]},
            {"shape": "circle", "radius": 0.005},
        ),
    ],
)
def test_equivalent_chambers_have_equal_impedance(chamber, equivalent_chamber):
    assert_allclose(
        compute_off_centre_impedance(chamber), compute_off_centre_impedance(equivalent_chamber), rtol=2e-9
    )


def test_inscribed_polygon_converges_quadratically_to_ellipse():
    ellipse_impedance, scaled_errors = (
        solve(ELLIPSE, POINT, method="bem", tolerance=1e-9)["longitudinal"].total,
        [],
    )
    for chords_per_radian in (20, 80):
        vertices = build_ellipse(9, 5).build_polyline(chords_per_radian)
        chamber = {
            "shape": "polygon",
            "unit": "mm",
            "vertices": np.column_stack([vertices.real, vertices.imag]),
        }
        scaled_errors.append(
            (solve(chamber, POINT, method="bem")["longitudinal"].total - ellipse_impedance).imag
            * len(vertices) ** 2
        )
    assert_allclose(scaled_errors[0], scaled_errors[1], rtol=0.02)
