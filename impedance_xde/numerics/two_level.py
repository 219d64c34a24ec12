"""Linear systems in a hierarchical basis, with an error estimate for linear functionals of the solution.

The unknowns are ordered with the coarse ones first. The remaining, fine unknowns are those of highest degree.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .underflow import UNDERFLOW_THRESHOLD


class TwoLevelSolution(NamedTuple):
    """A solution, and `adjoint.T @ residual`: the change of each functional due to the fine unknowns."""

    solution: np.ndarray  # Shape (unknown, right-hand side).
    residual: np.ndarray  # Shape (fine unknown, right-hand side): the scaled residual of the coarse solution.
    adjoint: np.ndarray  # Shape (fine unknown, functional).


def solve_two_level(
    matrix: np.ndarray, right_hand_sides: np.ndarray, functionals: np.ndarray, coarse_count: int
) -> TwoLevelSolution:
    """Solve `matrix` x = `right_hand_sides`, with and without the unknowns after the first `coarse_count`.

    Block elimination gives both solutions for the cost of one. `functionals` has shape (unknown, functional).
    The error estimate is the dual-weighted residual of Becker and Rannacher (Acta Numerica 10, 1, 2001).
    `matrix` is equilibrated in place.
    """
    magnitudes = abs(matrix)
    row_scales = 1 / (magnitudes.max(axis=1, keepdims=True) + UNDERFLOW_THRESHOLD)
    magnitudes *= row_scales
    column_scales = 1 / (magnitudes.max(axis=0) + UNDERFLOW_THRESHOLD)
    matrix *= np.multiply(row_scales, column_scales, out=magnitudes)
    right_hand_sides = right_hand_sides * row_scales
    functionals = functionals * column_scales[:, None]

    coarse, fine = slice(coarse_count), slice(coarse_count, None)
    coarse_factors = linalg.lu_factor(matrix[coarse, coarse], check_finite=False)
    eliminated = linalg.lu_solve(
        coarse_factors, np.hstack([matrix[coarse, fine], right_hand_sides[coarse]]), check_finite=False
    )
    coupling, coarse_solution = np.hsplit(eliminated, [len(matrix) - coarse_count])
    residual = right_hand_sides[fine] - matrix[fine, coarse] @ coarse_solution
    schur_factors = linalg.lu_factor(matrix[fine, fine] - matrix[fine, coarse] @ coupling, check_finite=False)
    fine_solution = linalg.lu_solve(schur_factors, residual, check_finite=False)
    adjoint = linalg.lu_solve(
        schur_factors, functionals[fine] - coupling.T @ functionals[coarse], trans=1, check_finite=False
    )
    solution = np.vstack([coarse_solution - coupling @ fine_solution, fine_solution])
    return TwoLevelSolution(solution * column_scales[:, None], residual, adjoint)
