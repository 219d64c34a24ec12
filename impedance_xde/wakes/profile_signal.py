"""What the transform of a spectrum needs for a `BunchProfile`, whose transform oscillates."""

from dataclasses import replace

import numpy as np

from ..impedance.bunch import BunchProfile
from ..impedance.resonances import ONSET_IN_SIGMAS, Resonances
from ..impedance.spectrum import Spectrum, get_transform_phases
from ..impedance.timing import Timing
from ..numerics.fourier import build_spline, integrate_fourier, list_coarse_indices

MAX_PHASE_STEP = 0.2  # In radians: the step of ω times the extent of the profile.
REFINED_BAND = 6.0  # In ω times the profile's smoothing. Its transform is below 1e-7 there.
MAX_CHUNK_SIZE = 100_000  # Frequencies times columns.


def refine_spectrum(spectrum: Spectrum, profile: BunchProfile) -> Spectrum:
    """Return `spectrum` with its intervals subdivided until they resolve the transform of `profile`."""
    omega = 2 * np.pi * spectrum.frequency
    counts = np.ceil(np.diff(omega) * profile.extent / MAX_PHASE_STEP)
    counts[omega[:-1] * profile.smoothing > REFINED_BAND] = 1
    indices = np.r_[0, np.cumsum(counts)]
    frequency = np.interp(np.arange(indices[-1] + 1), indices, spectrum.frequency)
    return replace(spectrum, frequency=frequency, remainder=spectrum.resample_remainder(frequency))


def estimate_profile_errors(
    spectrum: Spectrum, profile: BunchProfile, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the change of the complex signal for each variant of `profile`, and for a coarser `spectrum`.

    The shapes are (time, component, variant) and (time, component). The second is the interpolation error
    of `spectrum`, which its refined copy no longer shows.
    """
    refined = refine_spectrum(spectrum, profile)
    frequency, values = refined.frequency, refined.remainder.value
    coarse = list_coarse_indices(len(spectrum.frequency))
    residuals = values - build_spline(spectrum.frequency[coarse], spectrum.remainder.value[coarse])(frequency)
    # Below the second coarse sample the residual is no power law, and so cannot be extrapolated to 0 Hz.
    residuals[:2] = 0
    nominal, variants = np.hsplit(profile.compute_transforms(frequency), [1])
    products = np.dstack([values[..., None] * (variants - nominal)[:, None], residuals * nominal])
    columns = (products * get_transform_phases(spectrum.components)[:, None]).reshape(len(frequency), -1)
    chunks = np.array_split(columns, min(columns.size // MAX_CHUNK_SIZE + 1, columns.shape[1]), axis=1)
    signals = np.hstack([integrate_fourier(2 * np.pi * frequency, chunk, times) for chunk in chunks])
    signals = signals.reshape(len(times), *products.shape[1:])
    for column, resonances in enumerate(spectrum.resonances.values()):
        signal = convolve_resonances(resonances, profile, times)
        signals[:, column, :-1] += signal[:, 1:] - signal[:, :1]
    return signals[..., :-1], signals[..., -1]


def convolve_resonances(resonances: Resonances, profile: BunchProfile, times: np.ndarray) -> np.ndarray:
    """Return the complex signal of `resonances` for `profile`, with the shape (time, variant)."""
    signal = np.zeros((len(times), profile.weights.shape[1]), complex)
    if not len(resonances.poles):
        return signal
    margin = int(np.ceil(ONSET_IN_SIGMAS * profile.smoothing / profile.step))
    delays = profile.step * np.arange(-margin, len(profile.weights) + margin)
    grid = profile.start + delays
    wake = resonances.compute_signal(Timing(delays, profile.smoothing))
    potentials = np.column_stack([np.convolve(wake, column)[: len(grid)] for column in profile.weights.T])
    is_inside = (grid[0] <= times) & (times <= grid[-1])
    signal[is_inside] = build_spline(grid / profile.step, potentials)(times[is_inside] / profile.step)

    # Behind the bunch, each resonance decays freely from its amplitude at the end of the grid.
    is_behind = times > grid[-1]
    terms = resonances.compute_smoothed_terms(grid[-1] - profile.times, profile.smoothing)
    for column, amplitudes in enumerate(profile.weights.T @ terms):
        excited = replace(resonances, amplitudes=amplitudes)
        signal[is_behind, column] = excited.compute_signal(Timing(times[is_behind] - grid[-1]))
    return signal
