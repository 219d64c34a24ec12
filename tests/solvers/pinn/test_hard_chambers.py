"""Slots, fins, cusps and thousands of vertices, against boundary elements and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import (
    COPPER_SURFACE,
    MAIN_COMPONENTS,
    POINT,
    assert_within_errors,
    compute_round_indirect,
    solve,
)

BEND = [[-10, -10], [10, -10], [10, 0], [0, 0], [0, 10], [-10, 10]]
CHAMBERS = {  # Vertices and the beam's offset, in mm.
    "beside a re-entrant corner": (BEND, [-0.3, -0.2]),
    "at the mouth of a slot": (
        [[-5, -5], [5, -5], [5, -0.05], [30, -0.05], [30, 0.05], [5, 0.05], [5, 5], [-5, 5]],
        [4, 0.5],
    ),
    "at the tip of a fin": (
        [[-10, -10], [10, -10], [10, -0.1], [-3, -0.1], [-3, 0.1], [10, 0.1], [10, 10], [-10, 10]],
        [-4, 0.3],
    ),
    "at a knife's edge": ([[-10, -10], [10, -10], [10, -1], [-3, 0], [10, 1], [10, 10], [-10, 10]], [-4, 1]),
    "beside a cusp": ([[-5, -5], [5, -5], [5, 0], [25, 0.1], [5, 0.2], [5, 5], [-5, 5]], [3, 0]),
}


def build_polygon(vertices):
    return {"shape": "polygon", "unit": "mm", "vertices": vertices}


@pytest.mark.parametrize(("vertices", "offset"), CHAMBERS.values(), ids=CHAMBERS)
def test_network_meets_tolerance_within_its_error(vertices, offset):
    settings = build_polygon(vertices), POINT | {"offset": 1e-3 * np.array(offset)}, [1e9], MAIN_COMPONENTS
    assert_within_errors(solve(*settings, method="pinn", tolerance=1e-5), solve(*settings, method="bem"))


def test_surface_impedance_at_re_entrant_corner_matches_bem():
    settings = build_polygon(BEND), POINT | {"offset": [-0.003, -0.002]}, [1e9], MAIN_COMPONENTS
    network, elements = (solve(*settings, wall=COPPER_SURFACE, method=method) for method in ("pinn", "bem"))
    assert_within_errors(network, elements)


def test_polygon_of_2000_vertices_equals_round_pipe_of_same_area():
    angles = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    vertices = 5 * np.column_stack([np.cos(angles), np.sin(angles)])
    result = solve(build_polygon(vertices), POINT, [1e11], MAIN_COMPONENTS[:2], method="pinn")
    radius = 0.005 * np.sqrt(np.sinc(1 / 1000))
    assert_allclose(result["dipolar_x"].total, compute_round_indirect(1e11, 100, radius, 1), rtol=1e-7)
