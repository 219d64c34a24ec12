"""From modes that are products of two vectors to the fastest mode of the whole matrix, by Davidson's method.

The matrix is projected on the products of a few head-tail vectors and a few bunch vectors. Both sets grow by
corrections to the fastest projected mode. A wake acts only backward, so the left and right eigenvectors
differ widely. Each gets a correction, which makes the eigenvalue's error the product of theirs.

A vector of the whole space has the shape (head-tail mode, bunch).
"""

import numpy as np
from scipy import linalg

from .bunch_coupling import BunchCoupling, rank_growth
from .head_tail import ModeBasis
from .mode import Mode

MAX_PROJECTED_SIZE = 400
MAX_ITERATIONS = 16
COMPARED_ITERATION_COUNT = 3  # The spread of the eigenvalue over these is its error.
MIN_NEW_FRACTION = 1e-6  # A smaller part of a vector outside a space does not extend it.
MIN_CORRECTION_FRACTION = 0.05  # The same, for a correction.


def refine_modes(
    modes: list[Mode], moments: np.ndarray, coupling: BunchCoupling, target_error: float
) -> Mode:
    """`modes` share one basis. `moments` has the shape (moment, coupled-bunch mode)."""
    basis = modes[0].basis
    moments = moments[: basis.moment_count]
    product = np.outer(modes[0].vector, modes[0].amplitudes)
    residual_norm = np.linalg.norm(
        _apply_matrix(basis, moments, coupling, product) - modes[0].eigenvalue * product
    )
    if residual_norm < target_error:
        return modes[0]._replace(error=modes[0].error + (1 + 1j) * residual_norm)
    single_bunch = basis.build_matrix(moments.mean(axis=1) * coupling.intensities.mean())
    (sensitivities,) = basis.compute_sensitivities(modes[0].vector[None])
    left_amplitudes = coupling.find_fastest_mode(-(sensitivities @ moments).conj()).amplitudes
    bunch_space = _extend_space([], [*(mode.amplitudes for mode in modes), left_amplitudes], MIN_NEW_FRACTION)
    mode_space = _extend_space(
        [], [vector for mode in modes for vector in (mode.vector, mode.vector.conj())], MIN_NEW_FRACTION
    )
    if len(single_bunch) * len(left_amplitudes) <= MAX_PROJECTED_SIZE:
        mode_space, bunch_space = list(np.eye(len(single_bunch))), list(np.eye(len(left_amplitudes)))
    eigenvalues = []
    for _ in range(MAX_ITERATIONS):
        eigenvalue, left, right = _solve_projection(
            basis, moments, coupling, np.array(mode_space), np.array(bunch_space)
        )
        eigenvalues.append(eigenvalue)
        right_residual = _apply_matrix(basis, moments, coupling, right) - eigenvalue * right
        left_residual = _apply_matrix(basis, moments.conj(), coupling, left) - np.conj(eigenvalue) * left
        shifted = single_bunch - (eigenvalue - 1j * target_error) * np.eye(len(right))
        corrections = np.linalg.solve(shifted, right_residual), np.linalg.solve(shifted.conj(), left_residual)
        next_change = abs(np.vdot(left_residual, corrections[0]) / np.vdot(left, right))  # To second order.
        recent = np.array(eigenvalues[-COMPARED_ITERATION_COUNT:])
        error = np.ptp(recent.real) + 1j * np.ptp(recent.imag) + (1 + 1j) * next_change
        if np.linalg.norm(right_residual) < target_error / 100:
            error = 0j
            break
        if len(recent) == COMPARED_ITERATION_COUNT and error.imag < target_error:
            break
        for correction in corrections:
            mode_rows, bunch_rows = np.array(mode_space), np.array(bunch_space)
            outside = (
                correction - mode_rows.T @ (mode_rows.conj() @ correction @ bunch_rows.conj().T) @ bunch_rows
            )
            mode_space = _extend_space(mode_space, _find_missing_direction(mode_rows, outside.T), 0)
            bunch_space = _extend_space(bunch_space, _find_missing_direction(bunch_rows, outside), 0)
        if len(mode_space) * len(bunch_space) > MAX_PROJECTED_SIZE:
            # Restart from what the two eigenvectors need most.
            size = int(np.sqrt(MAX_PROJECTED_SIZE / 2))
            mode_space = list(np.linalg.svd(np.hstack([left, right]).T, full_matrices=False).Vh[:size])
            bunch_space = list(np.linalg.svd(np.vstack([left, right]), full_matrices=False).Vh[:size])
    vectors, _, amplitudes = np.linalg.svd(right, full_matrices=False)
    return Mode(eigenvalue, basis, vectors[:, 0], amplitudes[0], modes[0].error + error)


def _extend_space(
    space: list[np.ndarray], vectors: list[np.ndarray], min_fraction: float
) -> list[np.ndarray]:
    """Return the orthonormal `space` with the new part of each of the unit `vectors`."""
    for vector in vectors:
        for _ in range(2):
            vector = vector - sum(np.vdot(member, vector) * member for member in space)
        if (norm := np.linalg.norm(vector)) > min_fraction:
            space = [*space, vector / norm]
    return space


def _find_missing_direction(space: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Return the main direction of `rows` outside the rows of `space`, unless it is negligible."""
    _, weights, directions = np.linalg.svd(rows - rows @ space.conj().T @ space, full_matrices=False)
    return [directions[0]] if weights[0] > MIN_CORRECTION_FRACTION * np.linalg.norm(rows) else []


def _solve_projection(
    basis: ModeBasis,
    moments: np.ndarray,
    coupling: BunchCoupling,
    mode_space: np.ndarray,
    bunch_space: np.ndarray,
) -> tuple[complex, np.ndarray, np.ndarray]:
    """Return the fastest eigenvalue in the product of the spaces, with its left and right eigenvectors."""
    spectra, polynomials = coupling.transform(bunch_space), basis.build_polynomials(mode_space)
    of_bunches = np.array([(spectra.conj() * row) @ spectra.T for row in moments])
    of_modes = np.array([[np.convolve(row.conj(), column) for column in polynomials] for row in polynomials])
    size = len(mode_space) * len(bunch_space)
    interaction = np.tensordot(of_modes, of_bunches, 1).transpose(0, 2, 1, 3).reshape(size, size)
    unperturbed = np.kron(
        (mode_space.conj() * basis.unperturbed_tunes) @ mode_space.T, np.eye(len(bunch_space))
    )
    eigenvalues, left, right = linalg.eig(unperturbed + interaction, left=True, check_finite=False)
    fastest = rank_growth(eigenvalues - np.vecdot(right.T, (unperturbed @ right).T).real).argmax()
    left, right = (
        mode_space.T @ vectors[:, fastest].reshape(len(mode_space), -1) @ bunch_space
        for vectors in (left, right)
    )
    return eigenvalues[fastest], left, right


def _apply_matrix(
    basis: ModeBasis, moments: np.ndarray, coupling: BunchCoupling, vector: np.ndarray
) -> np.ndarray:
    spectra = coupling.transform(basis.build_polynomials(vector.T).T)
    products = [np.einsum("km,km->m", moments[k : k + len(spectra)], spectra) for k in range(len(spectra))]
    interaction = coupling.transform_back(np.array(products))[basis.orders]
    return basis.normalization[:, None] * interaction + basis.unperturbed_tunes[:, None] * vector
