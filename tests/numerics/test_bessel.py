"""Tests of the interpolated Bessel functions against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from impedance_xde.numerics.bessel import BesselTable, compute_scaled_bessel, tabulate_green_function


def test_scaled_bessel_matches_scipy_from_static_limit_to_far_field():
    log_x = np.random.default_rng(0).uniform(-90, 11.5, 10_000)
    x = np.exp(log_x)
    assert_allclose(compute_scaled_bessel(log_x, 2), [special.k0e(x), x * special.k1e(x)], rtol=1e-13)


def test_bessel_table_converges_at_fourth_order():
    errors = []
    for interval_count in (16, 32, 64):
        x, step = np.linspace(1, 3, interval_count + 1, retstep=True)
        table = BesselTable(special.k0(x)[None], -step * special.k1(x)[None])
        (actual,) = table.evaluate(np.arange(interval_count), np.full(interval_count, 0.5))
        errors.append(abs(actual - special.k0(x[:-1] + step / 2)).max())
    assert_allclose(-np.diff(np.log2(errors)), 4, atol=0.25)


@pytest.mark.parametrize("nu", [1e-7, 3.0, 2e3 * (1 + 1j), 0.1 + 20j, 20j])
@pytest.mark.parametrize("digits", [6.0, 11.5])
def test_green_function_matches_scipy_within_interpolation_error(nu, digits):
    r = np.exp(np.random.default_rng(1).uniform(np.log(1e-9), np.log(5), 5000))
    actual = np.array(tabulate_green_function(nu, r.min(), r.max(), digits)(r, np.log(r)))
    expected = np.array([special.kv(0, nu * r), nu * r * special.kv(1, nu * r)]) / (2 * np.pi)
    # The error of a Hermite cubic is step⁴/384 times a fourth derivative, which is of the order of 1.
    hermite_error = (4 * digits) ** -4 / 384
    phase_error = abs(nu) * r * 0.5 * 10.0 ** -(int(digits) + 3)  # Tables are cached by the rounded arg ν.
    assert (abs(actual - expected) <= hermite_error + (2 * hermite_error + phase_error) * abs(expected)).all()
    assert np.isrealobj(actual) == np.isrealobj(nu)
