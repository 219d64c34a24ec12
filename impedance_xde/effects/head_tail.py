"""The head-tail modes of a Gaussian bunch in a linear bucket.

With x = 2π(f - f_ξ)σ/√2, the mode of azimuthal number l and radial number n has the spectrum

    I_ln(x) = x^(|l| + 2n) exp(-x²)/√(n!(n + |l|)!)

and its order is |l| + 2n. The tune shifts are the eigenvalues of l Q_s δ + j (factor) Σ Z I_ln I_l'n'. So
that matrix needs only the moments j (factor) Σ Z x^k exp(-2x²) of the impedance over the spectral lines.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..fill.lines import LineSet

MAX_ORDER = 40  # The spectra of higher orders extend beyond the band of the fill.
MAX_COUPLED_ORDER = 32  # With a synchrotron tune, all modes form one matrix, which then has 561 rows.


@dataclass(frozen=True, eq=False)
class ModeBasis:
    """Modes that couple with each other. Vectors have one entry for each."""

    azimuthal_numbers: np.ndarray
    orders: np.ndarray
    synchrotron_tune: float

    @cached_property
    def normalization(self) -> np.ndarray:
        n = (self.orders - abs(self.azimuthal_numbers)) // 2
        return (special.factorial(n) * special.factorial(self.orders - n)) ** -0.5

    @property
    def unperturbed_tunes(self) -> np.ndarray:
        return self.azimuthal_numbers * self.synchrotron_tune

    @property
    def moment_count(self) -> int:
        return 2 * self.orders.max() + 1

    def build_interaction(self, moments: np.ndarray) -> np.ndarray:
        """Return the impedance's part of the matrix. Further axes of `moments` follow its two."""
        weights = np.outer(self.normalization, self.normalization)
        return moments[self.orders[:, None] + self.orders] * weights.reshape(
            weights.shape + (1,) * (moments.ndim - 1)
        )

    def build_matrix(self, moments: np.ndarray) -> np.ndarray:
        return np.diag(self.unperturbed_tunes) + self.build_interaction(moments)

    def build_polynomials(self, vectors: np.ndarray) -> np.ndarray:
        """Return the coefficients in x of the spectrum of `vectors`, whose last axis is the mode."""
        return (vectors * self.normalization) @ (self.orders[:, None] == np.arange(self.orders.max() + 1))

    def evaluate_squared_spectrum(self, vector: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return the weight at `x` with which the impedance shifts the eigenvalue of `vector`."""
        polynomial = self.build_polynomials(vector / np.sqrt(vector @ vector))
        return np.polynomial.polynomial.polyval(x, polynomial) ** 2 * np.exp(-2 * x**2)

    def compute_sensitivities(self, vectors: np.ndarray) -> np.ndarray:
        """Return the derivative of each eigenvector's eigenvalue by each moment, as (vector, moment).

        The matrix is complex symmetric, so each left eigenvector is the transpose of the right one.
        """
        polynomials = self.build_polynomials(vectors / np.sqrt((vectors**2).sum(axis=1, keepdims=True)))
        return np.array([np.convolve(polynomial, polynomial) for polynomial in polynomials])

    def get_azimuthal_numbers(self, vectors: np.ndarray) -> np.ndarray:
        """Return the azimuthal number that holds most of each of `vectors`."""
        numbers = np.unique(self.azimuthal_numbers)
        return numbers[(abs(vectors) ** 2 @ (self.azimuthal_numbers[:, None] == numbers)).argmax(axis=-1)]


def build_bases(order: int, synchrotron_tune: float | None) -> list[ModeBasis]:
    """Return all modes up to `order`.

    Without a tune, each |l| is solved alone, which is the weak-beam limit.
    """
    modes = np.array(
        [(number, total) for total in range(order + 1) for number in range(-total, total + 1, 2)]
    )
    if synchrotron_tune:
        return [ModeBasis(*modes.T, synchrotron_tune)]  # type: ignore[call-arg]
    return [ModeBasis(*modes[modes[:, 0] == number].T, 0.0) for number in range(order + 1)]  # type: ignore[call-arg]


def scale_frequency(frequency: np.ndarray, bunch_duration: float) -> np.ndarray:
    """Return x for `frequency` in Hz, which is measured from the chromatic frequency."""
    return np.sqrt(2) * np.pi * bunch_duration * frequency


def compute_moments(lines: LineSet, plane: int, chromatic_frequencies: np.ndarray, order: int) -> np.ndarray:
    """Return the moments that `order` needs, as (chromatic frequency, moment, coupled-bunch mode)."""
    moments = np.zeros((len(chromatic_frequencies), 2 * order + 1, lines.slot_count), complex)
    for frequency, weight, parts in lines.generate_lines():
        weighted = weight * sum(samples.value for samples in parts.values())
        for rows, shift in zip(moments, chromatic_frequencies, strict=True):
            x = scale_frequency(frequency - shift, lines.fill.bunch_duration)
            terms = weighted * np.exp(-2 * x**2)
            for row in rows:
                row += terms.sum(axis=0)
                terms *= x
    return 1j * lines.fill.tune_shift_factors[plane] * lines.slot_count * moments
