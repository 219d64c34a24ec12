"""Ridge-regularised linear least squares, by normal equations or by QR factorisation.

`matrix` has shape (row, column) and `targets` has shape (row, right-hand side). If `targets` has fewer rows
than `matrix`, the remaining targets are zero.
"""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

# Ridge parameters are relative to the norm of each column. They limit cancellation between nearly dependent
# columns. Those of the normal equations are tried in order, until the Cholesky factorisation succeeds.
QR_RIDGE = 1e-10
NORMAL_EQUATION_RIDGES = (1e-7, 1e-6, 1e-4)
QR_BLOCK_SIZE = 16  # In columns. This size is the fastest for a few hundred columns.


def solve_normal_equations(matrix: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the x that minimises ‖`matrix` x - `targets`‖, with shape (column, right-hand side).

    This is several times faster than `LeastSquares`, but the relative residual does not fall below about
    1e-7. If the Cholesky factorisation fails for every ridge parameter, the result is the QR solution.
    """
    (compute_gram,) = get_blas_funcs(["herk" if np.iscomplexobj(matrix) else "syrk"], (matrix,))
    (solve_cholesky,) = get_lapack_funcs(["posv"], (matrix,))
    gram = compute_gram(1.0, matrix, trans=2)
    right_hand_sides = (targets.T.conj() @ matrix[: len(targets)]).T.conj()
    diagonal = gram.diagonal().real.copy()
    for ridge in NORMAL_EQUATION_RIDGES:
        np.fill_diagonal(gram, diagonal * (1 + ridge**2) + (diagonal == 0))
        _, solution, status = solve_cholesky(gram, right_hand_sides)
        if status == 0:
            return solution
    return LeastSquares(matrix, targets).solution


class LeastSquares:
    """The minimum of ‖`matrix` x - `targets`‖ by Householder QR, with the terms of variable projection.

    `solution` is x, with shape (column, right-hand side). `residual` is `matrix` x - `targets`, in an
    orthonormal basis of the complement of the regularised matrix's range.
    """

    def __init__(self, matrix: np.ndarray, targets: np.ndarray) -> None:
        row_count, column_count = matrix.shape
        self._column_count = column_count
        augmented = np.zeros((row_count + column_count, column_count), matrix.dtype, order="F")
        augmented[:row_count] = matrix
        norms = np.sqrt(np.vecdot(matrix.T, matrix.T).real)
        median_norm = np.sort(norms)[column_count // 2]
        np.fill_diagonal(augmented[row_count:], QR_RIDGE * np.maximum(norms, median_norm / 10))
        factorise, self._apply_reflectors, solve_triangular = get_lapack_funcs(
            ("geqrt", "gemqrt", "trtrs"), (augmented,)
        )
        self._reflectors, self._block_factors, _ = factorise(
            min(QR_BLOCK_SIZE, column_count), augmented, overwrite_a=True
        )
        rotated_targets = self._apply_q_adjoint(targets)
        self.solution, _ = solve_triangular(self._reflectors[:column_count], rotated_targets[:column_count])
        self.residual = -rotated_targets[column_count:]

    def _apply_q_adjoint(self, columns: np.ndarray) -> np.ndarray:
        """Return Qᴴ times `columns`, which are padded with zeros to the rows of the augmented matrix."""
        padded = np.zeros((len(self._reflectors), columns.shape[1]), self._reflectors.dtype, order="F")
        padded[: len(columns)] = columns
        transpose = "C" if np.iscomplexobj(padded) else "T"
        product, _ = self._apply_reflectors(
            self._reflectors, self._block_factors, padded, trans=transpose, overwrite_c=True
        )
        return product

    def project_columns(self, columns: np.ndarray) -> np.ndarray:
        """Return the part of `columns` that is orthogonal to the range, in the basis of `residual`."""
        return self._apply_q_adjoint(columns)[self._column_count :]
