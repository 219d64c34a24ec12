"""Tests of reflections and parities against explicit coordinates and monomials."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from impedance_xde.geometry.curves import Curves
from impedance_xde.geometry.shapes import build_ellipse, build_racetrack
from impedance_xde.solvers.symmetry import (
    build_sign_matrix,
    compute_images,
    compute_parity,
    fold_outline,
    reflect_curves,
    unfold_outline,
)

MIRROR_COMBINATIONS = [(False, False), (True, False), (False, True), (True, True)]


@pytest.mark.parametrize(
    ("mirrors", "expected"),
    [
        ((False, False), [2 + 3j]),
        ((True, False), [2 + 3j, -2 + 3j]),
        ((False, True), [2 + 3j, 2 - 3j]),
        ((True, True), [2 + 3j, 2 - 3j, -2 + 3j, -2 - 3j]),
    ],
)
def test_mirror_images_of_point_start_with_identity(mirrors, expected):
    assert_array_equal(compute_images(np.array([2 + 3j]), mirrors)[:, 0], expected)


@pytest.mark.parametrize("mirrors", MIRROR_COMBINATIONS)
def test_sign_matrix_matches_reflected_monomials(mirrors):
    exponents = list(np.ndindex(4, 4))
    z = compute_images(np.array(2 + 3j), mirrors)
    monomials = np.array([z.real**i * z.imag**j for i, j in exponents])
    signs = build_sign_matrix(mirrors, [compute_parity(exponent, mirrors) for exponent in exponents])
    assert_array_equal(signs, monomials / monomials[:, :1])


@pytest.mark.parametrize("reflection", [(1, -1), (-1, 1), (-1, -1)])
def test_reflect_curves_keeps_offset_on_same_side_of_outline(reflection):
    curves = Curves.from_outline(build_ellipse(2, 1).transform_coordinates(0.3 + 0.2j, 1), 0.25)
    t = np.linspace(0, 1, 5)
    original, image = curves.evaluate(t), reflect_curves(curves, reflection).evaluate(t)
    assert_allclose(image.real, reflection[0] * original.real, atol=1e-14)
    assert_allclose(image.imag, reflection[1] * original.imag, atol=1e-14)


@pytest.mark.parametrize("mirrors", MIRROR_COMBINATIONS)
def test_unfolding_folded_outline_restores_closed_wall(mirrors):
    part = fold_outline(build_racetrack(3, 2, 1, 1), mirrors)
    wall = unfold_outline(part, mirrors)
    perimeter = 12 + 2 * np.pi
    assert_allclose(part.lengths.sum(), perimeter / 2 ** sum(mirrors))
    assert_allclose(wall.lengths.sum(), perimeter)
    assert_allclose(wall.end, np.roll(wall.start, -1), atol=1e-14)
