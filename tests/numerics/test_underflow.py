"""The exponential and the norm near the underflow threshold."""

import math

import numpy as np
from numpy.testing import assert_allclose

from impedance_xde.numerics import underflow


def test_exponential_flushes_to_zero_without_underflow():
    with np.errstate(under="raise"):
        values = underflow.exp(np.array([1.0, -660, -670, -1e4, -np.inf]))
    assert_allclose(values, [math.e, math.exp(-660), 0, 0, 0], rtol=1e-15)


def test_norm_is_accurate_when_squares_would_underflow():
    values = np.array([[3e-200, 3, 0], [4e-200j, -4, 0]])
    assert_allclose(underflow.norm(values), [5e-200, 5, 0], rtol=1e-15)
    assert_allclose(underflow.norm(values, np.array([4, 0])), [6e-200, 6, 0], rtol=1e-15)
