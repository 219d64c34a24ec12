"""Grids on the real axis that resolve nearby complex poles."""

import numpy as np

# The step divided by the distance to the nearest pole. The trapezoidal rule integrates a Lorentzian to 0.2%.
RELATIVE_STEP = 0.1
MIN_RELATIVE_WIDTH = 1e-13  # Relative to |pole|. Double precision does not resolve a narrower pole.


def build_pole_grid(poles: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return increasing points from `low` to `high` that include the real part of each pole in that range.

    The step is at most `RELATIVE_STEP` times the distance to the nearest pole, and times the point itself.
    """
    widths = np.maximum(abs(poles.imag), MIN_RELATIVE_WIDTH * abs(poles))
    centres = abs(poles.real)
    points = [low]
    while points[-1] < high:
        point = points[-1]
        distance = np.hypot(centres - point, widths).min(initial=point)
        points.append(min(point + RELATIVE_STEP * float(distance), high))
    return np.union1d(points, centres[(low < centres) & (centres < high)])
