"""The equilibrium of the most intense bunch in its own single-turn wake, by Haïssinski's equation.

With t in units of the natural rms duration σ, and later times behind, the line density is

    ρ ∝ exp(-t²/2 - c ∫^t (W * ρ) dt),    c = qη f₀/((β²E/e) ω_s² σ)
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from ..fill.fill import SPECTRUM_CUTOFF, Fill
from ..fill.lines import build_integration_rule
from ..impedance.broadband import BroadbandImpedance
from ..physics.components import Component
from .report import TOLERANCE, EffectsReport, add_samples

STEP = 0.2  # Of t.
HALF_WINDOWS = (8, 16, 32, 64)
MAX_EDGE_DENSITY = 1e-7  # Relative to the peak.
CUTOFFS = (7.0, 5.5)  # Of the impedance, in ωσ. The difference that they make counts as error.
CUTOFF_WIDTH = 0.4
MAX_NEWTON_ITERATIONS = 12
MIN_CONTINUATION_STEP = 1e-3  # Of the intensity.
NODE_CHUNK_SIZE = 2000


class Equilibrium(NamedTuple):
    times: np.ndarray
    potential: np.ndarray  # What the wake adds to t²/2.

    @property
    def density(self) -> np.ndarray:
        """The fraction of the charge at each time."""
        return special.softmax(-(self.times**2) / 2 - self.potential)

    @property
    def rms(self) -> float:
        return float(np.sqrt(self.density @ self.times**2 - (self.density @ self.times) ** 2))


def report_equilibrium(report: EffectsReport, impedance: BroadbandImpedance, fill: Fill) -> None:
    key = "equilibrium_bunch_length_m"
    for half_window in HALF_WINDOWS:
        times = np.linspace(-half_window, half_window, round(2 * half_window / STEP) + 1)
        kernel, *perturbed_kernels = _build_kernels(impedance, fill, times)
        equilibrium = _solve_by_continuation(kernel, times)
        if equilibrium and equilibrium.density[[0, -1]].max() < MAX_EDGE_DENSITY * equilibrium.density.max():
            break
    else:
        report.add_value(key, None, None, is_converged=False)
        return
    perturbed = [
        _solve_by_newton(kernel, equilibrium) or _solve_by_continuation(kernel, times)
        for kernel in perturbed_kernels
    ]
    changes = [abs(other.rms - equilibrium.rms) if other else equilibrium.rms for other in perturbed]
    length = fill.speed * fill.bunch_duration
    report.add_value(
        key,
        length * equilibrium.rms,
        length * (sum(changes) + 1e-6),
        changes[0] <= TOLERANCE * equilibrium.rms,
    )
    current = fill.charge * max(fill.pattern) / (STEP * fill.bunch_duration)
    error = sum(abs(other.density - equilibrium.density) for other in perturbed if other)
    report.append_rows(
        "equilibrium",
        time_s=times * fill.bunch_duration,
        current_a=current * equilibrium.density,
        error=current * np.asarray(error),
    )


def _build_kernels(impedance: BroadbandImpedance, fill: Fill, times: np.ndarray) -> list[np.ndarray]:
    """Return the matrix from density to potential; then with the lower cutoff, and with each error of Z."""
    assert fill.slip_factor and fill.synchrotron_tune
    unit = 1 / (2 * np.pi * fill.bunch_duration)  # The frequency at which ωσ = 1.
    high = SPECTRUM_CUTOFF * unit
    grids = impedance.list_grids(Component.LONGITUDINAL, fill.band[0], high)
    frequency, weight = build_integration_rule(grids, high, unit / times[-1])
    value, error, _ = add_samples(impedance.evaluate(Component.LONGITUDINAL, frequency).values())
    omega = frequency / unit
    taper, lower_taper = (special.erfc((omega - cutoff) / CUTOFF_WIDTH) / 2 for cutoff in CUTOFFS)
    spectra = np.array(
        [taper * value, lower_taper * value, taper * (value + error.real), taper * (value + 1j * error.imag)]
    )
    lags = np.r_[times - times[-1], times[1:] - times[0]]
    integrals = np.zeros((len(spectra), len(lags)))
    for rows in np.array_split(np.arange(len(omega)), len(omega) // NODE_CHUNK_SIZE + 1):
        phases = 1j * omega[rows, None]
        integrals += 2 * (spectra[:, rows] * weight[rows] @ (np.expm1(phases * lags) / phases)).real
    angular_frequency = 2 * np.pi * fill.revolution_frequency * fill.synchrotron_tune
    strength = (
        fill.bunch_current
        * max(fill.pattern)
        * fill.slip_factor
        / (fill.energy_per_charge * angular_frequency**2 * fill.bunch_duration)
    )
    return [strength * linalg.toeplitz(row[len(times) - 1 :], row[len(times) - 1 :: -1]) for row in integrals]


def _solve_by_continuation(kernel: np.ndarray, times: np.ndarray) -> Equilibrium | None:
    """Follow the equilibrium from zero intensity. None means that it ends before the bunch's intensity."""
    equilibrium, fraction, step = Equilibrium(times, np.zeros(len(times))), 0.0, 0.25
    while fraction < 1:
        target = min(fraction + step, 1)
        if solution := _solve_by_newton(target * kernel, equilibrium):
            equilibrium, fraction, step = solution, target, 1.5 * step
        elif (step := step / 4) < MIN_CONTINUATION_STEP * max(fraction, MIN_CONTINUATION_STEP):
            return None
    return equilibrium


def _solve_by_newton(kernel: np.ndarray, equilibrium: Equilibrium) -> Equilibrium | None:
    for _ in range(MAX_NEWTON_ITERATIONS):
        density = equilibrium.density
        potential = kernel @ density
        if abs(residual := equilibrium.potential - potential).max() < 1e-9 * (1 + abs(potential).max()):
            return equilibrium
        jacobian = np.eye(len(density)) + (kernel - potential[:, None]) * density
        equilibrium = equilibrium._replace(
            potential=equilibrium.potential - np.linalg.solve(jacobian, residual)
        )
    return None
