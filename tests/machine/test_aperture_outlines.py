"""The outlines of MAD-X apertures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from impedance_xde.errors import InputError
from impedance_xde.machine.apertures import Aperture


def test_aperture_is_tilted_about_its_centre():
    outline = Aperture("rectangle", (0.04, 0.01), offset=0.002, tilt=1.570796).build_outline()
    assert_allclose([outline.size, outline.centre], [0.02 + 0.08j, 0.002], rtol=1e-14)


def test_octagon_vertices_lie_at_given_angles():
    angles = np.angle(Aperture("octagon", (0.04, 0.03, 0.3, 1.1)).build_outline().start)
    assert_allclose(np.sort(angles[angles > 0])[:2], [0.3, 1.1])


@pytest.mark.parametrize(
    ("kind", "parameters", "constraint"),
    [
        ("ellipse", (0.04, 0), "the first 2 must be positive"),
        ("racetrack", (0.04, 0.03, 0.01, 0.05), "must not exceed 0.04 and 0.03"),
        ("octagon", (0.04, 0.04, 0.9, 1.1), "first ≤ 0.785398 ≤ second"),
    ],
)
def test_invalid_aperture_names_violated_constraint(kind, parameters, constraint):
    with pytest.raises(InputError, match=constraint):
        Aperture(kind, parameters).build_outline()
