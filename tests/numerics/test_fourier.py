"""Fourier integrals of sampled spectra."""

import numpy as np
from numpy.testing import assert_allclose

from impedance_xde.numerics.fourier import integrate_fourier, integrate_fourier_with_error


def test_fourier_integral_of_lorentzian_is_exponential():
    omega, times = np.geomspace(1e-7, 1e7, 1500), np.array([-3, 0, 1e-3, 0.5, 4, 1e4])
    assert_allclose(
        integrate_fourier(omega, 1 / (1 + omega[:, None] ** 2), times)[:, 0].real,
        np.exp(-abs(times)) / 2,
        atol=1e-7,
    )


def test_fourier_error_bounds_aliased_resonance():
    omega, times, pole = np.geomspace(1e-6, 1e6, 961), np.geomspace(1, 1e4, 3000), 1 + 0.3j
    spectrum = (1 / (omega - pole) + 1 / (omega + pole.conjugate())) / 2j
    integrals, error = integrate_fourier_with_error(omega, spectrum[:, None], times)
    assert (abs(integrals[:, 0].real - np.exp(1j * pole * times).real) < error[:, 0] + 1e-12).all()
