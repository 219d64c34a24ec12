"""Resonances as poles, whose impedance and wake are closed forms however narrow they are."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy import special

from ..numerics.pole_grid import build_pole_grid
from .timing import Timing

CHUNK_SIZE = 1_000_000  # Points times poles.
ONSET_IN_SIGMAS = 8.0  # A smoothed resonance is zero earlier than this before the source.

_create_empty_array = partial(np.empty, 0)


@dataclass(frozen=True, eq=False)
class Resonances:
    """The wake Re Σ a exp(jpt) behind the source. Each field has one value for each resonance."""

    poles: np.ndarray = field(default_factory=_create_empty_array)  # p, in rad/s. Im p is the damping rate.
    amplitudes: np.ndarray = field(default_factory=_create_empty_array)  # a, in V/C or V/C/m.
    pole_errors: np.ndarray = field(default_factory=_create_empty_array)
    amplitude_errors: np.ndarray = field(default_factory=_create_empty_array)

    def __add__(self, other: Resonances) -> Resonances:
        return Resonances(*(np.r_[values, vars(other)[name]] for name, values in vars(self).items()))

    def __mul__(self, factor: float) -> Resonances:
        return replace(
            self, amplitudes=self.amplitudes * factor, amplitude_errors=self.amplitude_errors * abs(factor)
        )

    def compute_transform(self, frequency: np.ndarray) -> np.ndarray:
        """Return ∫ W exp(-jωt) dt at each `frequency`, in Hz."""

        def compute_terms(omega: np.ndarray) -> np.ndarray:
            mirrored = self.amplitudes.conj() / (omega + self.poles.conj())
            return (self.amplitudes / (omega - self.poles) + mirrored) / 2j

        return self._sum_over_poles(compute_terms, 2 * np.pi * frequency)

    def compute_transform_error(self, frequency: np.ndarray) -> np.ndarray:
        def compute_terms(omega: np.ndarray) -> np.ndarray:
            distance = abs(omega - self.poles)
            return (self.amplitude_errors + abs(self.amplitudes) * self.pole_errors / distance) / distance

        return self._sum_over_poles(compute_terms, 2 * np.pi * frequency)

    def compute_signal(self, timing: Timing) -> np.ndarray:
        """Return the complex signal at each time of `timing`. Its real part is the wake."""
        assert not timing.profile

        def compute_terms(t: np.ndarray) -> np.ndarray:
            return self.amplitudes * sum(
                weight * _convolve_with_gaussian(self.poles, t, sigma) for weight, sigma in timing.gaussians
            )

        return self._sum_over_poles(compute_terms, timing.times)

    def compute_smoothed_terms(self, times: np.ndarray, smoothing: float) -> np.ndarray:
        """Return the signals of a Gaussian of rms `smoothing` in seconds, with the shape (time, pole)."""
        return self.amplitudes * _convolve_with_gaussian(self.poles, times[:, None], smoothing)

    def compute_signal_error(self, timing: Timing) -> np.ndarray:
        modulus = abs(self.amplitudes)

        def compute_terms(t: np.ndarray) -> np.ndarray:
            errors = self.amplitude_errors + modulus * self.pole_errors * (
                abs(t) + timing.smoothing + timing.extent
            )
            return np.minimum(errors, 2 * modulus) * self._compute_decay(timing, t)

        return self._sum_over_poles(compute_terms, timing.times)

    def compute_signal_bound(self, timing: Timing, min_frequency: float) -> np.ndarray:
        """Return the sum of the decayed amplitudes at each time, of the poles above `min_frequency` in Hz."""
        amplitudes = abs(self.amplitudes) * (self.poles.real > 2 * np.pi * min_frequency)
        return self._sum_over_poles(lambda t: amplitudes * self._compute_decay(timing, t), timing.times)

    def build_resolving_grid(self, low: float, high: float) -> np.ndarray:
        """Return frequencies from `low` to `high`, in Hz, that resolve every pole.

        Without poles it is empty.
        """
        return build_pole_grid(self.poles / (2 * np.pi), low, high) if len(self.poles) else np.empty(0)

    def add_truncation_error(self, frequency: float) -> Resonances:
        """Add an error for the unknown poles above `frequency`, in Hz.

        Amplitudes fall as 1/n², so the sum of all higher poles equals that of the last octave.
        """
        is_in_last_octave = self.poles.real > np.pi * frequency
        return replace(
            self, amplitude_errors=self.amplitude_errors + 2 * abs(self.amplitudes) * is_in_last_octave
        )

    def _compute_decay(self, timing: Timing, t: np.ndarray) -> np.ndarray:
        has_begun = t >= -ONSET_IN_SIGMAS * timing.smoothing - timing.extent
        damping = np.exp(-self.poles.imag * np.maximum(t - timing.extent, 0))
        return has_begun * damping * timing.evaluate_filter(self.poles.real / (2 * np.pi))

    def _sum_over_poles(
        self, compute_terms: Callable[[np.ndarray], np.ndarray], points: np.ndarray
    ) -> np.ndarray:
        chunks = np.array_split(points, len(points) * len(self.poles) // CHUNK_SIZE + 1)
        return np.concatenate([compute_terms(chunk[:, None]).sum(axis=1) for chunk in chunks])


def _convolve_with_gaussian(poles: np.ndarray, t: np.ndarray, sigma: float) -> np.ndarray:
    """Return exp(jpt) from t = 0 on, smoothed with rms `sigma`. It is a Faddeeva function (DLMF 7.2.3)."""
    if not sigma:
        return np.heaviside(t, 0.5) * np.exp(1j * poles * np.maximum(t, 0))
    z = (poles * sigma - 1j * t / sigma) / np.sqrt(2)
    is_behind = z.imag < 0  # w(z) would overflow there, and equals 2 exp(-z²) - w(-z).
    sign = np.where(is_behind, -1, 1)
    oscillation = np.exp(np.where(is_behind, 1j * poles * t - (poles * sigma) ** 2 / 2, -np.inf))
    return oscillation + sign * np.exp(-((t / sigma) ** 2) / 2) * special.wofz(sign * z) / 2
