"""Tests that a solver which rejects a case reports the offending value and the limit."""

import numpy as np
import pytest

import impedance_xde as xde
from tests.helpers import COPPER, COPPER_SURFACE, ELLIPSE, POINT, RECTANGLE, STEPPED, solve


def build_polygon(vertex_count):
    """Return an irregular polygon, which has no mirror symmetry."""
    angles = 2 * np.pi * (np.arange(vertex_count) + 0.3) / vertex_count
    vertices = np.column_stack([9 * np.cos(angles), 5 * np.sin(angles)])
    return {"shape": "polygon", "unit": "mm", "vertices": vertices.tolist()}


@pytest.mark.parametrize(
    ("method", "chamber", "wall", "message"),
    [
        ("fd", STEPPED, None, "at most 180°, but this one has an angle of 270°"),
        ("fd", RECTANGLE | {"width": 4.0}, None, "at most 700,000 grid nodes, but needs 921,600"),
        ("bem", build_polygon(601), COPPER_SURFACE, "at most 600 vertices, but this chamber has 601"),
        ("bem", build_polygon(301), COPPER, "at most 300 interface panels .* needs 301"),
        ("analytic", ELLIPSE, None, "only round pipes, plates and upright rectangles"),
        ("analytic", RECTANGLE, COPPER, "rectangle only with perfectly conducting walls"),
    ],
)
def test_unsupported_reason_names_value_and_limit(method, chamber, wall, message):
    with pytest.raises(xde.InputError, match=message):
        solve(chamber, POINT, [1e9], wall=wall, method=method)
