"""The longitudinal distribution of a bunch: a Gaussian, or any profile as a sum of narrow Gaussians."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..numerics.fourier import build_spline

GAUSSIAN_CUTOFF = 9.0  # In ωσ. A Gaussian spectrum is below rounding there.
POWER_SPECTRUM_CUTOFF = 3.5  # In ωσ. The square of a Gaussian spectrum is 5e-6 there.
SLICES_PER_SIGMA = 10
FFT_OVERSAMPLING = 32  # A spline through the transform of the padded weights is then accurate to 1e-6.
REPORTED_RANGE = (-4.0, 6.0)  # In σ. The potential along a bunch is reported at least there.
GAUSSIAN_TIME_COUNT, PROFILE_TIME_COUNT = 101, 501
TAIL_FRACTION = 1e-4  # Of the charge. So much may lie beyond each end of the reported times.
# An error that falls as the square root of the smoothing is 2.4 times its change when that is doubled.
SMOOTHING_SAFETY = 2.5
HISTOGRAM_SAFETY = 1.5
NOISE_SAFETY = 3.0  # Standard deviations.

type Bunch = GaussianBunch | BunchProfile


@dataclass(frozen=True)
class GaussianBunch:
    """It has the members of `BunchProfile` that rows, exports and plots use."""

    duration: float  # Rms, in seconds.

    @property
    def band_duration(self) -> float:
        return self.duration

    @property
    def slice_duration(self) -> float:
        return self.duration / SLICES_PER_SIGMA

    @property
    def power_cutoff(self) -> float:
        return float(GAUSSIAN_CUTOFF / (2 * np.pi * np.sqrt(2) * self.duration))

    @property
    def reported_times(self) -> np.ndarray:
        return self.duration * np.linspace(*REPORTED_RANGE, GAUSSIAN_TIME_COUNT)

    def compute_power_spectrum(self, frequency: np.ndarray) -> np.ndarray:
        return np.exp(-((2 * np.pi * frequency * self.duration) ** 2))

    def compute_density(self, times: np.ndarray) -> np.ndarray:
        return np.exp(-((times / self.duration) ** 2) / 2) / (np.sqrt(2 * np.pi) * self.duration)


@dataclass(frozen=True, eq=False)
class BunchProfile:
    """Gaussians at equal steps. Times are in seconds behind the centroid, and frequencies in Hz.

    Column 0 of `weights` is the profile. The others are variants whose wakes estimate its error: with twice
    the smoothing; and for measured rows, with the rows read as a histogram, and with samples of their noise.
    """

    start: float  # The time of the first Gaussian.
    step: float
    smoothing: float  # The rms duration of each Gaussian.
    weights: np.ndarray  # With the shape (Gaussian, variant). Each column adds up to 1.

    @property
    def times(self) -> np.ndarray:
        return self.start + self.step * np.arange(len(self.weights))

    @property
    def extent(self) -> float:
        """The largest distance of a Gaussian from the centroid."""
        return float(abs(self.times).max())

    @property
    def duration(self) -> float:
        """The rms duration."""
        return float(np.sqrt(self.weights[:, 0] @ self.times**2 + self.smoothing**2))

    @cached_property
    def max_frequency(self) -> float:
        """The frequency above which the power spectrum stays below 5e-6."""
        frequency, transforms = self._sample_transforms(self.weights[:, :1])
        is_significant = abs(transforms[:, 0]) ** 2 > np.exp(-(POWER_SPECTRUM_CUTOFF**2))
        return float(frequency[is_significant].max() + frequency[1] - frequency[0])

    @property
    def power_cutoff(self) -> float:
        """The frequency above which the power spectrum is zero to rounding."""
        return GaussianBunch(self.smoothing).power_cutoff

    @property
    def band_duration(self) -> float:
        """The rms duration of the Gaussian bunch that has the same `max_frequency`."""
        return POWER_SPECTRUM_CUTOFF / (2 * np.pi * self.max_frequency)

    @property
    def slice_duration(self) -> float:
        """The length of a tracking code's slices that resolves the profile."""
        resolving_duration = max(self.band_duration / SLICES_PER_SIGMA, self.step)
        return min(self.duration / SLICES_PER_SIGMA, resolving_duration)

    @property
    def reported_times(self) -> np.ndarray:
        """The times at which the potential along the bunch is reported."""
        cumulative = np.cumsum(self.weights[:, 0])
        head = self.times[cumulative > TAIL_FRACTION][0]
        tail = self.times[cumulative < 1 - TAIL_FRACTION][-1]
        first, last = self.duration * np.array(REPORTED_RANGE)
        return np.linspace(min(first, head), max(last, tail), PROFILE_TIME_COUNT)

    @cached_property
    def autocorrelation(self) -> BunchProfile:
        """The profile whose potential at time 0 is the mean of this profile's potential over the bunch."""
        weights = np.column_stack([np.correlate(column, column, "full") for column in self.weights.T])
        start = -self.step * (len(self.weights) - 1)
        return BunchProfile(start, self.step, np.sqrt(2) * self.smoothing, weights)

    def scale_time(self, factor: float) -> BunchProfile:
        return replace(
            self, start=self.start * factor, step=self.step * factor, smoothing=self.smoothing * factor
        )

    def compute_density(self, times: np.ndarray) -> np.ndarray:
        """Return the line density at `times`, in 1/s."""
        gaussians = GaussianBunch(self.smoothing).compute_density(times[:, None] - self.times)
        return gaussians @ self.weights[:, 0]

    def compute_transforms(self, frequency: np.ndarray) -> np.ndarray:
        """Return ∫ λ exp(-jωt) dt, with the shape (frequency, variant)."""
        return self._interpolate_all_transforms(frequency)

    def compute_power_spectrum(self, frequency: np.ndarray) -> np.ndarray:
        """Return the squared modulus of the profile's transform, which is 1 at 0 Hz."""
        return abs(self._interpolate_transform(frequency)[..., 0]) ** 2

    def estimate_error(self, deviations: np.ndarray) -> np.ndarray:
        """Return the error of a quantity. The last axis of `deviations` is its change in variants 1 on."""
        smoothing, histogram, noise = np.split(abs(deviations), [1, 2], axis=-1)
        noise_rms = np.sqrt((noise**2).sum(axis=-1) / max(noise.shape[-1], 1))
        return (
            SMOOTHING_SAFETY * smoothing.sum(axis=-1)
            + HISTOGRAM_SAFETY * histogram.sum(axis=-1)
            + NOISE_SAFETY * noise_rms
        )

    @cached_property
    def _interpolate_transform(self) -> Callable[[np.ndarray], np.ndarray]:
        return _TransformInterpolator(*self._sample_transforms(self.weights[:, :1]))

    @cached_property
    def _interpolate_all_transforms(self) -> Callable[[np.ndarray], np.ndarray]:
        return _TransformInterpolator(*self._sample_transforms(self.weights))

    def _sample_transforms(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return increasing frequencies of both signs, and the transform of each column of `weights`."""
        count = 2 ** int(np.ceil(np.log2(FFT_OVERSAMPLING * len(weights))))
        frequency = np.fft.fftshift(np.fft.fftfreq(count, self.step))
        omega = 2 * np.pi * frequency[:, None]
        first_gaussian = np.exp(-1j * omega * self.start - (omega * self.smoothing) ** 2 / 2)
        return frequency, first_gaussian * np.fft.fftshift(np.fft.fft(weights, count, axis=0), axes=0)


class _TransformInterpolator:
    """A spline through sampled transforms, which is 0 beyond the samples."""

    def __init__(self, frequency: np.ndarray, transforms: np.ndarray) -> None:
        self.limit = frequency[-1]
        self.spline = build_spline(frequency / self.limit, transforms)

    def __call__(self, frequency: np.ndarray) -> np.ndarray:
        x = np.asarray(frequency) / self.limit
        return self.spline(np.clip(x, -1, 1)) * (abs(x) <= 1)[..., None]
