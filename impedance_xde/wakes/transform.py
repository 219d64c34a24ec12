"""The inverse Fourier transform of a spectrum, with its error."""

from collections.abc import Iterable

import numpy as np

from ..impedance.estimate import Estimate
from ..impedance.resonances import Resonances
from ..impedance.spectrum import Spectrum, get_transform_phases
from ..impedance.timing import Timing
from ..numerics.fourier import integrate_fourier, integrate_fourier_with_error, propagate_spectrum_error
from ..physics.components import Component, compute_error_scale
from .profile_signal import convolve_resonances, estimate_profile_errors, refine_spectrum

EXTRAPOLATION_ERROR = 0.1  # Relative, of the integral below the first frequency.
MIN_RESOLVED_PHASE = 30  # In ωt. Earlier times depend on how a truncated spectrum continues.


def compute_signal(spectrum: Spectrum, timing: Timing) -> np.ndarray:
    """Return the complex signal, with the shape (time, component).

    Its real part is the wake, and its modulus is the wake's envelope.
    """
    if timing.profile:
        spectrum = refine_spectrum(spectrum, timing.profile)
    smooth = integrate_fourier(
        2 * np.pi * spectrum.frequency, _filter_remainder(spectrum, timing), timing.times
    )
    return smooth + compute_resonance_signal(spectrum.resonances.values(), timing)


def compute_wake(spectrum: Spectrum, timing: Timing, tolerance: float, is_lossless: bool = False) -> Estimate:
    """Return the wake, with the shape (time, component). `tolerance` is relative to the envelope.

    With `is_lossless` the impedance is imaginary whatever its error, as that of a perfect wall is.
    """
    if not (profile := timing.profile):
        return _transform_spectrum(spectrum, timing, tolerance, is_lossless)
    # Only a symmetric filter leaves the wake of a lossless impedance odd in time.
    wake = _transform_spectrum(
        refine_spectrum(spectrum, profile), timing, tolerance, is_lossless and timing.is_factor
    )
    deviations, interpolation_error = estimate_profile_errors(spectrum, profile, timing.times)
    if timing.is_factor:  # Along a potential, the envelope is used because it has no zero crossings.
        deviations, interpolation_error = deviations.real, interpolation_error.real
    if is_lossless and timing.is_factor:  # The loss factor is 0 for any profile.
        is_transverse = np.array([component.is_transverse for component in spectrum.components])
        deviations, interpolation_error = (
            deviations * is_transverse[:, None],
            interpolation_error * is_transverse,
        )
    wake = Estimate(wake.value, wake.error + abs(interpolation_error), wake.allowed_error)
    return wake.add_input_error(profile.estimate_error(deviations))


def compute_resonance_signal(resonances: Iterable[Resonances], timing: Timing) -> np.ndarray:
    """Return the complex signal of each of `resonances`, with the shape (time, component)."""
    if profile := timing.profile:
        return np.column_stack(
            [convolve_resonances(poles, profile, timing.times)[:, 0] for poles in resonances]
        )
    return np.column_stack([poles.compute_signal(timing) for poles in resonances])


def _transform_spectrum(spectrum: Spectrum, timing: Timing, tolerance: float, is_lossless: bool) -> Estimate:
    """Return the wake of a `spectrum` whose samples resolve the filter of `timing`."""
    frequency, remainder, times = spectrum.frequency, spectrum.remainder, timing.times
    omega = 2 * np.pi * frequency
    transforms = _filter_remainder(spectrum, timing)
    signal, error = integrate_fourier_with_error(omega, transforms, times)
    if spectrum.is_truncated:  # The contribution of the last octave estimates that of all higher frequencies.
        is_kept = frequency < frequency[-1] / 2
        error += 2 * abs(signal - integrate_fourier(omega[is_kept], transforms[is_kept], times))
        is_unresolved = omega[-1] * timing.delays < MIN_RESOLVED_PHASE
        error += (
            abs(remainder.value[-1])
            * frequency[-1]
            * timing.evaluate_filter(frequency[-1:])
            * is_unresolved[:, None]
        )
    signal += compute_resonance_signal(spectrum.resonances.values(), timing)
    error += propagate_spectrum_error(
        omega, remainder.error * timing.evaluate_filter(frequency)[:, None], timing.delays
    )
    error += EXTRAPOLATION_ERROR * frequency[0] * abs(remainder.value[0])
    error += np.column_stack([poles.compute_signal_error(timing) for poles in spectrum.resonances.values()])
    modulus = abs(signal)
    if timing.profile and not timing.is_factor:  # The signal of a resonance is 0 ahead of a profile's edge.
        bounds = [poles.compute_signal_bound(timing, -np.inf) for poles in spectrum.resonances.values()]
        modulus = np.maximum(modulus, np.column_stack(bounds) * (times < 0)[:, None])
    envelope = compute_error_scale(modulus, spectrum.components)
    if is_lossless and Component.LONGITUDINAL in spectrum.components:  # Its wake is a sum of sines.
        column = spectrum.components.index(Component.LONGITUDINAL)
        largest_sine = np.minimum(2 * np.pi * min(frequency[-1], timing.cutoff) * abs(times), 1)
        error[:, column] *= largest_sine
        envelope[:, column] *= largest_sine
    if timing.is_error_relative_to_peak:
        envelope[:] = envelope.max(axis=0)
    return Estimate(signal.real, error, tolerance * envelope)


def _filter_remainder(spectrum: Spectrum, timing: Timing) -> np.ndarray:
    if timing.profile:
        smoothing = timing.profile.compute_transforms(spectrum.frequency)[:, :1]
        smoothing = smoothing.real if timing.is_factor else smoothing
    else:
        smoothing = timing.evaluate_filter(spectrum.frequency)[:, None]
    return spectrum.remainder.value * get_transform_phases(spectrum.components) * smoothing
