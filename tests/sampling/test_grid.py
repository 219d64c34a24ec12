"""Interpolation along a grid's axis, against closed forms."""

import numpy as np
import pytest

from impedance_xde.impedance.estimate import Estimate
from impedance_xde.sampling.grid import interpolate_grid


def interpolate_curve(x, expected, tolerance):
    def solve(indices):
        values = (np.array([expected[index]], complex) for index in indices)
        return [Estimate(value, 1e-13 * abs(value), tolerance * abs(value)) for value in values]

    return interpolate_grid([x.tolist()], solve)[:, 0]


@pytest.mark.parametrize("peak", [3e1, 4e2, 2e4])
def test_peak_of_one_octave_in_six_decades_is_found(peak):
    x = np.geomspace(1, 1e6, 200)
    expected = 1 + np.exp(-((np.log(x / peak) / 0.35) ** 2))
    grid = interpolate_curve(x, expected, 1e-3)
    assert abs(grid.value - expected).max() < 1e-3


def test_errors_cover_random_skin_effect_curves():
    random = np.random.default_rng(0)
    for _ in range(100):
        start, span, weight = 10 ** random.uniform([-2, 0.5, -4], [1, 3, 0])
        x = np.geomspace(start, start * span, 40)
        expected = 1 + weight * np.tanh((1 + 1j) * x)
        grid = interpolate_curve(x, expected, 1e-3)
        assert (abs(grid.value - expected) <= grid.error).all()
