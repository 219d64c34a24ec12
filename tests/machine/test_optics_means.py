"""Means of the optical functions, against closed forms and SciPy."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.interpolate import CubicHermiteSpline

from impedance_xde.machine.optics import Optics


def test_mean_beta_with_alpha_matches_hermite_spline():
    rng = np.random.default_rng(0)
    s = np.array([0, 1, 2.5, 7, 10])
    beta, alpha = rng.uniform(5, 20, (2, 5)), rng.uniform(-2, 2, (2, 5))
    start, end = np.sort(rng.uniform(0, 10, (2, 20)), axis=0)
    antiderivative = CubicHermiteSpline(s, beta, -2 * alpha, axis=1).antiderivative()
    expected = (antiderivative(end) - antiderivative(start)) / (end - start)
    assert_allclose(Optics(10, s, beta, alpha).compute_mean_beta(start, end), expected, rtol=1e-12)


def test_means_are_linear_between_rows_and_constant_outside():
    values = np.array([[2.0, 6, 10, 10], [1, 1, 1, 5]])
    optics = Optics(10, np.array([2.0, 4, 4, 8]), values, dispersion=-values)
    start, end = np.array([0, 3, 3, 8.0]), np.array([4, 3, 5, 10.0])
    expected = np.array([[3, 4, 7.5, 10], [1, 1, 1.25, 5]])
    assert_allclose(optics.compute_mean_beta(start, end), expected)
    assert_allclose(optics.compute_mean_dispersion(start, end), -expected)


def test_fractional_tune_is_detected_only_if_beta_excludes_it():
    optics = Optics(20 * np.pi, np.array([0, 20 * np.pi]), np.array([[1.0, 1], [40, 40]]))
    assert optics.detect_fractional_tunes(np.array([0.25, 0.25])).tolist() == [True, False]
