"""The coupling of the bunches of a pattern, by a wake that depends only on the distance between slots.

A kernel holds the complex tune shift of each mode μ of a full ring, with bunches of relative intensity 1. Its
inverse Fourier transform couples two slots. With N the intensities of the filled slots, the operator on the
bunches is √N G √N, which has the eigenvalues of G N.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

MAX_DENSE_BUNCH_COUNT = 100
KRYLOV_SIZES = (16, 24, 40, 64, 100, 160, 250)
KRYLOV_TOLERANCE = 1e-3  # Relative to the growth rate.
# Of modes whose growth differs by less than this fraction of their shift, the most shifted is selected.
TIE_BREAK = 1e-7


class BunchMode(NamedTuple):
    tune_shift: complex
    amplitudes: np.ndarray  # One for each bunch, with a norm of 1.
    error: float = 0.0  # Of the imaginary part.


def rank_growth(tune_shifts: np.ndarray) -> np.ndarray:
    """Return a score that is highest for the fastest growth."""
    return -np.imag(tune_shifts) + TIE_BREAK * abs(tune_shifts)


class BunchCoupling:
    def __init__(self, pattern: Sequence[float]) -> None:
        slots = np.flatnonzero(pattern)
        stride = np.gcd.reduce(np.r_[slots - slots[0], len(pattern)])  # Unused slots between those drop out.
        self.slots = (slots - slots[0]) // stride
        self.mode_count = len(pattern) // int(stride)
        self.intensities = np.array(pattern)[slots]
        self.is_uniform = len(slots) == self.mode_count and not np.ptp(self.intensities)
        self.filled_fraction = self.intensities.sum() / (self.intensities.max() * self.mode_count)

    def reduce_kernels(self, kernels: np.ndarray) -> np.ndarray:
        """Return the kernels of a ring of `mode_count` slots, from those of all slots along the last axis."""
        return kernels.reshape(*kernels.shape[:-1], -1, self.mode_count).mean(axis=-2)

    def transform(self, amplitudes: np.ndarray) -> np.ndarray:
        """Return the content of each mode μ in `amplitudes`, whose last axis is the bunch."""
        padded = np.zeros((*amplitudes.shape[:-1], self.mode_count), complex)
        padded[..., self.slots] = amplitudes * np.sqrt(self.intensities)
        return fft.fft(padded, norm="ortho")

    def transform_back(self, spectrum: np.ndarray) -> np.ndarray:
        """The adjoint of `transform`."""
        return fft.ifft(spectrum, norm="ortho")[..., self.slots] * np.sqrt(self.intensities)

    def sum_sources(self, kernel: np.ndarray) -> np.ndarray:
        """Return the tune shift at each bunch from all bunches, when those are displaced alike."""
        roots = np.sqrt(self.intensities)
        return self.transform_back(kernel * self.transform(roots)) / roots

    def find_fastest_mode(self, kernel: np.ndarray, detuning: np.ndarray | float = 0.0) -> BunchMode:
        """`kernel` has one value for each of `mode_count` modes. `detuning` adds to each bunch's tune."""
        mode = rank_growth(kernel).argmax()
        wave = np.exp(2j * np.pi * mode * self.slots / self.mode_count) / np.sqrt(len(self.slots))
        if self.is_uniform:
            return BunchMode(kernel[mode] * self.intensities[0] + np.mean(detuning), wave)
        if len(self.slots) > MAX_DENSE_BUNCH_COUNT:
            return self._run_arnoldi(kernel, detuning, wave)
        roots = np.sqrt(self.intensities)
        matrix = fft.ifft(kernel)[self.slots[:, None] - self.slots] * np.outer(roots, roots)
        shifts, vectors = np.linalg.eig(matrix + detuning * np.eye(len(roots)))
        fastest = rank_growth(shifts).argmax()
        return BunchMode(shifts[fastest], vectors[:, fastest])

    def _run_arnoldi(self, kernel: np.ndarray, detuning: np.ndarray | float, start: np.ndarray) -> BunchMode:
        """Enlarge the Krylov space until the fastest growth settles.

        The eigenvalues of a long train lie densely on a curve. Their largest imaginary part converges long
        before any eigenvector does, so a solver that tests residuals, such as ARPACK, would not end.
        """
        sizes = np.unique(np.minimum(KRYLOV_SIZES, len(start)))
        basis = np.empty((sizes[-1] + 1, len(start)), complex)
        hessenberg = np.zeros((sizes[-1] + 1, sizes[-1]), complex)
        start = start + np.random.default_rng(0).normal(size=len(start)) * 0.01 / np.sqrt(len(start))
        basis[0] = start / np.linalg.norm(start)
        rounding_error, previous = TIE_BREAK * abs(kernel).max() * self.intensities.max(), np.inf
        for size in range(1, sizes[-1] + 1):
            vector = (
                self.transform_back(kernel * self.transform(basis[size - 1])) + detuning * basis[size - 1]
            )
            for _ in range(2):  # A second orthogonalization removes the cancellation errors of the first.
                projections = (basis[:size] @ vector.conj()).conj()
                vector -= projections @ basis[:size]
                hessenberg[:size, size - 1] += projections
            hessenberg[size, size - 1] = remainder = np.linalg.norm(vector)
            is_complete = remainder <= rounding_error or size == len(start)
            if is_complete or size in sizes:
                shifts, vectors = np.linalg.eig(hessenberg[:size, :size])
                fastest = rank_growth(shifts).argmax()
                error = 0.0 if is_complete else abs(shifts[fastest].imag - previous)
                previous = shifts[fastest].imag
                if error <= KRYLOV_TOLERANCE * abs(previous) + rounding_error:
                    break
            basis[size] = vector / remainder
        return BunchMode(shifts[fastest], vectors[:, fastest] @ basis[:size], error)
