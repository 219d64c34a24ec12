"""The errors at which the refinement of either boundary-element formulation stops."""

import numpy as np

from ...numerics.underflow import UNDERFLOW_THRESHOLD
from ...physics.problem import Problem
from ..protocol import ToleranceFunction

MAX_RELATIVE_ERROR = 1 / 30  # A larger error estimate is unreliable, whatever the tolerance.


def compute_allowed_errors(
    problem: Problem, values: np.ndarray, tolerance_function: ToleranceFunction
) -> np.ndarray:
    """Return the positive absolute errors that `values`, of shape (part, component), may have."""
    max_errors = MAX_RELATIVE_ERROR * problem.compute_error_scale(values)
    return np.maximum(np.minimum(tolerance_function(values), max_errors), UNDERFLOW_THRESHOLD)
