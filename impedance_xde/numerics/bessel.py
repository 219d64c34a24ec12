"""The modified Bessel functions K₀(z) and z K₁(z) on large arrays, by cubic Hermite interpolation.

This is several times faster than SciPy. `BesselTable` builds and evaluates the interpolant, in a coordinate
that depends on the use:

| Function | Argument | Table coordinate | Accuracy |
|---|---|---|---|
| `compute_scaled_bessel` | Real x | log x, with exp(-x) factored out | 1e-13 relative, up to x = 1e5 |
| `tabulate_green_function` | Complex νr | log x + x, with x = abs(ν) r | A requested number of digits |

The second coordinate resolves the decay and the oscillation, so it needs no complex exponential per point.
"""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from scipy import special

LOG_X_STEP = 2.0**-9  # The interpolation error is LOG_X_STEP⁴/384.
MIN_LOG_X = -40.0  # Below this value, K₀ is linear in log x and x K₁ is 1.
MAX_LOG_X = 18.0

MAX_DECAY_EXPONENT = 40.0  # Beyond this value of Re νr, the Green's function is below the rounding error.
INTERVALS_PER_DIGIT = 4  # Per unit of the table coordinate. The error falls as the step's fourth power.
TABLE_LIMIT_MULTIPLE = 8  # The limits of a table are multiples of this, so that similar ν share a table.

# Maps the distances r and their logarithms to the pair G and -r dG/dr, each with the shape of r.
GreenFunction = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]


class BesselTable:
    """Piecewise cubic Hermite interpolants of K₀ and z K₁, or of scaled forms of them, on a uniform grid."""

    def __init__(self, values: np.ndarray, derivatives: np.ndarray) -> None:
        """Take `values` and `derivatives` per grid step, both of shape (function, node)."""
        difference = np.diff(values)
        left = derivatives[:, :-1]
        right = derivatives[:, 1:]
        self.coefficients = np.stack(  # Shape (function, power, interval).
            [values[:, :-1], left, 3 * difference - 2 * left - right, left + right - 2 * difference], axis=1
        )
        self.interval_count = difference.shape[1]

    def evaluate(self, interval: np.ndarray, offset: np.ndarray, function_count: int = 2) -> list[np.ndarray]:
        """Return the first `function_count` functions at `offset` grid steps from the start of `interval`."""
        results = []
        for coefficients in self.coefficients[:function_count]:
            result = coefficients[3].take(interval)
            for power in (2, 1, 0):
                result *= offset
                result += coefficients[power].take(interval)
            results.append(result)
        return results


def compute_scaled_bessel(log_x: np.ndarray, function_count: int) -> list[np.ndarray]:
    """Return exp(x) K₀(x) and, if `function_count` is 2, x exp(x) K₁(x), each with the shape of `log_x`."""
    offset = (np.minimum(log_x, MAX_LOG_X - LOG_X_STEP) - MIN_LOG_X) / LOG_X_STEP
    interval = np.maximum(offset, 0).astype(np.intp)
    offset -= interval
    return _build_scaled_table().evaluate(interval, offset, function_count)


@cache
def _build_scaled_table() -> BesselTable:
    """Tabulate exp(x) K₀(x) and x exp(x) K₁(x) in log x."""
    x = np.exp(np.arange(MIN_LOG_X, MAX_LOG_X + LOG_X_STEP, LOG_X_STEP))
    values = np.array([special.k0e(x), x * special.k1e(x)])
    k0, xk1 = values
    table = BesselTable(values, LOG_X_STEP * np.array([x * k0 - xk1, x * (xk1 - x * k0)]))
    table.coefficients[:, 2:, 0] = 0  # The first interval extrapolates linearly to smaller x.
    return table


def tabulate_green_function(
    nu: complex, min_distance: float, max_distance: float, digits: float
) -> GreenFunction:
    """Return an interpolant of the Green's function G = K₀(νr)/2π of -∇² + ν², and of -r dG/dr.

    It holds for r from `min_distance` to `max_distance`, in the unit of 1/`nu`, and is real if `nu` is.
    The grid has INTERVALS_PER_DIGIT intervals per unit of the table coordinate for each of `digits`.
    """
    modulus = abs(nu)
    cutoff_distance = min(max_distance, MAX_DECAY_EXPONENT / max(nu.real, 1 / max_distance))
    x_limits = modulus * np.array([min_distance, max(cutoff_distance, min_distance)])
    lower, upper = (np.log(x_limits) + x_limits) / TABLE_LIMIT_MULTIPLE
    start = TABLE_LIMIT_MULTIPLE * np.floor(lower)
    stop = TABLE_LIMIT_MULTIPLE * np.ceil(upper)
    step = 1 / np.ceil(INTERVALS_PER_DIGIT * digits)
    table = _build_green_table(round(float(np.angle(nu)), int(digits) + 3), start, stop, step)

    def evaluate_green_function(r: np.ndarray, log_r: np.ndarray) -> list[np.ndarray]:
        offset = (log_r + modulus * r + (np.log(modulus) - start)) / step
        np.clip(offset, 0, table.interval_count - 0.001, out=offset)
        interval = offset.astype(np.intp)
        offset -= interval
        return table.evaluate(interval, offset)

    return evaluate_green_function


@lru_cache(32)
def _build_green_table(phase: float, start: float, stop: float, step: float) -> BesselTable:
    """Tabulate K₀(z)/2π and z K₁(z)/2π at z = x exp(j `phase`), for log x + x from `start` to `stop`."""
    x = special.wrightomega(start + step * np.arange(int((stop - start) / step) + 3))
    z = x * np.exp(1j * phase) if phase else x
    values = np.array([special.kv(0, z), z * special.kv(1, z)]) / (2 * np.pi)
    k0, zk1 = values
    return BesselTable(values, -step / (1 + x) * np.array([zk1, z * z * k0]))
