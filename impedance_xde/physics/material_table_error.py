"""The interpolation error of a measured permittivity or permeability, estimated from its rows alone.

A `table` has the columns (frequency in Hz, real part, loss part). Its `interpolator` maps the logarithms of
frequencies to rows of (real part, loss part).
"""

from collections.abc import Callable

import numpy as np

type Interpolator = Callable[[np.ndarray], np.ndarray]

ERROR_SAFETY = 2.5  # The factor on the difference from other interpolants of the rows.
POLYNOMIAL_ROW_COUNT = 4  # The number of adjacent rows that define one polynomial interpolant.
INTERVAL_SAMPLE_COUNT = 16  # The number of frequencies between two rows at which interpolants are compared.
RATIONAL_DEGREES = (2, 3, 4)  # A Debye relaxation adds 1 to the degree of a law, and a resonance adds 2.
MIN_FIT_ERROR = 1e-3  # Rows with a smaller relative polynomial error get no rational fit.
# A rational fit counts if its residual is below this fraction of that of a straight line in log f.
MAX_FIT_RESIDUAL_RATIO = 0.1
MAX_PEAK_RATIO = 30.0  # The limit on a fitted peak, relative to the largest modulus in its rows.


def estimate_interpolation_error(table: np.ndarray, interpolator: Interpolator) -> np.ndarray:
    """Return bounds on the errors of the real and loss parts, with the shape (row, 2).

    The bound of a row is the larger of those of its two adjacent intervals.
    """
    errors = [_estimate_interval_error(table, index, interpolator) for index in range(len(table) - 1)]
    padded = np.pad(errors, ((1, 1), (0, 0)))
    return ERROR_SAFETY * np.maximum(padded[:-1], padded[1:])


def _estimate_interval_error(table: np.ndarray, index: int, interpolator: Interpolator) -> np.ndarray:
    """Return the errors of the real and loss parts between the rows `index` and `index + 1`.

    They are the largest differences of `interpolator` from polynomials and rational fits to nearby rows.
    """
    row_count = len(table)
    if row_count == 2:
        return np.ptp(table[:, 1:], axis=0) / 2
    low, high = np.log(table[index : index + 2, 0])
    samples = np.linspace(low, high, INTERVAL_SAMPLE_COUNT + 2)[1:-1]
    interpolated = interpolator(samples)
    window_size = min(POLYNOMIAL_ROW_COUNT, row_count - 1)
    error = np.zeros(2)
    for start in range(max(index + 2 - window_size, 0), min(index, row_count - window_size) + 1):
        window = table[start : start + window_size]
        difference = abs(_evaluate_polynomial(window, samples) - interpolated).max(axis=0)
        # Unequal steps amplify the noise of the rows in a polynomial, so their range limits its error.
        error = np.maximum(error, np.minimum(difference, np.ptp(window[:, 1:], axis=0)))
    if error.max() <= MIN_FIT_ERROR * abs(interpolated).max():
        return error
    for degree in RATIONAL_DEGREES:
        if row_count > degree:
            window_size = degree + 3
            start = max(min(index - (degree + 1) // 2, row_count - window_size), 0)
            window = table[start : start + window_size]
            error = np.maximum(error, _estimate_rational_error(window, degree, np.exp(samples), interpolator))
    return error


def _evaluate_polynomial(window: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Return the Lagrange polynomial in log f through the rows `window`, at the logarithms `samples`."""
    nodes = np.log(window[:, 0])
    is_diagonal = np.eye(len(nodes), dtype=bool)
    factors = (samples[:, None, None] - nodes) / np.where(is_diagonal, 1, nodes[:, None] - nodes)
    return np.where(is_diagonal, 1, factors).prod(axis=2) @ window[:, 1:]


def _estimate_rational_error(
    window: np.ndarray, degree: int, frequency: np.ndarray, interpolator: Interpolator
) -> np.ndarray:
    """Return the largest differences of the real and loss parts of `interpolator` from a rational fit.

    The fit to the rows `window` is a ratio of real polynomials of `degree` in jf, as a sum of Debye and
    Lorentz laws is. It is compared at `frequency`, in Hz, and at its peaks there. A poor fit gives zeros.
    """
    unit = np.sqrt(frequency[0] * frequency[-1])
    s, values = 1j * window[:, 0] / unit, window[:, 1:] @ [1, -1j]
    if (values == values[0]).all():
        return np.zeros(2)
    powers = np.vander(s, degree + 1) / (1 + abs(s[:, None]) ** degree)
    matrix, right_side = np.c_[powers, -values[:, None] * powers[:, :-1]], values * powers[:, -1]
    norms = np.linalg.norm(matrix, axis=0)
    scaled = np.r_[matrix.real, matrix.imag] / norms
    solution = np.linalg.lstsq(scaled, np.r_[right_side.real, right_side.imag], 1e-10)[0] / norms
    numerator, denominator = np.split(np.r_[solution, 1], 2)

    def evaluate_fit(points: np.ndarray) -> np.ndarray:
        return np.polyval(numerator, points) / (np.polyval(denominator, points) + np.finfo(float).eps)

    line = np.vander(np.log(s.imag), 2)
    line_residual = np.linalg.norm(line @ np.linalg.lstsq(line, values)[0] - values)
    if np.linalg.norm(evaluate_fit(s) - values) >= MAX_FIT_RESIDUAL_RATIO * line_residual:
        return np.zeros(2)
    poles = np.roots(denominator)
    peaks = unit * poles.imag[poles.real < 0]  # Other poles are not causal, and only fit the noise.
    frequency = np.r_[frequency, np.clip(peaks, frequency[0], frequency[-1])]
    fitted = evaluate_fit(1j * frequency / unit)
    difference = np.column_stack([fitted.real, -fitted.imag]) - interpolator(np.log(frequency))
    return np.minimum(abs(difference).max(axis=0), MAX_PEAK_RATIO * abs(values).max())
