"""The optics inside elements, from those at their boundaries.

An element's transfer matrix has M12 = sqrt(β_entry β_exit) sin Δψ. Edge focusing does not change M12, so it
determines the uniform focusing strength K of the body, and K determines β between the two ends.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import InputError
from ...machine.optics import Optics

MIN_THICK_LENGTH = 1e-3  # In metres. In a shorter element, rounding errors dominate K.
MIN_PHASE_ADVANCE = 1e-12  # In radians.
SAMPLE_FRACTIONS = np.linspace(0, 1, 9)  # Of the length of each thick element.
MIN_FOCUSING = -400.0  # The lower bound of K L² in the bisection.
BISECTION_COUNT = 60


@dataclass(frozen=True)
class BoundaryOptics:
    """Optics at the start of a cell and at the exit of each element, with shape (plane, boundary)."""

    names: list[str]  # One for each element.
    s: np.ndarray
    beta: np.ndarray
    alpha: np.ndarray
    phase: np.ndarray  # In radians, with all its multiples of 2π.
    dispersion: np.ndarray  # Per δ.
    dispersion_slope: np.ndarray

    def __post_init__(self) -> None:
        arrays = (self.s, self.beta, self.alpha, self.phase, self.dispersion, self.dispersion_slope)
        if not all(np.isfinite(array).all() for array in arrays) or self.beta.min() <= 0:
            raise InputError("the optics are unstable or invalid: all must be finite, and β positive")
        if (negative := np.flatnonzero(np.diff(self.s) < 0)).size:
            raise InputError(f"{self.names[negative[0]]} has a negative length")
        if self.s[-1] <= 0:
            raise InputError("the total length is 0")

    @property
    def tunes(self) -> tuple[float, float]:
        tune_x, tune_y = (self.phase[:, -1] - self.phase[:, 0]) / (2 * np.pi)
        return float(tune_x), float(tune_y)

    def build_optics(self) -> Optics:
        """Return the optics at the boundaries, and at `SAMPLE_FRACTIONS` of each thick element."""
        indices, t = self._thick_indices, SAMPLE_FRACTIONS
        positions = np.outer(self.s[indices], 1 - t) + np.outer(self.s[indices + 1], t)
        order = np.argsort(np.r_[np.arange(len(self.s)), np.repeat(indices, len(t))], kind="stable")

        def merge_samples(boundary_values: np.ndarray, samples: np.ndarray) -> np.ndarray:
            flat_samples = samples.reshape(*boundary_values.shape[:-1], -1)
            return np.concatenate([boundary_values, flat_samples], axis=-1)[..., order]

        beta, alpha = self._sample_beta_and_alpha()
        return Optics(
            float(self.s[-1]),
            merge_samples(self.s, positions),
            merge_samples(self.beta, beta),
            merge_samples(self.alpha, alpha),
            merge_samples(self.dispersion, self._sample_dispersion()),
        )

    def compute_bending_angle(self) -> float:
        """Return the horizontal bending angle of all thick elements, in radians."""
        return float(np.sum(self._curvatures[0] * self._lengths))

    @cached_property
    def _thick_indices(self) -> np.ndarray:
        """The elements with a length, except those whose map is the identity, which keep β constant."""
        has_phase_advance = (abs(np.diff(self.phase)) > MIN_PHASE_ADVANCE).any(axis=0)
        return np.flatnonzero((np.diff(self.s) >= MIN_THICK_LENGTH) & has_phase_advance)

    def _get_ends(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `values` at the entries and the exits of thick elements, with a last axis of size 1."""
        return values[..., self._thick_indices, None], values[..., self._thick_indices + 1, None]

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.diff(self.s)[self._thick_indices, None]

    @cached_property
    def _phase_advances(self) -> np.ndarray:
        return np.diff(self.phase)[:, self._thick_indices, None]

    @cached_property
    def _focusing(self) -> np.ndarray:
        """K L² of each thick element: the solution of sin(√K L)/(√K L) = M12/L."""
        is_valid = ((self._phase_advances > 0) & (self._phase_advances < np.pi)).all(axis=(0, 2))
        if not is_valid.all():
            name = self.names[self._thick_indices[is_valid.argmin()]]
            raise InputError(
                f"the phase advance of {name} is not between 0 and π, so its β is undetermined; divide it"
            )
        entry_beta, exit_beta = self._get_ends(self.beta)
        ratio = np.sqrt(entry_beta * exit_beta) * np.sin(self._phase_advances) / self._lengths
        lower, upper = np.full_like(ratio, MIN_FOCUSING), np.full_like(ratio, np.pi**2)
        for _ in range(BISECTION_COUNT):
            middle = (lower + upper) / 2
            is_too_weak = _compute_sine(middle, 1.0) > ratio
            lower, upper = np.where(is_too_weak, middle, lower), np.where(is_too_weak, upper, middle)
        return lower

    @cached_property
    def _curvatures(self) -> np.ndarray:
        """The orbit's curvature h in each thick element, from its M16 = h (1 - cos(√K L))/K."""
        entry_beta, exit_beta = self._get_ends(self.beta)
        entry_dispersion, exit_dispersion = self._get_ends(self.dispersion)
        entry_alpha, entry_slope = self._get_ends(self.alpha)[0], self._get_ends(self.dispersion_slope)[0]
        cosine, sine = np.cos(self._phase_advances), np.sin(self._phase_advances)
        m11 = np.sqrt(exit_beta / entry_beta) * (cosine + entry_alpha * sine)
        m16 = exit_dispersion - m11 * entry_dispersion - np.sqrt(entry_beta * exit_beta) * sine * entry_slope
        return m16 / (2 * (self._lengths * _compute_sine(self._focusing, 0.5)) ** 2)

    def _sample_beta_and_alpha(self) -> tuple[np.ndarray, np.ndarray]:
        """Return β and α as (plane, element, fraction), from the trajectory √β exp(jψ) between the ends."""
        focusing, t = self._focusing, SAMPLE_FRACTIONS
        entry_beta, exit_beta = self._get_ends(self.beta)
        entry_value = np.sqrt(entry_beta) / _compute_sine(focusing, 1.0)
        exit_value = np.sqrt(exit_beta) * np.exp(1j * self._phase_advances) / _compute_sine(focusing, 1.0)
        trajectory = entry_value * _compute_sine(focusing, 1 - t) + exit_value * _compute_sine(focusing, t)
        slope = exit_value * _compute_cosine(focusing, t) - entry_value * _compute_cosine(focusing, 1 - t)
        return abs(trajectory) ** 2, -(trajectory.conj() * slope).real / self._lengths

    def _sample_dispersion(self) -> np.ndarray:
        """Return the solution of D'' + K D = h between the ends, as (plane, element, fraction)."""
        focusing, t = self._focusing, SAMPLE_FRACTIONS
        entry_value, exit_value = self._get_ends(self.dispersion)
        homogeneous = entry_value * _compute_sine(focusing, 1 - t) + exit_value * _compute_sine(focusing, t)
        shape = _compute_sine(focusing, t / 2) * _compute_sine(focusing, (1 - t) / 2)
        particular = -2 * self._curvatures * self._lengths**2 * shape / _compute_cosine(focusing, 0.5)
        return homogeneous / _compute_sine(focusing, 1.0) + particular


def _compute_sine(focusing: np.ndarray, t: np.ndarray | float) -> np.ndarray:
    """Return sin(t √focusing)/√focusing, for either sign of `focusing`."""
    return t * np.sinc(t * np.sqrt(focusing + 0j) / np.pi).real


def _compute_cosine(focusing: np.ndarray, t: np.ndarray | float) -> np.ndarray:
    """Return cos(t √focusing), for either sign of `focusing`."""
    return np.cos(t * np.sqrt(focusing + 0j)).real
