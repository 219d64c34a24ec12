"""The times at which a wake is requested, its smoothing, and the frequencies that it needs."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from .bunch import GAUSSIAN_CUTOFF as GAUSSIAN_CUTOFF
from .bunch import POWER_SPECTRUM_CUTOFF as POWER_SPECTRUM_CUTOFF
from .bunch import Bunch, BunchProfile

SAMPLES_PER_DECADE = 80  # A spline through this grid follows a resonance of Q = 1 to 1e-5.
# The band, in ωt. Truncating it there changes a thick wall's wake by less than 1e-6.
MIN_PHASE, MAX_PHASE = 1e-6, 1e4


class WakeKind(StrEnum):
    WAKE = "wake"  # Of a point charge, at the requested times.
    POTENTIAL = "potential"  # Of a bunch, at the requested times.
    BUNCH = "bunch"  # The potential along the bunch.
    FACTOR = "factor"  # The mean of the potential over the bunch: the loss or kick factor.


@dataclass(frozen=True, eq=False)
class Timing:
    times: np.ndarray  # In seconds behind the source.
    smoothing: float = 0.0  # The rms duration, in seconds, of a Gaussian G that is convolved with the wake.
    # Whether the filter is 1 - (1 - G)³ instead of G. That leaves the potential of a long bunch unchanged.
    has_flat_passband: bool = False
    is_error_relative_to_peak: bool = False  # Otherwise it is relative to the envelope at each time.
    profile: BunchProfile | None = None  # It replaces G by a sum of shifted copies of G.
    is_factor: bool = False  # Whether the filter is a power spectrum, and so real.

    @classmethod
    def from_bunch(cls, times: np.ndarray, bunch: Bunch, is_error_relative_to_peak: bool = False) -> Timing:
        """Return the timing of the potential of `bunch` at `times`."""
        if isinstance(bunch, BunchProfile):
            return cls(times, bunch.smoothing, False, is_error_relative_to_peak, bunch)
        return cls(times, bunch.duration, False, is_error_relative_to_peak)

    @classmethod
    def from_bunch_factor(cls, bunch: Bunch) -> Timing:
        """Return the timing of the potential's mean over `bunch`, which is one more convolution with it."""
        if isinstance(bunch, BunchProfile):
            profile = bunch.autocorrelation
            return cls(np.zeros(1), profile.smoothing, profile=profile, is_factor=True)
        return cls(np.zeros(1), np.sqrt(2) * bunch.duration, is_factor=True)

    @classmethod
    def from_cutoff(cls, cutoff: float) -> Timing:
        """Return a timing that needs the frequencies up to `cutoff`, in Hz."""
        return cls(np.zeros(1), GAUSSIAN_CUTOFF / (2 * np.pi * cutoff))

    @property
    def extent(self) -> float:
        """The largest shift of G, in seconds."""
        return self.profile.extent if self.profile else 0.0

    @property
    def delays(self) -> np.ndarray:
        """The least distance of each time from a copy of G, in seconds."""
        return np.maximum(abs(self.times) - self.extent, 0)

    @property
    def gaussians(self) -> list[tuple[float, float]]:
        """The weight and the rms duration of each Gaussian in the filter."""
        weights = (3, -3, 1) if self.has_flat_passband else (1,)
        return [(weight, self.smoothing * np.sqrt(power)) for power, weight in enumerate(weights, 1)]

    @property
    def cutoff(self) -> float:
        """The frequency, in Hz, above which the filter is zero to rounding."""
        return GAUSSIAN_CUTOFF / (2 * np.pi * self.smoothing) if self.smoothing else np.inf

    def evaluate_filter(self, frequency: np.ndarray) -> np.ndarray:
        """Return the modulus of the filter's transform at `frequency`, in Hz."""
        if self.profile:
            return np.sqrt(self.profile.compute_power_spectrum(frequency))
        omega = 2 * np.pi * frequency
        return np.sum(
            [weight * np.exp(-((omega * sigma) ** 2) / 2) for weight, sigma in self.gaussians], axis=0
        )

    def compute_band(self, decay_frequency: float) -> tuple[float, float]:
        """Return the band, in Hz, that `times` need of a smooth impedance ending at `decay_frequency`."""
        earliest = float(abs(self.times).min())
        latest = max(
            float(abs(self.times).max()), self.smoothing, self.extent, 10 / (2 * np.pi * decay_frequency)
        )
        high = self.cutoff if self.smoothing or not earliest else MAX_PHASE / (2 * np.pi * earliest)
        return MIN_PHASE / (2 * np.pi * latest), min(high, decay_frequency)


def build_frequency_grid(low: float, high: float, per_decade: int = SAMPLES_PER_DECADE) -> np.ndarray:
    """Return a logarithmic grid that covers `low` to `high`. Grids of different bands share their points."""
    first = np.floor(per_decade * np.log10(low))
    last = np.ceil(per_decade * np.log10(high))
    return 10 ** (np.arange(first, last + 1) / per_decade)
