"""Guards against floating-point underflow, for fields that decay as exp(-κd)."""

import numpy as np

# Smaller magnitudes count as zero. This is 18 digits above the subnormal numbers, which are slow and inexact.
UNDERFLOW_THRESHOLD = 1e-290
SQUARE_UNDERFLOW_THRESHOLD = 1e-145  # The threshold for quantities that will be squared.
MAX_EXPONENT_ARGUMENT = -np.log(UNDERFLOW_THRESHOLD)  # exp(-x) counts as zero for a larger x.


def exp(x: np.ndarray) -> np.ndarray:
    """Return exp(`x`) for a real array, with results below the underflow threshold flushed to 0."""
    return np.exp(x, where=x > -MAX_EXPONENT_ARGUMENT, out=np.zeros_like(x))


def norm(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return √(Σ `weights` |`values`|²) over the first axis, scaled so that the squares do not underflow."""
    magnitudes = abs(values)
    scale = magnitudes.max(axis=0) + UNDERFLOW_THRESHOLD
    squares = (magnitudes / scale) ** 2
    return scale * np.sqrt(squares.sum(axis=0) if weights is None else weights @ squares)
