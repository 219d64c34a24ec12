"""Longitudinal coupled-bunch growth, and the microwave threshold. Both need the slip factor and Q_s."""

import numpy as np

from ..fill.fill import Fill
from ..fill.lines import LineSet
from ..impedance.broadband import BroadbandImpedance, Samples
from ..physics.components import Component
from .bunch_coupling import TIE_BREAK, BunchCoupling
from .fastest_mode import MIN_RATE_FRACTION
from .report import TOLERANCE, EffectsReport, add_samples
from .rigid import sum_weights


def _sum_kernels(impedance: BroadbandImpedance, fill: Fill, coupling: BunchCoupling, tune: float) -> Samples:
    """Return the shift of each full-ring mode's angular frequency from the lines at `tune`. -Im is a rate."""
    assert fill.slip_factor and fill.synchrotron_tune
    current = fill.bunch_current * fill.slot_count
    factor = fill.slip_factor * current / (2 * fill.energy_per_charge * fill.synchrotron_tune)
    sums = LineSet(impedance, Component.LONGITUDINAL, fill, fill.slot_count, tune).sum_parts(
        lambda frequency: -1j * factor * frequency * fill.compute_bunch_spectrum(frequency)
    )
    return Samples(*map(coupling.reduce_kernels, add_samples(sums.values())))


def report_coupled_bunch_growth(report: EffectsReport, impedance: BroadbandImpedance, fill: Fill) -> None:
    """Report the fastest dipole mode of the pattern, and the current at which that overcomes the damping."""
    assert fill.synchrotron_tune
    coupling = BunchCoupling(fill.pattern)
    kernel, errors, margins = _sum_kernels(impedance, fill, coupling, fill.synchrotron_tune)
    # The slope of the static wakes shifts each bunch's frequency. Its own wake moves with it, and cancels.
    static_kernel = _sum_kernels(impedance, fill, coupling, 0.0).value
    own_shift = static_kernel.real.mean()
    detuning = -coupling.sum_sources(static_kernel - own_shift).real
    mode = coupling.find_fastest_mode(kernel - own_shift, detuning)
    weights = abs(coupling.transform(mode.amplitudes)) ** 2
    rate, peak = -mode.tune_shift.imag, coupling.intensities.max()
    # Within the errors, any mode may be fastest.
    error = mode.error + max(weights @ errors.imag, peak * ((errors - kernel).imag.max() + kernel.imag.min()))
    if kernel.any():
        error += np.ptp(detuning) * errors.real.max() / abs(kernel).max()
    tolerance = TOLERANCE * max(abs(rate), MIN_RATE_FRACTION * peak * abs(kernel.imag).max())
    is_converged = mode.error <= tolerance + TIE_BREAK * abs(kernel).max() * peak and weights @ margins >= 0
    report.add_value("growth_rate_z_per_s", rate, error, is_converged)
    report.values["fastest_mode_z"] = int(weights.argmax())
    if fill.damping_times:
        report.add_threshold(
            "threshold_current_z_a", fill.current / fill.damping_times[2], rate, error, is_converged
        )


def report_microwave_threshold(report: EffectsReport, impedance: BroadbandImpedance, fill: Fill) -> None:
    """Boussard's criterion: the peak current times |Z/n| is 2π|η| β²E σ_δ²/e, at the natural length."""
    assert fill.slip_factor and fill.synchrotron_tune
    f0, duration = fill.revolution_frequency, fill.bunch_duration
    sums = np.zeros(2)
    for frequency, weight, parts in LineSet(impedance, Component.LONGITUDINAL, fill, 1).generate_lines():
        value, error, _ = add_samples(parts.values())
        kernel = weight * abs(frequency) / f0 * fill.compute_bunch_spectrum(frequency)
        sums += (kernel * abs(value)).sum(), (kernel * abs(error)).sum()
    z_over_n, error = sums / sum_weights(fill, lambda f: (f / f0) ** 2 * fill.compute_bunch_spectrum(f))
    momentum_spread = 2 * np.pi * f0 * fill.synchrotron_tune * duration / fill.slip_factor
    voltage = 2 * np.pi * abs(fill.slip_factor) * fill.energy_per_charge * momentum_spread**2
    peak_current = fill.charge / (np.sqrt(2 * np.pi) * duration)
    report.add_threshold("microwave_intensity", fill.intensity * voltage / peak_current, z_over_n, error)
    report.values["microwave_criterion"] = "Boussard"
