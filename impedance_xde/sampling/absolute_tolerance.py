"""The absolute error that a solver's relative tolerance allows in each part and component."""

import numpy as np

from ..numerics.underflow import MAX_EXPONENT_ARGUMENT, UNDERFLOW_THRESHOLD
from ..physics.beams import Point
from ..solvers.protocol import Solver, TrainableSolver

DECAY_ONSET_KAPPA = 2.0  # Above this κ the influence of the wall decays as exp(-2κ).


def compute_absolute_tolerance(
    solver: Solver,
    kappa: np.ndarray | float,
    values: np.ndarray,
    direct: np.ndarray,
    relaxation_rate: float = 2.0,
) -> np.ndarray:
    """Return the allowed error of each of `values`, which has the shape (..., part, component).

    `direct` has the shape (..., component). Each part gets its fraction of the total's allowed error, but no
    more than the tolerance relative to itself. That limit grows as exp(`relaxation_rate` `kappa`) where the
    part decays.
    """
    problem = solver.problem
    exponent = np.clip(
        relaxation_rate * (np.asarray(kappa) - DECAY_ONSET_KAPPA), 0, 0.9 * MAX_EXPONENT_ARGUMENT
    )
    relaxation = np.exp(exponent)[..., None, None]
    part_scale = problem.compute_error_scale(values) + UNDERFLOW_THRESHOLD
    total_scale = (
        problem.compute_error_scale(direct + values.sum(axis=-2))[..., None, :] + UNDERFLOW_THRESHOLD
    )
    scale = total_scale * (part_scale / part_scale.sum(axis=-2, keepdims=True))
    if isinstance(problem.source, Point):  # Its total has no direct part, and decays too.
        scale = scale * relaxation
    if not (isinstance(solver, TrainableSolver) and solver.controls_total_only):
        scale = np.minimum(scale, part_scale * relaxation)
    return solver.settings.tolerance * scale
