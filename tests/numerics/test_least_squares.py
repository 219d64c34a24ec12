"""Least-squares solutions, against SciPy's singular value decomposition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from impedance_xde.numerics.least_squares import LeastSquares, solve_normal_equations


def solve_by_qr(matrix, targets):
    return LeastSquares(matrix, targets).solution


def build_random_matrix(shape, dtype, seed):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return real + 1j * imaginary if dtype is complex else real


@pytest.mark.parametrize("solve", [solve_normal_equations, solve_by_qr])
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("target_row_count", [60, 45])
def test_solution_matches_scipy_with_zero_padded_targets(solve, dtype, target_row_count):
    matrix = build_random_matrix((60, 20), dtype, 0)
    targets = build_random_matrix((target_row_count, 3), dtype, 1)
    expected, *_ = linalg.lstsq(matrix, np.pad(targets, ((0, 60 - target_row_count), (0, 0))))
    assert_allclose(solve(matrix, targets), expected, atol=1e-12)


@pytest.mark.parametrize("solve", [solve_normal_equations, solve_by_qr])
def test_zero_and_duplicate_columns_give_bounded_solution(solve):
    column = build_random_matrix((30, 1), float, 0)
    matrix = np.hstack([column, column, 0 * column])
    solution = solve(matrix, 2 * column)
    assert_allclose(matrix @ solution, 2 * column, rtol=1e-7)
    assert abs(solution).max() < 2.001


def test_normal_equations_fall_back_to_qr_when_gram_matrix_underflows():
    # The square of the second column is subnormal, so the rounded Gram matrix is not positive definite.
    matrix = np.array([[2, 2.6e-162], [0, 0], [0, 0]])
    targets = np.array([[6.0], [0], [0]])
    assert_allclose(matrix @ solve_normal_equations(matrix, targets), targets, atol=1e-12)


@pytest.mark.parametrize("dtype", [float, complex])
def test_projection_and_residual_preserve_inner_products(dtype):
    matrix, targets, columns = (build_random_matrix((40, n), dtype, n) for n in (8, 2, 3))
    system = LeastSquares(matrix, targets)
    projector = np.eye(40) - matrix @ linalg.pinv(matrix)
    expected = np.hstack([projector @ columns, -projector @ targets])
    actual = np.hstack([system.project_columns(columns), system.residual])
    assert_allclose(actual.conj().T @ actual, expected.conj().T @ expected, atol=1e-11)
