"""The two-level solver, against separate direct solutions of the coarse and the full system."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import linalg

from impedance_xde.numerics.two_level import solve_two_level


def test_two_level_solver_gives_solution_and_change_of_functionals():
    rng = np.random.default_rng(0)
    matrix, right_hand_sides, functionals = (rng.normal(size=(12, n, 2)) @ [1, 1j] for n in (12, 2, 3))
    solution = linalg.solve(matrix, right_hand_sides)
    coarse_solution = linalg.solve(matrix[:8, :8], right_hand_sides[:8])
    row_scales, column_scales = 10 ** rng.uniform(-8, 8, (2, 12, 1))

    result = solve_two_level(
        row_scales * matrix * column_scales.T, row_scales * right_hand_sides, column_scales * functionals, 8
    )

    assert_allclose(column_scales * result.solution, solution, rtol=1e-9)
    expected_change = functionals.T @ solution - functionals[:8].T @ coarse_solution
    assert_allclose(result.adjoint.T @ result.residual, expected_change, rtol=1e-9)
