"""The hierarchical basis of continuous piecewise polynomials, on one panel.

Functions 0 and 1 are the hat functions 1 - t and t. The others are bubble functions, which are zero at both
ends: function n + 1 is the integral of the orthonormal Legendre polynomial of degree n.
"""

from functools import cache

import numpy as np


@cache
def compute_shape_functions(function_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the Legendre coefficients of the first `function_count` functions, and of their derivatives.

    Both arrays have shape (degree, function), and the derivatives are with respect to t.
    """
    derivatives = np.eye(function_count, function_count, 1)
    derivatives[0, 0] = -1
    values = np.zeros((function_count, function_count))
    values[:2, :2] = [[0.5, 0.5], [-0.5 / np.sqrt(3), 0.5 / np.sqrt(3)]]
    for n in range(1, function_count - 1):  # DLMF 18.9.17.
        values[n + 1, n + 1] = 0.5 / np.sqrt((2 * n + 1) * (2 * n + 3))
        values[n - 1, n + 1] = -0.5 / np.sqrt((2 * n + 1) * (2 * n - 1))
    return values, derivatives
